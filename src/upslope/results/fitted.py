"""What fitted value iteration returns."""

from dataclasses import dataclass
from typing import Any

from upslope.core.arrays import Floats
from upslope.results.records import Solution, bulky


@dataclass(frozen=True, kw_only=True)
class Fit(Solution):
    """`values[i]` belongs to `points[i]`. The reward is simulated, on numbers that did not select the policy."""

    points: Floats = bulky()
    averager: str  # under which the policy holds its action values
    draws: int | None  # sampled outcomes for each point and action; None when they were enumerated
    regressor: Any = bulky(default=None)  # a copy of the one given, fitted to `values`
    expansion: float | None = None  # the regressor's, in max norm
    cause: str | None = None  # the likely one, when the status is not to be trusted
