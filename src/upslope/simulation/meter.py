"""Counts steps and seconds against a budget."""

import math

from upslope.core import clock


class Exhausted(Exception):
    """The budget does not cover the work that was asked for."""


class Meter:
    def __init__(self, steps: float | None = None, seconds: float | None = None) -> None:
        self.step_limit = math.inf if steps is None else steps
        self.time_limit = math.inf if seconds is None else seconds
        self.steps = 0
        self._began = clock.now()

    @property
    def seconds(self) -> float:
        return clock.now() - self._began

    @property
    def limited(self) -> bool:
        return min(self.step_limit, self.time_limit) < math.inf

    @property
    def steps_left(self) -> float:
        return self.step_limit - self.steps

    @property
    def seconds_left(self) -> float:
        return self.time_limit - self.seconds

    def charge(self, steps: int) -> None:
        if steps > self.steps_left or self.seconds_left <= 0:
            raise Exhausted
        self.steps += steps
