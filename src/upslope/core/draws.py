"""The draws behind `rng`, shared by compiled and interpreted problems.

Each takes the address of a stream, then floats. A finite draw on a stream with a tape follows the tape instead.
"""

import math
from typing import Any

from upslope.core.jit import inline, kernel, short_kernel
from upslope.core.streams import next_unit
from upslope.core.tape import ADVANCE, BEGIN, CHANCE, MORE, REPEAT, VALUE, tape_of, visit

TAIL = 1e-12
_SEARCH_LIMIT = 40.0  # Counts with a larger mean are split before the linear search.
_LARGEST = 2.0**53


class ContinuousDraw(Exception):
    """A draw on a tape has no finite list of outcomes."""


@inline
def _continuous(stream: int) -> None:
    if tape_of(stream):
        raise ContinuousDraw


@inline
def _standard_normal(stream: int) -> float:
    """Marsaglia's polar method."""
    while True:
        x, y = 2.0 * next_unit(stream) - 1.0, 2.0 * next_unit(stream) - 1.0
        radius = x * x + y * y
        if 0.0 < radius < 1.0:
            return x * math.sqrt(-2.0 * math.log(radius) / radius)


@inline
def _standard_gamma(stream: int, shape: float) -> float:
    """Marsaglia and Tsang (2000), for shape ≥ 1."""
    d = shape - 1.0 / 3.0
    while True:
        x = _standard_normal(stream)
        v = (1.0 + x / math.sqrt(9.0 * d)) ** 3
        if v > 0.0 and math.log(1.0 - next_unit(stream)) < 0.5 * x * x + d * (1.0 - v + math.log(v)):
            return d * v


@inline
def _close_count(node: Any, ratio: float) -> None:
    """Past the mode the tail is at most a geometric series in the ratio of neighbouring chances."""
    node[MORE] = ratio >= 1.0 or node[CHANCE] * ratio > 0.1 * TAIL * (1.0 - ratio)


@short_kernel
def random(stream: int) -> float:
    _continuous(stream)
    return next_unit(stream)


@short_kernel
def uniform(stream: int, low: float, high: float) -> float:
    if not 0.0 <= high - low < math.inf:
        raise ValueError("rng.uniform needs finite low <= high")
    _continuous(stream)
    return low + (high - low) * next_unit(stream)


@kernel
def normal(stream: int, loc: float, scale: float) -> float:
    if not (0.0 <= scale < math.inf and math.isfinite(loc)):
        raise ValueError("rng.normal and rng.lognormal need a finite mean and a finite spread >= 0")
    _continuous(stream)
    return loc + scale * _standard_normal(stream)


@kernel
def lognormal(stream: int, mean: float, sigma: float) -> float:
    return math.exp(normal(stream, mean, sigma))


@kernel
def exponential(stream: int, scale: float) -> float:
    if not scale >= 0.0:
        raise ValueError("rng.exponential needs scale >= 0")
    _continuous(stream)
    return -scale * math.log(1.0 - next_unit(stream))


@kernel
def gamma(stream: int, shape: float, scale: float) -> float:
    if not (0.0 < shape < math.inf and scale >= 0.0):
        raise ValueError("rng.gamma needs shape > 0 and scale >= 0")
    _continuous(stream)
    if shape < 1.0:
        scale *= next_unit(stream) ** (1.0 / shape)
        shape += 1.0
    return scale * _standard_gamma(stream, shape)


@short_kernel
def bernoulli(stream: int, p: float) -> bool:
    if not -TAIL <= p <= 1.0 + TAIL:
        raise ValueError("rng.bernoulli needs p between 0 and 1")
    if not tape_of(stream):
        return next_unit(stream) < p
    node, move = visit(tape_of(stream))
    if move != REPEAT:
        node[VALUE] = move == ADVANCE or p >= 1.0
        node[CHANCE] = p if node[VALUE] else 1.0 - p
        node[MORE] = move == BEGIN and 0.0 < p < 1.0
    return node[VALUE] != 0.0


@short_kernel
def categorical(stream: int, weights: Any) -> int:
    total, least, last = 0.0, 0.0, 0
    for index in range(len(weights)):
        total += weights[index]
        least = min(least, weights[index])
        last = index if weights[index] > 0.0 else last
    # A weight such as 1 - 0.9 - 0.1 is negative only by rounding.
    if not (0.0 < total < math.inf and least >= -TAIL * total):
        raise ValueError("rng.categorical needs finite weights that are not negative and not all zero")
    if not tape_of(stream):
        threshold, reached, passed = next_unit(stream) * total, 0.0, 0
        for index in range(len(weights)):
            reached += weights[index]
            passed += reached <= threshold
        return min(passed, last)
    node, move = visit(tape_of(stream))
    if move != REPEAT:
        index = 0 if move == BEGIN else int(node[VALUE]) + 1
        while weights[index] <= 0.0:
            index += 1
        node[VALUE], node[CHANCE], node[MORE] = index, weights[index] / total, index < last
    return int(node[VALUE])


@short_kernel
def integers(stream: int, low: float, high: float) -> int:
    if high == -math.inf:
        low, high = 0.0, low
    if not (-_LARGEST < low < high < _LARGEST and low == math.floor(low) and high == math.floor(high)):
        raise ValueError("rng.integers needs whole numbers with low < high (high is excluded)")
    if not tape_of(stream):
        return int(low) + int(next_unit(stream) * (high - low))
    node, move = visit(tape_of(stream))
    if move != REPEAT:
        node[VALUE] = low if move == BEGIN else node[VALUE] + 1.0
        node[CHANCE], node[MORE] = 1.0 / (high - low), node[VALUE] + 1.0 < high
    return int(node[VALUE])


@kernel
def geometric(stream: int, p: float) -> int:
    if not 1e-15 < p <= 1.0:
        raise ValueError("rng.geometric needs p above 0 and at most 1")
    if not tape_of(stream):
        return 1 + int(math.log(1.0 - next_unit(stream)) / math.log1p(-p))
    node, move = visit(tape_of(stream))
    if move != REPEAT:
        node[VALUE], node[CHANCE] = (1.0, p) if move == BEGIN else (node[VALUE] + 1.0, node[CHANCE] * (1.0 - p))
        _close_count(node, 1.0 - p)
    return int(node[VALUE])


@inline
def _search_binomial(stream: int, n: float, p: float) -> int:
    """Splits at a beta-distributed order statistic until a search of the distribution is short (Devroye, 1986)."""
    count = 0.0
    while n * min(p, 1.0 - p) > _SEARCH_LIMIT:
        rank = math.floor(n / 2.0) + 1.0
        below = _standard_gamma(stream, rank)
        middle = below / (below + _standard_gamma(stream, n + 1.0 - rank))
        if middle < p:
            count, n, p = count + rank, n - rank, (p - middle) / (1.0 - middle)
        else:
            n, p = rank - 1.0, p / middle
    rare = min(p, 1.0 - p)
    left, chance, found = next_unit(stream), math.exp(n * math.log1p(-rare)), 0.0
    while left >= chance > 0.0 and found < n:
        left -= chance
        found += 1.0
        chance *= (n + 1.0 - found) * rare / (found * (1.0 - rare))
    return int(count + (found if p <= 0.5 else n - found))


@kernel
def binomial(stream: int, n: float, p: float) -> int:
    if not (0.0 <= n < _LARGEST and n == math.floor(n) and 0.0 <= p <= 1.0):
        raise ValueError("rng.binomial needs a whole number n >= 0 and p between 0 and 1")
    if p == 0.0 or p == 1.0:
        return int(n * p)
    if not tape_of(stream):
        return _search_binomial(stream, n, p)
    node, move = visit(tape_of(stream))
    if move != REPEAT:
        # Bernstein's inequality puts less than TAIL below this first value.
        k = max(0.0, math.floor(n * p - 8.0 * math.sqrt(n * p * (1.0 - p)) - 20.0))
        k = k if move == BEGIN else node[VALUE] + 1.0
        ways = math.lgamma(n + 1.0) - math.lgamma(k + 1.0) - math.lgamma(n - k + 1.0)
        node[VALUE], node[CHANCE] = k, math.exp(ways + k * math.log(p) + (n - k) * math.log1p(-p))
        _close_count(node, (n - k) * p / ((k + 1.0) * (1.0 - p)))
    return int(node[VALUE])


@kernel
def _split_poisson(stream: int, mean: float) -> tuple[int, float]:
    """Events so far and the mean left, by jumps to gamma-distributed event times (Ahrens and Dieter, 1974)."""
    count = 0
    while mean > _SEARCH_LIMIT:
        events = math.floor(0.875 * mean)
        time = _standard_gamma(stream, events)
        if time >= mean:
            return count + _search_binomial(stream, events - 1.0, mean / time), 0.0
        count, mean = count + int(events), mean - time
    return count, mean


@kernel
def poisson(stream: int, mean: float) -> int:
    if not 0.0 <= mean < _LARGEST:
        raise ValueError("rng.poisson needs a finite mean >= 0")
    if not tape_of(stream):
        count, mean = _split_poisson(stream, mean) if mean > _SEARCH_LIMIT else (0, mean)
        left, chance, found = next_unit(stream), math.exp(-mean), 0
        while left >= chance > 0.0:
            left -= chance
            found += 1
            chance *= mean / found
        return count + found
    node, move = visit(tape_of(stream))
    if move == BEGIN:
        k = max(0.0, math.floor(mean - 8.0 * math.sqrt(mean)))
        node[VALUE], node[CHANCE] = k, math.exp(k * math.log(mean) - mean - math.lgamma(k + 1.0) if k else -mean)
    elif move == ADVANCE:
        node[VALUE] += 1.0
        node[CHANCE] *= mean / node[VALUE]
    _close_count(node, mean / (node[VALUE] + 1.0))
    return int(node[VALUE])
