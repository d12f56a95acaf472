"""Compile options for the library's own kernels."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numba
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock

from upslope.core import clock
from upslope.core.cache import cache_root, prune, source_key
from upslope.core.errors import log

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels never allocate, so they skip reference counting, which costs more than a cheap step.
OPTIONS = {"error_model": "numpy", "_nrt": False}


class _Announcer(event.Listener):
    announced = False

    def on_start(self, started: Any) -> None:
        if not self.announced:
            self.announced = True
            log.info("Compiling; later runs reuse the result.")
            prune()

    def on_end(self, ended: Any) -> None:
        pass


class _ClockStopper(event.Listener):
    def on_start(self, started: Any) -> None:
        clock.pause()

    def on_end(self, ended: Any) -> None:
        clock.resume()


event.register("numba:run_pass", _Announcer())
event.register("numba:compiler_lock", _ClockStopper())


@contextmanager
def cached_under(key: str) -> Iterator[bool]:
    """Point the functions decorated inside at their own cache folder. Yields whether caching is possible."""
    root = cache_root()
    with global_compiler_lock:
        before = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = str(root / key) if root else before
        try:
            yield root is not None
        finally:
            numba.config.CACHE_DIR = before


def kernel(function: Function, forceinline: bool = False) -> Function:
    """Compile on first use and cache on disk. Python and compiled code can both call the result."""
    with cached_under(source_key(function.__module__)) as cache:
        return numba.njit(function, cache=cache, nogil=True, no_cfunc_wrapper=True, forceinline=forceinline, **OPTIONS)


def short_kernel(function: Function) -> Function:
    """A kernel that is cheaper than a call, and so is copied into its compiled callers."""
    return kernel(function, forceinline=True)


def inline(function: Function) -> Function:
    """Compile a piece of a kernel into its callers. Only compiled code may call the result."""
    return numba.extending.register_jitable(forceinline=True, **OPTIONS)(function)
