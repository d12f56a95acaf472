"""Kernels that pass once over a system's states."""

import math

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.core.jit import inline, kernel
from upslope.exact.system import System

EPSILON = 2.0**-52

# Rows of a backup's report, for each state. A ratio is a pair's advantage over its charge, leak + time.
ADVANTAGE, LOW, HIGH, SLACK, NOISE = range(5)


@inline
def _advantage(system: System, pair: int, value: float, values: Floats, gain: float) -> tuple[float, float]:
    """The advantage, and the size of the terms that it sums."""
    flow = size = 0.0
    for outcome in range(np.uint64(system.first_outcome[pair]), np.uint64(system.first_outcome[pair + 1])):
        term = system.weights[outcome] * (values[np.uint32(system.targets[outcome])] - value)
        flow += term
        size += abs(term)
    lost = system.leaks[pair] * value + system.times[pair] * gain
    return system.rewards[pair] + system.scale * flow - lost, size + abs(system.rewards[pair]) + abs(lost)


@kernel
def back_up(
    system: System, values: Floats, gains: Floats, unit: float, policy: Array, report: Floats, first: int, last: int
) -> int:
    """Make the policy greedy, keeping its pair on a tie, and return how many states changed.

    Advantages are compared per `unit` of time. The report has the chosen pair's advantage and ratio (LOW), any pair's
    greatest ratio (HIGH), both widened by rounding, and the greatest error among pairs with no charge (SLACK).
    """
    changed = 0
    for state in range(first, last):
        value, kept = values[state], policy[state]
        best, chosen, low, high, slack, noise = -math.inf, -1, 0.0, -math.inf, 0.0, 0.0
        shortfall = 0.0
        for pair in range(system.first_pair[state], system.first_pair[state + 1]):
            advantage, size = _advantage(system, pair, value, values, gains[state])
            rounding = EPSILON * size * (4 + system.first_outcome[pair + 1] - system.first_outcome[pair])
            charge = system.leaks[pair] + system.times[pair]
            share = 1.0 / charge if charge > 0.0 else 0.0
            if charge > 0.0:
                high = max(high, (advantage + rounding) * share)
            else:
                slack = max(slack, advantage + rounding)
            pace = unit * share if system.times[pair] > 0.0 else 1.0
            score = (advantage + (rounding + EPSILON * abs(value) if pair == kept else 0.0)) * pace
            if score > best:
                best, chosen, noise = score, pair, (rounding + EPSILON * abs(value)) * (share if charge > 0.0 else 1.0)
                report[ADVANTAGE, state] = advantage * pace
                low = (advantage - rounding) * share if charge > 0.0 else math.inf
                shortfall = 0.0 if charge > 0.0 else rounding - advantage
        if chosen < 0:
            report[ADVANTAGE, state] = high = 0.0
        report[LOW, state], report[HIGH, state] = low, high
        report[SLACK, state], report[NOISE, state] = max(slack, shortfall), noise
        changed += chosen != kept
        policy[state] = chosen
    return changed


@kernel
def residuals(system: System, values: Floats, gains: Floats, policy: Array, out: Floats, first: int, last: int) -> None:
    """The advantage of the policy's own pairs."""
    for state in range(first, last):
        out[state] = (
            _advantage(system, policy[state], values[state], values, gains[state])[0] if policy[state] >= 0 else 0.0
        )


@kernel
def improve_in_place(system: System, values: Floats, gains: Floats) -> None:
    """Gauss-Seidel backups, forwards then backwards, which carry news along a whole corridor of states at once."""
    size = len(values)
    for visit in range(2 * size):
        state = min(visit, 2 * size - 1 - visit)
        best = 0.0
        for pair in range(system.first_pair[state], system.first_pair[state + 1]):
            best = max(best, _advantage(system, pair, values[state], values, gains[state])[0])
        values[state] += best
