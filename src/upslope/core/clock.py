"""A clock that stands still while code is compiled or loaded."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_lock = threading.RLock()
_paused_for = 0.0
_paused_at: float | None = None


def now() -> float:
    return (_paused_at or time.perf_counter()) - _paused_for


@contextmanager
def paused() -> Iterator[None]:
    global _paused_at, _paused_for
    with _lock:
        if _paused_at is not None:
            yield
            return
        _paused_at = began = time.perf_counter()
        try:
            yield
        finally:
            _paused_for += time.perf_counter() - began
            _paused_at = None
