"""Where a result came from, so that it can be drawn and repeated."""

import contextlib
import os
import pickle
import reprlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from upslope.problem.contract import Problem, parameters_of
from upslope.problem.world import World

_MOST_PICKLED = 1 << 23  # bytes; a result that is sent or stored should not carry a large model along
_SHORT = reprlib.Repr()
_SHORT.maxlist = _SHORT.maxtuple = 50
_SHORT.maxstring, _SHORT.maxother = 1000, 200


@dataclass(eq=False)
class Origin:
    """It keeps the problem but not its world, whose worker processes and environments should end with the call."""

    function: str
    arguments: list[str]  # as Python text
    options: dict[str, str]
    name: str
    parameters: dict[str, str]
    compiled: bool
    _live: tuple[Any, list[Any]] | bytes

    @classmethod
    def of(
        cls, function: str, source: Any, players: list[Any], arguments: list[Any], options: dict[str, Any]
    ) -> "Origin":
        """`source` is a world or a problem. `players` are the policies and rules that the result does not hold."""
        problem = source.problem if isinstance(source, World) else source
        own = isinstance(problem, Problem)
        return cls(
            function,
            [*map(written, arguments)],
            {name: written(value) for name, value in options.items() if value is not None},
            type(problem).__name__ if own else problem.name,
            _parameters(problem) if own else {},
            source.compiled if isinstance(source, World) else True,
            (problem, players),
        )

    def recall(self) -> tuple[Any, list[Any]]:
        """The problem and the players; None and none, if they did not survive pickling."""
        if isinstance(self._live, bytes):
            try:
                self._live = pickle.loads(self._live)
            except Exception:  # Their file may not be loaded in this process.
                return None, []
        return self._live

    def __getstate__(self) -> dict[str, Any]:
        """Users' code travels apart, so that a lambda or a missing module never stops a result from being read."""
        packed = self._live if isinstance(self._live, bytes) else b""
        with contextlib.suppress(Exception):
            packed = packed or pickle.dumps(self._live)
        return vars(self) | {"_live": packed if len(packed) <= _MOST_PICKLED else b""}


def _parameters(problem: Problem) -> dict[str, str]:
    return {name: written(value) for name, value in parameters_of(problem).items()}


def written(value: Any) -> str:
    """A value as it would be typed in Python. A long one is cut short."""
    if isinstance(value, World):
        return written(value.problem)
    if isinstance(value, Problem):
        return f"{type(value).__name__}({', '.join(f'{name}={text}' for name, text in _parameters(value).items())})"
    if isinstance(value, np.ndarray | np.generic):
        return _SHORT.repr(value.tolist()) if value.size <= 200 else f"<array of shape {value.shape}>"
    if isinstance(value, os.PathLike):
        return repr(os.fspath(value))
    if hasattr(value, "act") and type(value).__repr__ is object.__repr__:
        return f"{type(value).__name__}()"
    return getattr(value, "__name__", None) or _SHORT.repr(value)
