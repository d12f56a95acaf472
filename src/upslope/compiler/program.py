"""Everything that a piece of users' code can reach, and a fingerprint that changes when any of it does."""

import hashlib
import inspect
import sys
from collections.abc import Iterable
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numba
import numpy as np
from numba import types

from upslope.compiler.values import as_data
from upslope.core.blame import WRITTEN_AS_USERS
from upslope.core.layout import Layout, field_hints, is_named

_LIBRARIES = sys.stdlib_module_names | {"numba", "numpy", "scipy", "upslope"}
_WRITTEN_AS_USERS = tuple(f"upslope.{package}" for package in WRITTEN_AS_USERS)
MISSING = object()
_MOST_REACHED = 1000  # More means a large library, which could take minutes to follow and would not compile.


class CompileError(Exception):
    """Why some code has no compiled form, and the user's line."""


def _in_library(module: str | None) -> bool:
    module = module or "__main__"
    return module.partition(".")[0] in _LIBRARIES and not module.startswith(_WRITTEN_AS_USERS)


def users_function(value: Any) -> FunctionType | None:
    """The plain function behind a value, unless Numba should supply its own version."""
    if isinstance(value, numba.core.dispatcher.Dispatcher):
        value = value.py_func  # Its own compiled form would skip the bounds checks.
    elif hasattr(type(value), "cache_info"):
        value = value.__wrapped__
    return value if isinstance(value, FunctionType) and not _in_library(value.__module__) else None


def codes_in(code: CodeType) -> Iterable[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_in(constant)


class Program:
    """Follows globals, closures, defaults and attributes from some roots.

    Attributes are followed by name alone: whatever a reached object has under any name that reached code mentions.
    That may take in too much, which costs at worst a needless compile, but never too little.
    """

    def __init__(self, roots: Iterable[Any], methods: Iterable[str], problem: Any, records: dict[type, Layout]) -> None:
        self.problem = problem
        self.records = records
        self.methods: set[FunctionType] = set()  # functions whose first argument is the problem
        self.members: dict[str, Any] = {}  # the problem's attributes that are compiled in, rather than passed as data
        self.named_classes: list[type] = []
        self._data: dict[str, Any] = {}
        self._names = dict.fromkeys(methods)
        self._holders: list[Any] = []
        self._seen: dict[int, Any] = {}
        self._facts: list[Any] = []
        for root in (*roots, *records):
            self._visit(root)
        self._follow_attributes()

        # A bare tuple subclass, since namedtuple refuses names that start with an underscore.
        record_class = type("Parameters", (tuple,), {"_fields": tuple(self._data)})
        self.parameters = tuple(self._data.values())
        self.parameter_type = types.NamedTuple([numba.typeof(value) for value in self.parameters], record_class)
        self._facts += [list(self._data), str(self.parameter_type), [layout.to_json() for layout in records.values()]]
        self.fingerprint = hashlib.sha256(repr(self._facts).encode()).hexdigest()

    def _follow_attributes(self) -> None:
        followed: set[tuple[int, str]] = set()
        while pairs := [
            (h, n) for h in (self.problem, *self._holders) for n in self._names if (id(h), n) not in followed
        ]:
            for holder, name in pairs:
                followed.add((id(holder), name))
                try:
                    value = getattr(holder, name, MISSING)
                except Exception:  # A property that fails may never be used; if it is, the interpreter will say why.
                    continue
                if value is MISSING:
                    continue
                self._facts.append(name)
                if holder is self.problem:
                    self._visit_member(name, value)
                else:
                    self._visit(value)

    def _visit_member(self, name: str, value: Any) -> None:
        if (data := as_data(value, self.records)) is not None:
            self._data[name] = data
            self._visit(type(data))
            return
        self.members[name] = value
        self._visit(value)
        for base in type(self.problem).__mro__:  # Overridden methods stay reachable through super().
            if isinstance(function := vars(base).get(name), FunctionType):
                self.methods.add(function)
                self._visit(function)

    def _visit(self, value: Any) -> None:
        if value is None or isinstance(value, int | float | str | bytes | np.generic | range):
            self._facts.append(repr(value))
        elif isinstance(value, np.ndarray):
            self._facts.append((value.shape, value.dtype.str, hashlib.sha256(value.tobytes()).hexdigest()))
        elif isinstance(value, tuple | list):
            self._facts.append(len(value))
            for item in (type(value), *value):
                self._visit(item)
        elif id(value) in self._seen:
            self._facts.append(("again", list(self._seen).index(id(value))))
        else:
            self._seen[id(value)] = value
            if len(self._seen) > _MOST_REACHED:
                raise CompileError(f"it refers, through other code, to over {_MOST_REACHED:,} objects")
            self._visit_object(value)

    def _visit_object(self, value: Any) -> None:
        record: Any = value
        if function := users_function(value):
            self._visit_function(function)
        elif isinstance(value, MethodType):
            self._visit(value.__func__)
        elif isinstance(value, property):
            self._visit(value.fget)
        elif isinstance(value, ModuleType) and _in_library(value.__name__):
            self._facts.append(value.__name__)
        elif inspect.isclass(value) or inspect.isroutine(value) or isinstance(value, np.ufunc):
            self._facts.append(getattr(value, "__qualname__", value.__name__))
            if is_named(value):
                self.named_classes.append(record)
                self._facts.append((record._fields, repr(record._field_defaults), repr(field_hints(record))))
            if _in_library(getattr(value, "__module__", "builtins")):
                self._facts.append(getattr(value, "__module__", None))
            else:
                self._holders.append(value)
        elif value is not self.problem:
            self._facts.append(type(value).__qualname__)
            self._holders.append(value)

    def _visit_function(self, function: FunctionType) -> None:
        for code in codes_in(function.__code__):
            constants = [c for c in code.co_consts if not isinstance(c, CodeType)]
            stable = [sorted(map(repr, c)) if isinstance(c, frozenset) else c for c in constants]
            self._facts.append((code.co_code, stable, code.co_names, code.co_varnames, code.co_exceptiontable))
            self._names.update(dict.fromkeys(code.co_names))
            for name in code.co_names:
                if name in function.__globals__:
                    self._facts.append(name)
                    self._visit(function.__globals__[name])
        self._visit((function.__defaults__, list((function.__kwdefaults__ or {}).items())))
        self._visit([cell.cell_contents for cell in function.__closure__ or ()])
