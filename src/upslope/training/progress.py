"""Keeps the best policy so far, and decides when progress has stopped."""

import math

from upslope.results.records import Progress
from upslope.training.session import Iterate

_QUIET_ITERATIONS = 2


class Tracker:
    def __init__(self, tolerance: float = 5e-3) -> None:
        """An improvement counts if it exceeds this share of all so far."""
        self._tolerance = tolerance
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
        if iterate.assured > self._mark + self._tolerance * abs(iterate.reward - self.history[0].reward):
            self._mark, self._marked_at = iterate.reward, len(self.history) - 1

    @property
    def has_improved(self) -> bool:
        return self._marked_at > 0

    @property
    def at_ceiling(self) -> bool:
        """After improving, every lane earned the same, as when all episodes last to their limit."""
        return self.has_improved and self.history[-1].error == 0 and self.last is self.best

    @property
    def safest(self) -> Iterate | None:
        """The last iterate, unless the run has collapsed. An early estimate that is only a little higher is luck."""
        if self.best is None or self.best.error == 0:
            return self.best or self.last
        last = self.history[-1]
        fall = self.best.assured - last.reward - 2 * last.error
        return self.best if fall > 0.2 * abs(self.best.reward - self.history[0].reward) else self.last

    def stalled(self, least_steps: float) -> bool:
        """No clear improvement in the later half of the run."""
        if len(self.history) <= self._marked_at + _QUIET_ITERATIONS:
            return False
        return self.history[-1].steps >= max(least_steps, 2 * self.history[self._marked_at].steps)
