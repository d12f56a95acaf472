"""d(t) = maxᵢⱼ ‖pᵗ(i) − pᵗ(j)‖₁ and the mixing time τ* = min{t : d(t) ≤ 1/e} (Bartlett and Baxter, 2000)."""

import math
from collections import deque
from typing import Any

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.exact import linear
from upslope.exact.absorbing import WIDEST
from upslope.exact.chains import Markov
from upslope.results.analysis import Mixing

MIXED = math.exp(-1)
LARGEST_EXACT = 1200
_MOST_SQUARINGS = 100
_WORK = 1e8  # transitions followed from each start, step by step
_FIRST_STRIDES, _STRIDES = 10, 48
_TINY = 1e-150  # Smaller chances are rounded, since subnormal numbers are slow.


def mixing_of(markov: Markov) -> Mixing:
    if markov.size == 1:
        return Mixing(0, "exact", {0: 0.0})
    if len(markov.periods) > 1 or markov.periods[0] > 1:
        return Mixing(math.inf, "exact", {0: 2.0, 1: 2.0})
    return _by_squaring(markov.matrix.toarray()) if markov.size <= LARGEST_EXACT else _estimated(markov)


def _diameter(rows: Floats) -> float:
    """The greatest ℓ₁ distance between two rows. Two that both lie near the mean row need no comparing."""
    from scipy.spatial.distance import cdist

    radii = np.abs(rows - rows.mean(axis=0)).sum(axis=1)
    order = np.argsort(-radii)
    rows, radii, widest = rows[order], radii[order], 0.0
    for row in range(len(rows)):
        last = np.count_nonzero(radii > widest - radii[row])
        if last <= row + 1 or widest > 2 - 1e-13:
            break
        widest = max(widest, float(cdist(rows[row : row + 1], rows[row + 1 : last], "cityblock").max()))
    return min(widest, 2.0)


def _product(left: Floats, right: Floats) -> Floats:
    product = left @ right
    product[product < _TINY] = 0.0
    return product / product.sum(axis=1, keepdims=True)  # Or rounding would double with each squaring.


def _by_squaring(matrix: Floats) -> Mixing:
    """d never rises, so square P until it has mixed, and then bisect with the powers met on the way."""
    distances, time = {0: 2.0, 1: _diameter(matrix)}, 1
    powers: deque[tuple[int, Floats]] = deque(maxlen=max(24, (1 << 25) // matrix.size))
    while distances[time] > MIXED:
        if time == 1 << _MOST_SQUARINGS:
            return Mixing(time, "at least", distances)
        powers.append((time, matrix))
        time, matrix = 2 * time, _product(matrix, matrix)
        distances[time] = _diameter(matrix)
    if not powers:
        return Mixing(time, "exact", distances)
    before, matrix = powers.pop()
    near = {}
    for stride, power in reversed(powers):
        near[before + stride] = _diameter(later := _product(matrix, power))
        if near[before + stride] > MIXED:
            before, matrix = before + stride, later
        else:
            time = before + stride
    distances |= {t: near[t] for t in (before, time) if t in near}
    resolved = time - before == 1 and time < 1e12  # Later, one step changes d by no more than rounding does.
    return Mixing(time, "exact" if resolved else "estimated", dict(sorted(distances.items())))


def _estimated(markov: Markov) -> Mixing:
    """Follows only three starts: the anchor, the state slowest to reach it, and the state farthest from that one."""
    from scipy.sparse.csgraph import breadth_first_order

    journeys = markov.anchored.values(np.ones(markov.size))
    slowest = int(journeys.argmax())
    farthest = breadth_first_order(markov.matrix, slowest, directed=False, return_predecessors=False)[-1]
    starts = np.unique([markov.anchors[0], slowest, farthest])
    curve = _by_stepping(markov.matrix, starts)
    steps = len(curve) - 1
    distances = {t: curve[t] for t in range(steps + 1) if t & (t - 1) == 0 or t == steps}
    if curve[-1] <= MIXED:
        return Mixing(steps, "estimated", distances)
    early, late = (math.log(curve[steps - k * (steps // 4)] / curve[steps - (k - 1) * (steps // 4)]) for k in (2, 1))
    if late > 1e-11 and abs(early - late) < 0.01 * late:  # One slow mode is left, and it decays geometrically.
        time = steps + math.ceil(math.log(curve[-1] / MIXED) / late * (steps // 4))
        return Mixing(time, "estimated", distances | {time: MIXED})
    stride, coarse = max(float(journeys[slowest]), steps) / _FIRST_STRIDES, math.inf
    for _ in range(4 if markov.width <= WIDEST else 0):
        found, longer = _by_striding(markov, starts, stride)
        if found == math.inf:
            break
        if steps < found and abs(found - coarse) < 0.25 * found:  # Shorter strides no longer change the answer.
            time = math.ceil(found)
            return Mixing(time, "estimated", distances | {t: d for t, d in longer.items() if t > steps} | {time: MIXED})
        stride, coarse = min(stride / 3, found / _STRIDES), found
    return Mixing(steps + 1, "at least", distances)


def _point_masses(size: int, starts: Array) -> Floats:
    columns = np.zeros((size, len(starts)))
    columns[starts, np.arange(len(starts))] = 1.0
    return columns


def _spread_of(columns: Floats) -> float:
    count = columns.shape[1]
    return min(2.0, max(float(np.abs(columns[:, i] - columns[:, j]).sum()) for i in range(count) for j in range(i)))


def _by_stepping(matrix: Any, starts: Array) -> list[float]:
    """The distance after each step, until the starts have mixed or the work is spent."""
    size, forwards = matrix.shape[0], matrix.T.tocsr()
    columns, curve = _point_masses(size, starts) + _TINY, [2.0]
    for _ in range(max(40, int(_WORK / (matrix.nnz + 6 * size)))):
        columns = forwards @ columns
        curve.append(_spread_of(columns))
        if curve[-1] <= MIXED:
            break
    return curve


def _by_striding(markov: Markov, starts: Array, stride: float) -> tuple[float, dict[int, float]]:
    """p ← p (I + h(I − P))⁻¹ takes a geometric number of steps, h on average, for the price of one solve.

    Gives when the starts mixed, and some distances before that. The blur in time makes it a little late.
    """
    factors = linear.factorised(linear.matrix_of(markov.steps).T, np.full(markov.size, 1 / stride))
    columns, before = np.asfortranarray(_point_masses(markov.size, starts)), 2.0
    distances: dict[int, float] = {}
    for taken in range(1, 3 * _STRIDES):
        columns = factors.solve((columns + _TINY) / stride)
        if (distance := _spread_of(columns)) <= MIXED:
            return (taken - (MIXED - distance) / (before - distance)) * stride, distances
        if taken % _FIRST_STRIDES == 0:
            distances[round(taken * stride)] = distance
        before = distance
    return math.inf, distances
