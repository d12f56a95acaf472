"""Rewrites the IR of a user's function, turning what only Python understands into calls that Numba can type."""

import inspect
import random
from collections.abc import Callable
from dataclasses import dataclass
from types import FunctionType, MethodType
from typing import Any

import numpy as np
from numba.core import ir, ir_utils

from upslope.compiler import tuples
from upslope.compiler.idioms import SUBSTITUTES, as_tuple
from upslope.compiler.program import MISSING, Program, users_function
from upslope.compiler.values import as_data
from upslope.core import draws
from upslope.core.layout import is_named, put
from upslope.core.rng import DRAWS, Rng

_OTHER_GENERATORS = (random.Random, np.random.RandomState, np.random.Generator)


def call_naming(function: Any, *positional: Any, **offered: Any) -> Any:
    """In a loop: call the user's function with those of the offered arguments that it names."""


class Unsupported(Exception):
    """The code does something that has no compiled form."""


@dataclass(frozen=True)
class _Bound:
    """A method that has been looked up on a variable and not yet called."""

    function: Any
    receiver: ir.Var


@dataclass(frozen=True)
class _Super:
    after: type


class Rewriter:
    """Rewrites one function. `compiled` gives the dispatcher of another; `constants` replaces the values it lists."""

    def __init__(
        self,
        code: Any,
        program: Program,
        compiled: Callable[[FunctionType], Any],
        self_name: str | None,
        constants: dict[Any, Any],
        is_loop: bool,
    ) -> None:
        self.code, self.program, self.compiled, self.constants = code, program, compiled, constants
        self.definitions = ir_utils.build_definitions(code.blocks)
        self.self_name, self.is_loop = self_name, is_loop
        self.known: dict[str, Any] = {}
        self.body: list[Any] = []
        self.statement: Any = None

    def run(self) -> None:
        for label in ir_utils.find_topo_order(self.code.blocks):
            block, self.body = self.code.blocks[label], []
            for self.statement in block.body:
                if isinstance(self.statement, ir.Assign):
                    self._assign(self.statement)
                self.body.append(self.statement)
            block.body = self.body
        self._translate_constants()
        self.code._definitions = ir_utils.build_definitions(self.code.blocks)

    def _assign(self, statement: Any) -> None:
        value, found = statement.value, MISSING
        if statement.target.name == self.self_name:
            self.known[statement.target.name] = self.program.problem
        elif isinstance(value, ir.Global | ir.FreeVar | ir.Const):
            found = value.value
        elif isinstance(value, ir.Var):
            found = self.known.get(value.name, MISSING)
        elif isinstance(value, ir.Expr) and value.op == "getattr":
            found = self._attribute(value.value, value.attr)
        elif isinstance(value, ir.Expr) and value.op == "call":
            found = self._call(value)
        elif isinstance(value, ir.Expr) and self._needs_even_items(value):
            value.value = self._emit(self._call_of(tuples.evened, value.value))
        if found is MISSING:
            return
        if len(self._origins(statement.target.name, set())) == 1:
            self.known[statement.target.name] = found
        if isinstance(value, ir.Expr | ir.FreeVar | ir.Var) and found is not self.program.problem:
            statement.value = ir.Global(type(found).__name__, found, statement.loc)

    def _origins(self, name: str, passed: set[str]) -> set[Any]:
        """The definitions that can reach a variable through copies, which a conditional argument makes many of."""
        if name in passed:
            return set()
        passed.add(name)
        return {
            origin
            for definition in self.definitions.get(name, ())
            for origin in (
                self._origins(definition.name, passed) if isinstance(definition, ir.Var) else [id(definition)]
            )
        }

    def _needs_even_items(self, expression: Any) -> bool:
        if self.is_loop or expression.op != "getitem":
            return not self.is_loop and expression.op == "getiter"
        index = expression.index
        made_by = self.definitions.get(index.name, [None])[0]
        is_slice = getattr(made_by, "op", None) == "call" and self.known.get(made_by.func.name) is slice
        return index.name not in self.known and not is_slice

    def _attribute(self, owner: Any, name: str) -> Any:
        holder, problem = self.known.get(owner.name, MISSING), self.program.problem
        if isinstance(holder, _Super):
            function = getattr(super(holder.after, problem), name)
            return _Bound(function.__func__, self.code.blocks[min(self.code.blocks)].scope.get(self.self_name))
        if holder is problem:
            return self._member(owner, name)
        if holder is not MISSING and as_data(holder, {}) is None and not isinstance(holder, str):
            return getattr(holder, name)
        if self.is_loop:
            return MISSING
        if name == "_replace":
            return _Bound(tuples.replacer, owner)
        if name in DRAWS and not any(name in kind._fields for kind in self.program.named_classes):  # type: ignore[attr-defined]
            return _Bound(getattr(Rng, name), owner)
        # The owner's type is not known yet, so go by the name, provided that only one class has it.
        members = [getattr(kind, name) for kind in self.program.named_classes if hasattr(kind, name)]
        if not members:
            return self._member(owner, name)
        if len(members) == 1 and name not in self.program.members:
            if isinstance(members[0], FunctionType):
                return _Bound(members[0], owner)
            if isinstance(members[0], property):
                self.statement.value = self._call_of(members[0].fget, owner)
        return MISSING

    def _member(self, owner: Any, name: str) -> Any:
        value = self.program.members.get(name, MISSING)
        if isinstance(value, MethodType) and value.__self__ is self.program.problem:
            return _Bound(value.__func__, owner)
        return value

    def _call(self, call: Any) -> Any:
        callee = self.known.get(call.func.name, MISSING)
        if callee is super and not call.args:
            method = self.code.func_id.func
            return _Super(method.__closure__[method.__code__.co_freevars.index("__class__")].cell_contents)
        if callee is call_naming:
            call.func, *call.args = call.args
            if self.known[call.func.name] is None:
                return MISSING  # in a branch that the loop's flags rule out
            named = list(inspect.signature(self.known[call.func.name]).parameters)[len(call.args) :]
            call.kws = [(name, variable) for name, variable in call.kws if name in named]
        elif callee is float:
            call.func = self._constant(tuples.real)
        elif substitute := next((new for old, new in SUBSTITUTES.items() if old is callee), None):
            call.func = self._constant(self.compiled(substitute))
        elif callee is tuple:
            call.func = self._constant(as_tuple)
        elif callee is put:
            call.func = self._constant(tuples.put)
        elif is_named(callee):
            items = self._emit(ir.Expr.build_tuple(self._arguments(callee, call.args, call), call.loc))
            self.statement.value = self._call_of(tuples.constructor(callee, self.program.records), items)
        elif isinstance(callee, _Bound):
            self._call_method(callee.function, callee.receiver, call)
        return MISSING

    def _call_method(self, function: Any, receiver: Any, call: Any) -> None:
        name = function.__name__
        if function is tuples.replacer:
            changes = dict(call.kws)
            items = self._emit(ir.Expr.build_tuple(list(changes.values()), call.loc))
            self.statement.value = self._call_of(function(tuple(changes), self.program.records), receiver, items)
        elif function is getattr(Rng, name, None):
            convert = tuples.evened if function is Rng.categorical else tuples.real
            arguments = self._arguments(function, [receiver, *call.args], call)[1:]
            numbers = [self._emit(self._call_of(convert, argument)) for argument in arguments]
            self.statement.value = self._call_of(getattr(draws, name), receiver, *numbers)
        else:
            call.func, call.args = self._constant(function), [receiver, *call.args]

    def _arguments(self, function: Any, positional: list[Any], call: Any) -> list[Any]:
        """One variable for each of the function's parameters, in order."""
        signature = inspect.signature(function)
        if call.vararg is not None:
            rest = range(len(signature.parameters) - len(positional) - len(call.kws))
            positional = [
                *positional,
                *(self._emit(ir.Expr.getitem(call.vararg, self._constant(i), call.loc)) for i in rest),
            ]
        bound = signature.bind(*positional, **dict(call.kws))
        bound.apply_defaults()
        return [value if isinstance(value, ir.Var) else self._constant(value) for value in bound.arguments.values()]

    def _emit(self, value: Any) -> Any:
        target = self.statement.target.scope.make_temp(self.statement.loc)
        self.body.append(ir.Assign(value, target, self.statement.loc))
        return target

    def _constant(self, value: Any) -> Any:
        return self._emit(ir.Global(type(value).__name__, value, self.statement.loc))

    def _call_of(self, function: Any, *arguments: Any) -> Any:
        return ir.Expr.call(self._constant(function), list(arguments), (), self.statement.loc)

    def _translate_constants(self) -> None:
        """Drop the constants that were only looked through, then give the rest their compiled forms."""
        blocks = self.code.blocks.values()
        used = {
            variable.name
            for block in blocks
            for statement in block.body
            for variable in statement.list_vars()
            if not (isinstance(statement, ir.Assign) and variable is statement.target)
        }
        for block in blocks:
            self.body = []
            for self.statement in block.body:
                value = getattr(self.statement, "value", None)
                if isinstance(self.statement, ir.Assign) and isinstance(value, ir.Global):
                    if self.statement.target.name not in used:
                        continue
                    self.statement.value = ir.Global(value.name, self._translated(value.value), value.loc)
                elif isinstance(value, ir.Const) and isinstance(value.value, str):
                    self.statement.value = ir.Const(self._translated(value.value), value.loc)
                self.body.append(self.statement)
            block.body = self.body

    def _translated(self, value: Any) -> Any:
        if isinstance(getattr(value, "__self__", value), _OTHER_GENERATORS):
            raise Unsupported("random numbers that do not come from rng")
        if isinstance(value, str | FunctionType) and value in self.constants:
            return self.constants[value]
        if function := users_function(value):
            return self.compiled(function)
        data = as_data(value, self.program.records)
        return value if data is None else data
