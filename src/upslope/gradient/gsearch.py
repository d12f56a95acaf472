"""A line search that uses only the signs of gradients."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from upslope.core.arrays import Floats
from upslope.gradient.oracle import Oracle

_MOST_MOVES, _LONGEST_STRETCH = 12, 4

# The slope at a step length, with its standard error, from a run stretched by some factor.
Slope = Callable[[float, int], tuple[float, float]]


class LineSearch(NamedTuple):
    step: float  # the new parameters are the old plus step × direction
    bracketed: bool  # False when a cap ended the search
    probes: list[tuple[float, float]]  # each (step, slope) tried


def slope_along(oracle: Oracle, parameters: Floats, direction: Floats, penalty: float = 0.0) -> Slope:
    """p(s) = (ĝ(θ + s·d) − penalty·(θ + s·d)) · d, on common random numbers."""

    def slope(step: float, stretch: int) -> tuple[float, float]:
        moved = parameters + step * direction
        value, error = oracle.common(moved, stretch).along(direction)
        return value - penalty * float(moved @ direction), error

    return slope


def gsearch(slope: Slope, step: float, longest: float = np.inf, negligible: float = 0.0) -> LineSearch:
    """GSEARCH (Baxter, Bartlett and Weaver, 2001, "Experiments with infinite-horizon, policy-gradient estimation").

    Double the step while p > 0, or halve it while p < 0, until the sign changes; then take the secant's zero, or the
    midpoint if the bracket is not strict. A slope within two standard errors of zero is measured again on a longer
    run, unless that error is already `negligible`. If it stays uncertain it counts as zero.
    """
    probes: list[tuple[float, float]] = []

    def probe(at: float) -> float:
        stretch = 1
        value, error = slope(at, stretch)
        while abs(value) < 2 * error and error > negligible and stretch < _LONGEST_STRETCH:
            stretch *= 2
            value, error = slope(at, stretch)
        probes.append((at, value))
        return value if abs(value) >= 2 * error else 0.0

    step = min(step, longest)
    value = probe(step)
    if value == 0:
        return LineSearch(step, True, probes)
    for _ in range(_MOST_MOVES):
        if value > 0 and step >= longest:
            break
        moved = min(2 * step, longest) if value > 0 else step / 2
        found = probe(moved)
        if found == 0:
            return LineSearch((step + moved) / 2, True, probes)
        if found * value < 0:
            return LineSearch(step + (moved - step) * value / (value - found), True, probes)
        step, value = moved, found
    return LineSearch(step, False, probes)
