"""Routines: functions with one signature, bound to their data, that kernels call by address.

A routine is `status = f(data, block, row)`, all integers. Compiled problems, interpreted problems, policies and
learners all take this form, so each kernel is compiled and cached once and serves any combination of them.
"""

import ctypes
import threading
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from upslope.core.cache import source_key
from upslope.core.jit import OPTIONS, cached_under
from upslope.core.pinned import WORD, Pinned

FAILED, OK, DONE, STOPPED, DIVERGED, NO_TIME, NO_START = range(7)

_SIGNATURE = types.int64(types.int64, types.int64, types.int64)
# Numba's own calling convention: pointers for the result and the exception, and a return of 0 unless one was raised.
_NATIVE = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.POINTER(ctypes.c_int64)] * 2, *[ctypes.c_int64] * 3)
_raised = threading.local()

Interpreted = Callable[[Any, int], None]


class Code:
    """A function of (data, block, row), compiled or loaded from the cache under a key."""

    def __init__(self, function: Callable[[int, int, int], int], key: str, **options: Any) -> None:
        with cached_under(key) as cache:
            wrappers = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
            self._dispatcher = numba.njit(_SIGNATURE, cache=cache, **wrappers, **options)(function)
        [result] = self._dispatcher.overloads.values()
        self.address: int = result.library.get_pointer_to_function(result.fndesc.llvm_func_name)


class Routine:
    """Compiled code with its data, a Python function of (block, row), or both.

    With both, the Python function repeats any call that the compiled code fails.
    """

    def __init__(
        self,
        code: Code | None = None,
        data: Pinned[Any] | None = None,
        interpreted: Interpreted | None = None,
        keep: Any = (),
    ) -> None:
        self.data = data
        callback = _NATIVE(_guarded(interpreted)) if interpreted else None
        functions: list[Any] = [code.address] if code else []
        functions += [ctypes.cast(callback, ctypes.c_void_p).value] if callback else []
        self._kept = (code, callback, keep)
        self._functions = [_NATIVE(address) for address in functions]
        self._words = np.array([data.address if data else 0, *functions, 0], np.int64)
        self.address = self._words.ctypes.data

    @property
    def record(self) -> Any:
        return self.data.record if self.data else None

    def __call__(self, block: Pinned[Any] | None = None, row: int = 0) -> int:
        """Run without the interpreter lock. Raises whatever an interpreted routine below raised."""
        for function in self._functions:
            _raised.error = None
            result = (ctypes.c_int64 * 1)()
            raised = function(result, (ctypes.c_int64 * 1)(), int(self._words[0]), block.address if block else 0, row)
            status: int = FAILED if raised else result[0]
            if status != FAILED:
                break
        if _raised.error is not None:
            error, _raised.error = _raised.error, None
            raise error
        return status


def _guarded(interpreted: Interpreted) -> Callable[..., int]:
    def callback(result: Any, exception: Any, data: int, block: int, row: int) -> int:
        result[0] = OK
        try:
            interpreted(Pinned.at(block), row)
        except BaseException as error:  # It cannot cross compiled frames, so it waits for Routine.__call__.
            _raised.error, result[0] = error, FAILED
        return 0

    return callback


class routine:
    """Decorates `f(data, block, row) -> status`. Calling the result with a record binds it as the data."""

    def __init__(self, function: Callable[[int, int, int], int]) -> None:
        self._function = function

    @cached_property
    def _code(self) -> Code:
        return Code(self._function, source_key(self._function.__module__), **OPTIONS)

    def __call__(self, record: Any, keep: Any = (), interpreted: Interpreted | None = None) -> Routine:
        """`keep` holds whatever the record refers to only by address."""
        return Routine(self._code, Pinned(record), interpreted, keep)


@intrinsic
def call(context: Any, routine: Any, block: Any, row: Any) -> Any:
    """In a kernel, run the routine at an address. Address 0 does nothing, and an exception gives FAILED."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, *rest = arguments
        status = cgutils.alloca_once_value(builder, WORD(OK))
        pointer = context.call_conv.get_function_type(signature.return_type, signature.args).as_pointer()

        def run(function: Any) -> None:
            callee = builder.inttoptr(function, pointer)
            ending, result = context.call_conv.call_function(
                builder, callee, types.int64, signature.args, [data, *rest]
            )
            builder.store(builder.select(ending.is_error, WORD(FAILED), result), status)

        with builder.if_then(builder.icmp_signed("!=", address, WORD(0))):
            words = builder.inttoptr(address, WORD.as_pointer())
            data, first, second = (builder.load(builder.gep(words, [WORD(index)])) for index in range(3))
            run(first)
            failed = builder.icmp_signed("==", builder.load(status), WORD(FAILED))
            with builder.if_then(builder.and_(failed, builder.icmp_signed("!=", second, WORD(0))), likely=False):
                run(second)
        return builder.load(status)

    return _SIGNATURE, generate


def address_of(routine: Routine | None) -> int:
    return routine.address if routine else 0
