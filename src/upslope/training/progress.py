"""Keeps the best policy so far, and decides when progress has stopped."""

import math

from upslope.results.records import Progress
from upslope.training.session import Iterate

_TOLERANCE = 5e-3  # of the improvement so far
_QUIET_ITERATIONS = 2


class Tracker:
    def __init__(self) -> None:
        self.history: list[Progress] = []
        self.best: Iterate | None = None
        self.last: Iterate | None = None
        self._mark = -math.inf  # the best reward at the latest clear improvement
        self._marked_at = 0

    def add(self, iterate: Iterate, steps: int, seconds: float) -> None:
        self.last = iterate
        if not math.isfinite(iterate.reward):
            return
        self.history.append(Progress(steps, seconds, iterate.reward, iterate.error))
        if self.best is None or iterate.assured >= self.best.assured:
            self.best = iterate
        if iterate.assured > self._mark + _TOLERANCE * abs(iterate.reward - self.history[0].reward):
            self._mark, self._marked_at = iterate.reward, len(self.history) - 1

    def stalled(self, least_steps: float) -> bool:
        """No clear improvement in the later half of the run."""
        if len(self.history) <= self._marked_at + _QUIET_ITERATIONS:
            return False
        return self.history[-1].steps >= max(least_steps, 2 * self.history[self._marked_at].steps)
