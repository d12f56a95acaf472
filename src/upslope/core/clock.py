"""A clock that stands still while code is compiled or loaded."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_lock = threading.Lock()
_pauses, _paused_at, _paused_for = 0, 0.0, 0.0


def now() -> float:
    with _lock:
        return (_paused_at if _pauses else time.perf_counter()) - _paused_for


def pause() -> None:
    global _pauses, _paused_at
    with _lock:
        _paused_at = _paused_at if _pauses else time.perf_counter()
        _pauses += 1


def resume() -> None:
    global _pauses, _paused_for
    with _lock:
        _pauses -= 1
        _paused_for += 0.0 if _pauses else time.perf_counter() - _paused_at


@contextmanager
def paused() -> Iterator[None]:
    pause()
    try:
        yield
    finally:
        resume()
