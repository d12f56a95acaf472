"""The threads that kernels run on."""

import collections
import itertools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import Any, TypeVar

Result = TypeVar("Result")

_WORK_A_THREAD = 150_000  # multiply-adds; below this, waking a thread costs more than it saves


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool_of(process: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(256, "upslope")


def pool() -> ThreadPoolExecutor:
    """One for each process, because a forked child inherits a pool but not its threads."""
    return _pool_of(os.getpid())


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401 (SciPy brings its own BLAS, which must be loaded to be found)
    import threadpoolctl

    return threadpoolctl.ThreadpoolController()


def one_blas_thread() -> Any:
    """A context in which BLAS keeps to one thread. Its threads spin, and on a busy machine each call then waits
    milliseconds for them."""
    return _blas().limit(limits=1, user_api="blas")


def over_ranges(job: Callable[[int, int], Result], count: int, work: int) -> list[Result]:
    """`job(first, last)` on consecutive ranges that cover `count` items, on as many threads as the work repays."""
    if work < 2 * _WORK_A_THREAD:
        return [job(0, count)]
    parts = min(core_count(), work // _WORK_A_THREAD)
    edges = [count * part // parts for part in range(parts + 1)]
    others = [pool().submit(job, first, last) for first, last in itertools.pairwise(edges[1:])]
    return [job(0, edges[1]), *(other.result() for other in others)]


def share_out(job: Callable[[int, int], Result], count: int, threads: int) -> list[Result]:
    """`job(thread, item)` for items of uneven length, each taken by the next thread that is free. This one is 0."""
    results: list[Any] = [None] * count
    waiting = iter(range(count))

    def work(thread: int) -> None:
        try:
            for item in waiting:
                results[item] = job(thread, item)
        finally:
            collections.deque(waiting, 0)  # After an error or Ctrl-C the others start nothing new.

    others = [pool().submit(work, thread) for thread in range(1, threads)]
    try:
        work(0)
    finally:
        wait(others)
    for other in others:
        other.result()
    return results
