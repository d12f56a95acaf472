"""Estimates from independent lanes. Steps within a lane may be correlated in any way."""

import math
from dataclasses import dataclass

import numpy as np

from upslope.core.arrays import Floats
from upslope.results.records import Interval

COVERAGE = 0.95


@dataclass(frozen=True)
class Estimate:
    """A value with each lane's first-order share of its error, so that differences keep their pairing."""

    value: float
    deviations: Floats

    @classmethod
    def ratio(cls, totals: Floats, exposures: Floats) -> "Estimate":
        value = float(totals.sum() / exposures.sum())
        return cls(value, (totals - value * exposures) / exposures.mean())

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, self.deviations - other.deviations)

    @property
    def error(self) -> float:
        count = len(self.deviations)
        return float(np.hypot.reduce(self.deviations)) / math.sqrt(count * (count - 1)) if count > 1 else math.nan

    @property
    def interval(self) -> Interval:
        reach = _student_quantile(len(self.deviations) - 1) * self.error
        return self.value - reach, self.value + reach


def rate_of(totals: Floats, exposures: Floats) -> tuple[float, float]:
    """Total over exposure, with its standard error; NaN when there was no exposure."""
    if not exposures.any():
        return math.nan, math.nan
    estimate = Estimate.ratio(totals, exposures)
    return estimate.value, estimate.error


def _student_quantile(freedom: int) -> float:
    """The 97.5% point of Student's t (Abramowitz and Stegun, 26.7.5), which spares importing SciPy's statistics."""
    return 1.959964 + 2.372272 / freedom + 2.822499 / freedom**2 + 2.555850 / freedom**3
