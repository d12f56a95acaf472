"""Compiles a loop over users' code into a routine, cached on disk under the fingerprint of all that it reaches."""

import hashlib
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from types import FunctionType, SimpleNamespace
from typing import Any

import numba
from numba import types
from numba.core import compiler, compiler_machinery, typed_passes, untyped_passes
from numba.extending import intrinsic

from upslope.compiler import tuples
from upslope.compiler.idioms import without_generators
from upslope.compiler.lowering import CheckedLowering
from upslope.compiler.program import CompileError, Program
from upslope.compiler.rewrite import Rewriter
from upslope.core import clock
from upslope.core.blame import is_users, place
from upslope.core.cache import source_key
from upslope.core.errors import log
from upslope.core.layout import Layout, is_named
from upslope.core.pinned import Pinned, reader_of
from upslope.core.routine import Code, Interpreted, Routine

Loop = Callable[[int, int, int], int]


@dataclass(frozen=True)
class Reads:
    layout: Layout | None


@dataclass(frozen=True)
class Writes:
    layout: Layout


class Parts(SimpleNamespace):
    """What a loop takes from the user: functions, flags, and a `Reads` or `Writes` for each kind of value.

    `methods` names the problem's methods that the loop calls.
    """

    def __reduce__(self) -> Any:
        return Parts, ()  # Numba pickles closures into its cache key; the fingerprint already covers this one.


def read_data(data: int) -> Any:
    """In a loop: the address of the record that the routine was bound to, and the problem."""


@compiler_machinery.register_pass(mutates_CFG=False, analysis_only=False)
class _Rewrite(compiler_machinery.FunctionPass):
    _name = "upslope_rewrite"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        state.pipeline.build.rewrite(state.func_ir)
        state.typingctx.refresh()  # picks up the intrinsics that the rewrite made
        return True


class _Pipeline(compiler.CompilerBase):
    build: "_Build"

    def define_pipelines(self) -> list[Any]:
        passes = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(_Rewrite, untyped_passes.InlineClosureLikes)
        passes.passes = [(CheckedLowering if p is typed_passes.NativeLowering else p, n) for p, n in passes.passes]
        passes.finalize()
        return [passes]

    def compile_extra(self, function: FunctionType) -> Any:
        try:
            return super().compile_extra(function)
        except Exception as error:
            self.build.note_failure(error, function)
            raise


class _Build:
    """One attempt to compile a loop, with or without the runtime that allocates memory."""

    def __init__(self, program: Program, key: str, constants: dict[Any, Any], allocates: bool) -> None:
        self.program, self.key, self.constants = program, key, constants
        self.options = {"pipeline_class": type("Pipeline", (_Pipeline,), {"build": self}), "_nrt": allocates}
        self.originals: dict[FunctionType, FunctionType] = {}
        self.dispatchers: dict[FunctionType, Any] = {}
        self.rewriter: Rewriter | None = None
        self.failure: str | None = None

    def renamed(self, function: FunctionType) -> FunctionType:
        """A copy whose symbol cannot collide with another program's when both are loaded from the cache."""
        copy = FunctionType(
            without_generators(function), function.__globals__, None, function.__defaults__, function.__closure__
        )
        copy.__kwdefaults__, copy.__module__ = function.__kwdefaults__, __name__
        copy.__qualname__ = f"{function.__name__}_{self.key}".replace("<", "").replace(">", "")
        self.originals[copy] = function
        return copy

    def compiled(self, function: FunctionType) -> Any:
        if function not in self.dispatchers:
            self.dispatchers[function] = numba.njit(
                self.renamed(function),
                boundscheck=True,
                error_model="python",
                forceinline=True,
                no_cpython_wrapper=True,
                no_cfunc_wrapper=True,
                **self.options,
            )
        return self.dispatchers[function]

    def rewrite(self, code: Any) -> None:
        function = self.originals[code.func_id.func]
        is_loop = function not in self.dispatchers
        problem_name = "problem" if is_loop else code.arg_names[0] if function in self.program.methods else None
        self.rewriter = Rewriter(code, self.program, self.compiled, problem_name, self.constants, is_loop)
        self.rewriter.run()
        self.rewriter = None

    def note_failure(self, error: Exception, function: FunctionType) -> None:
        """Keep the first failure in users' code: the callers' failures that follow only repeat it."""
        code = function.__code__
        if self.failure or not is_users(code.co_filename):
            return
        where = self.rewriter.statement.loc if self.rewriter else getattr(error, "loc", None)
        line = where.line if where is not None and where.filename == code.co_filename else code.co_firstlineno
        self.failure = f"{_reason(error)}\n{place(code.co_filename, line)}"


def _reason(error: Exception) -> str:
    lines = [line.strip() for line in re.sub(r"\x1b\[\d*m", "", str(error)).splitlines()]
    first = next((line for line in lines if line and not line.startswith("Failed in")), type(error).__name__)
    if untyped := re.search(r"Untyped global name '\w+'.* '(.*)'>|NameError: name '(\w+)' is not", first):
        return f"it uses a value of type {untyped[1] or untyped[2]}"
    if "No implementation" in first and (call := next((line for line in lines if line.startswith(">>> ")), None)):
        return f"there is no compiled form of {re.sub(r'Literal.(.*?).[(].*?[)]', r'a constant', call[4:])[:120]}"
    if "yield in a closure" in first:
        return "it uses a generator expression; put it in square brackets"
    return re.sub(r" of type Parameters\(.*| from .*/.*", "", first)[:160]


class Compiled:
    """A loop in machine code, ready to be bound to data."""

    def __init__(self, code: Code, program: Program) -> None:
        self._code, self._program = code, program

    def bind(self, record: Any, interpreted: Interpreted | None = None) -> Routine:
        extra = Pinned(record)
        data = Pinned((extra.address, self._program.parameters), _data_type(self._program))
        return Routine(self._code, data, interpreted, keep=extra)


def _data_type(program: Program) -> Any:
    return types.Tuple([types.int64, program.parameter_type])


_built: dict[str, Any] = {}


def compile_loop(
    make_loop: Callable[[Any], Loop], parts: Parts, problem: Any, strings: dict[str, int] | None = None
) -> Compiled:
    """Compile `make_loop(parts)`. `strings` are text constants to replace by numbers. Raises CompileError."""
    shapes = {name: part for name, part in vars(parts).items() if isinstance(part, Reads | Writes)}
    records: dict[type, Layout] = {}
    for part in shapes.values():
        for layout in part.layout.walk() if part.layout else ():
            if is_named(layout.kind):
                records.setdefault(layout.kind, layout)
    facts = [(name, part.layout and str(part.layout.to_json())) for name, part in shapes.items()]
    roots = [(name, part) for name, part in vars(parts).items() if name not in shapes]
    with clock.paused(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        roots += [(make_loop.__name__, facts), ("strings", list((strings or {}).items()))]
        program = Program(roots, getattr(parts, "methods", ()), problem, records)
        keys = program.fingerprint + source_key(make_loop.__module__) + source_key(__name__) + numba.__version__
        key = hashlib.sha256(keys.encode()).hexdigest()[:24]
        if key not in _built:
            accessors = {
                name: tuples.reader(part.layout) if isinstance(part, Reads) else tuples.writer(part.layout)
                for name, part in shapes.items()
            }
            _built[key] = _build(make_loop(Parts(**vars(parts) | accessors)), program, key, strings or {})
    if isinstance(_built[key], str):
        raise CompileError(_built[key])
    return Compiled(_built[key], program)


def _build(loop: Any, program: Program, key: str, strings: dict[str, int]) -> Any:
    """The machine code, or the reason that there is none."""
    kind = _data_type(program)
    constants: dict[Any, Any] = dict(strings)
    constants[read_data] = intrinsic(lambda context, data: (kind(types.int64), reader_of(kind)))
    for allocates in (False, True):  # Reference counting makes cheap steps several times slower.
        build = _Build(program, key, constants, allocates)
        try:
            return Code(build.renamed(loop), f"user-{key}", **build.options)
        except Exception as error:
            log.debug("Compiling failed.", exc_info=True)
            failure = build.failure or _reason(error)
            if "NRT" not in str(error):
                break
    return failure
