"""Learns the shapes of a problem's values by walking it briefly in the interpreter."""

import random
from typing import Any

import numpy as np

from upslope.core.errors import ProblemError
from upslope.core.layout import Layout, ShapeError, is_named
from upslope.core.rng import CONTINUOUS, Rng
from upslope.problem.checked import Checked, brief

MAX_NUMBERS = 10_000
_WALKS, _STEPS, _MOST_STARTS = 4, 64, 10_000


class WatchedRng(Rng):
    finite = True

    def __getattribute__(self, name: str) -> Any:
        if name in CONTINUOUS:
            self.finite = False
        return super().__getattribute__(name)


class Probe:
    """Layouts wide enough for all that the walk met, and sample steps for checking compiled code."""

    def __init__(self, checked: Checked) -> None:
        self.checked = checked
        self.layouts: dict[str, Layout] = {}
        self.samples: list[tuple[Any, int]] = []
        self.repeatable = True  # False when randomness comes from elsewhere than rng
        self.random_start = False
        self._stream = np.array([1, 0, 0], np.uint64)
        self._rng = WatchedRng.on_each(self._stream[None])[0]
        self._picker = random.Random(0)
        checked.probing = True
        for _ in range(_MOST_STARTS):
            if len(self.samples) < _WALKS * _STEPS:
                self._walk()
        checked.probing = False
        self.finite = self._rng.finite and self.repeatable
        if not self.samples:
            raise ProblemError(f"{checked.name}.start gives only terminal states, so there is nothing to decide")

    def _twice(self, call: Any, *arguments: Any) -> Any:
        """Repeat some calls on the same random numbers, to notice any others."""
        if len(self.samples) % 4:
            return call(*arguments)
        before = self._stream.copy()
        first = call(*arguments)
        self._stream[:] = before
        second = call(*arguments)
        self.repeatable &= repr(first) == repr(second)
        return second

    def _walk(self) -> None:
        checked, before = self.checked, int(self._stream[0])
        state = self._twice(checked.call, "start", None, None, self._rng)
        self.random_start |= int(self._stream[0]) != before or not self.repeatable
        self._note("state", "start", state, None)
        self.first_state = state
        for _ in range(_STEPS):
            state = self.layouts["state"].build(self.layouts["state"].flatten(state, []))
            if checked.is_terminal(state):
                return
            if "observe" in checked.methods:
                self._note("observation", "observe", self._twice(checked.observe, state, self._rng), state)
            action = self._pick(state)
            following = self._twice(checked.step, state, action, self._rng)[0]
            self._note("state", "step", following, state, action)
            if "measures" in checked.methods:
                figures = checked.call("measures", state, action, following)
                if not is_named(type(figures)):
                    raise checked.fault("measures", f"must return a NamedTuple, not {brief(figures)}", state, action)
                self._note("measures", "measures", figures, state, action)
            self.samples.append((state, action))
            state = following

    def _pick(self, state: Any) -> int:
        count = len(self.checked.actions)
        for _ in range(count):
            if self.checked.allows(state, action := self._picker.randrange(count)):
                return action
        return int(self._picker.choice(np.flatnonzero(self.checked.mask(state))))

    def _note(self, role: str, method: str, value: Any, state: Any, action: int | None = None) -> None:
        try:
            layout = Layout.of(value)
            if not 0 < len(layout.kinds) <= MAX_NUMBERS:
                raise ShapeError(f"it must hold from 1 to {MAX_NUMBERS:,} numbers")
            self.layouts[role] = self.layouts.get(role, layout).widened(layout)
        except ShapeError as error:
            raise self.checked.fault(method, f"returned the {role} {brief(value)}: {error}", state, action) from None
        self.checked.numbers(method, layout, value, state, action)
