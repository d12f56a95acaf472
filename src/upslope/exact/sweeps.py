"""Kernels that pass once over a system's states."""

import math

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.core.jit import inline, kernel
from upslope.exact.system import System

EPSILON = 2.0**-52
_DAMPING = 0.9  # of an undiscounted sweep, which makes a periodic chain converge
_ONE = np.uint64(1)  # Unsigned indices spare Numba's check for negative ones.

# Rows of a backup's report, for each state. A ratio is a pair's advantage over its charge, leak + time.
ADVANTAGE, LOW, HIGH, SLACK, NOISE = range(5)


@inline
def _advantage(system: System, pair: int, value: float, values: Floats, gain: float) -> tuple[float, float]:
    """The advantage, and the size of the terms that it sums."""
    outcome, end = np.uint64(system.first_outcome[pair]), np.uint64(system.first_outcome[pair + 1])
    flow = other = size = 0.0
    while outcome + _ONE < end:  # Two sums at a time, so that one addition need not wait for the other.
        term = system.weights[outcome] * (values[np.uint32(system.targets[outcome])] - value)
        second = system.weights[outcome + _ONE] * (values[np.uint32(system.targets[outcome + _ONE])] - value)
        flow, other, size = flow + term, other + second, size + (abs(term) + abs(second))
        outcome += _ONE + _ONE
    if outcome < end:
        term = system.weights[outcome] * (values[np.uint32(system.targets[outcome])] - value)
        flow, size = flow + term, size + abs(term)
    lost = system.leaks[pair] * value + system.times[pair] * gain
    return system.rewards[pair] + system.scale * (flow + other) - lost, size + abs(system.rewards[pair]) + abs(lost)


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
def sweep(
    chain: System, values: Floats, gains: Floats, unit: float, out: Floats, first: int, last: int
) -> tuple[float, float]:
    """The advantage of each state's only pair, per `unit` of time unless that is 0. Returns the least and greatest."""
    least, greatest = math.inf, -math.inf
    for state in range(first, last):
        pair, move = chain.first_pair[state], 0.0
        if pair < chain.first_pair[state + 1]:
            move = _advantage(chain, pair, values[state], values, gains[state])[0]
            move *= unit / chain.times[pair] if unit and chain.times[pair] > 0.0 else 1.0
        out[state], least, greatest = move, min(least, move), max(greatest, move)
    return least, greatest


@kernel
def advance(moves: Floats, times: Floats, parts: Array, unit: float, values: Floats, gains: Floats) -> None:
    """Add a sweep's moves to the values. In each part of an average, what all timed states share goes to the gain."""
    for state in range(0 if len(parts) else len(values)):
        values[state] += moves[state]
    for part in range(len(parts)):
        states = range(parts[part], parts[part + 1] if part + 1 < len(parts) else len(values))
        total, timed = 0.0, 0
        for state in states:
            total, timed = total + moves[state] * (times[state] > 0.0), timed + (times[state] > 0.0)
        shared = total / max(timed, 1)
        for state in states:
            gains[state] += shared / unit
            values[state] += _DAMPING * (moves[state] - shared * (times[state] > 0.0))


@kernel
def longest_rows(system: System, lengths: Array) -> None:
    for state in range(len(lengths)):
        for pair in range(system.first_pair[state], system.first_pair[state + 1]):
            lengths[state] = max(lengths[state], system.first_outcome[pair + 1] - system.first_outcome[pair])


@kernel
def repack(system: System, policy: Array, packed: Array, chain: System, first: int, last: int) -> None:
    """Copy the pairs that changed into the chain, whose rows are padded with zeros to fit any pair of their state."""
    for state in range(first, last):
        pair, row = policy[state], chain.first_pair[state]
        if pair != packed[state]:
            packed[state] = pair
            chain.rewards[row], chain.leaks[row], chain.times[row] = (
                system.rewards[pair],
                system.leaks[pair],
                system.times[pair],
            )
            source, end = np.uint64(system.first_outcome[pair]), np.uint64(system.first_outcome[pair + 1])
            for place in range(np.uint64(chain.first_outcome[row]), np.uint64(chain.first_outcome[row + 1])):
                if source < end:
                    chain.targets[place], chain.weights[place] = system.targets[source], system.weights[source]
                else:
                    chain.targets[place], chain.weights[place] = state, 0.0
                source += _ONE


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
