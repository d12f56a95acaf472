"""Sources of gradients for the line search."""

import math
from typing import Protocol

from upslope.core.arrays import Floats
from upslope.gradient.gpomdp import check_beta, lane_gradient
from upslope.results.records import Gradient
from upslope.simulation.group import Group
from upslope.simulation.lanes import Lanes


class Oracle(Protocol):
    def fresh(self, parameters: Floats) -> Gradient:
        """An estimate on new random numbers."""

    def common(self, parameters: Floats, stretch: int = 1) -> Gradient:
        """An estimate on the same random numbers as all others since the last fresh one, from a stretched run."""

    def sharpen(self) -> bool:
        """Make later estimates more accurate, if that is possible."""


class Simulated:
    """GPOMDP over lanes. Without a given β it starts low, and rises as the runs lengthen."""

    _LONGEST_HORIZON = 1000.0

    def __init__(self, lanes: Lanes, beta: float | None, rows: int | None = None) -> None:
        self.lanes, self._chooses_beta = lanes, beta is None
        self.beta = 0.9 if beta is None else beta
        check_beta(lanes, self.beta)
        self.rows = rows or int(max(4, min(256, lanes.meter.steps_left / (64 * lanes.count))))

    def _estimate(self, parameters: Floats, rows: int) -> Gradient:
        return lane_gradient(self.lanes, parameters, rows, rows // 8, self.beta)

    def fresh(self, parameters: Floats) -> Gradient:
        estimate = self._estimate(parameters, self.rows)
        self.lanes.each(Group.remember)
        return estimate

    def common(self, parameters: Floats, stretch: int = 1) -> Gradient:
        self.lanes.each(Group.restore)
        return self._estimate(parameters, self.rows * stretch)

    def sharpen(self) -> bool:
        self.rows *= 2
        if self._chooses_beta:
            self.beta = 1 - 1 / min(self._LONGEST_HORIZON, math.sqrt(2) / (1 - self.beta))
        return True
