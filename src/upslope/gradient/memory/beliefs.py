"""Kernels on beliefs. `values` is (state, vector), and only its first `count` vectors are in use."""

from typing import NamedTuple

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.core.jit import inline, kernel
from upslope.gradient.memory.hidden import Hidden

GREEDY, CLAIRVOYANT, OPTIMISTIC, RANDOM = range(4)  # how a walk chooses an action
_NEGLIGIBLE = 1e-6  # of a belief's mass


class Scratch(NamedTuple):
    arrivals: Floats  # for each state
    onward: Floats
    scores: Floats  # (observation, vector)
    masses: Floats  # for each observation
    chosen: Array
    effort: Floats  # one running count of multiplications


def new_scratch(hidden: Hidden, vectors: int, effort: Floats) -> Scratch:
    size, seen = len(hidden.start), hidden.observations
    return Scratch(
        np.zeros(size), np.zeros(size), np.zeros((seen, vectors)), np.zeros(seen), np.zeros(seen, np.int32), effort
    )


@inline
def _best(scores: Array, row: int, count: int) -> int:
    best, highest = 0, scores[row, 0]
    for index in range(1, count):
        if scores[row, index] > highest:
            best, highest = index, scores[row, index]
    return best


@kernel
def predict(hidden: Hidden, belief: Floats, action: int, arrivals: Floats) -> float:
    """Where an action leads, and its reward. The action after the last stands for the start, and moves nothing."""
    size, reward, starting = len(belief), 0.0, action == len(hidden.rewards)
    for state in range(size):
        arrivals[state] = belief[state] if starting else 0.0
    for state in range(0 if starting else size):
        if belief[state] != 0.0:
            reward += belief[state] * hidden.rewards[action, state]
            for move in range(hidden.first_move[action * size + state], hidden.first_move[action * size + state + 1]):
                arrivals[hidden.targets[move]] += belief[state] * hidden.weights[move]
    return reward


@kernel
def look_ahead(hidden: Hidden, values: Floats, count: int, belief: Floats, action: int, work: Scratch) -> float:
    """The worth of an action followed by the best vectors. Leaves every vector's score after each observation."""
    size, total = len(belief), predict(hidden, belief, action, work.arrivals)
    least = _NEGLIGIBLE * work.arrivals.sum()
    work.masses[:] = 0.0
    for state in range(size):
        if work.arrivals[state] > least:
            vectors = values[state]
            for sight in range(
                hidden.first_sight[action * size + state], hidden.first_sight[action * size + state + 1]
            ):
                shown, weight = hidden.shown[sight], work.arrivals[state] * hidden.chances[sight]
                scores, kept = work.scores[shown], 1.0 if work.masses[shown] > 0.0 else 0.0
                for vector in range(count):
                    scores[vector] = kept * scores[vector] + weight * vectors[vector]
                work.masses[shown] += weight
                work.effort[0] += 0.3 * count + 5
    for shown in range(hidden.observations):
        work.chosen[shown] = _best(work.scores, shown, count) if work.masses[shown] > 0.0 else -1
        if work.chosen[shown] >= 0:
            total += work.scores[shown, work.chosen[shown]]
            work.effort[0] += count
    work.effort[0] += 4 * size
    return total


@kernel
def back_up(
    hidden: Hidden, values: Floats, count: int, belief: Floats, usual: Array, work: Scratch, successors: Array
) -> tuple[int, float]:
    """The best action and its worth. An observation that the belief rules out leads to `usual[action]`."""
    best, highest = 0, -np.inf
    for action in range(len(hidden.rewards)):
        worth = look_ahead(hidden, values, count, belief, action, work)
        if worth > highest:
            best, highest = action, worth
            for shown in range(hidden.observations):
                successors[shown] = work.chosen[shown] if work.chosen[shown] >= 0 else usual[action, shown]
    return best, highest


def usual_successors(hidden: Hidden, values: Floats, count: int, work: Scratch) -> Array:
    """The best vector after each action and observation, when nothing else is known."""
    usual, flat = np.zeros((len(hidden.rewards) + 1, hidden.observations), np.int32), np.ones(len(hidden.start))
    for action, row in enumerate(usual):
        look_ahead(hidden, values, count, flat, action, work)
        row[:] = np.maximum(work.chosen, 0)
    return usual


@kernel
def follow(hidden: Hidden, values: Floats, action: int, successors: Array, onward: Floats, out: Floats) -> None:
    """From each state, the discounted value of the vector that comes after an action."""
    size = len(onward)
    for state in range(size):
        total = 0.0
        for sight in range(hidden.first_sight[action * size + state], hidden.first_sight[action * size + state + 1]):
            at = np.uint64(sight)
            total += hidden.chances[at] * values[state, np.uint64(successors[np.uint64(hidden.shown[at])])]
        onward[state] = total
    for state in range(size):
        total = 0.0
        for move in range(hidden.first_move[action * size + state], hidden.first_move[action * size + state + 1]):
            total += hidden.weights[np.uint64(move)] * onward[np.uint64(hidden.targets[np.uint64(move)])]
        out[state] = total


@kernel
def best_vector(values: Floats, count: int, belief: Floats, work: Scratch) -> tuple[int, float]:
    scores = work.scores[0]
    scores[:count] = 0.0
    for state in range(len(belief)):
        if belief[state] > 0.0:
            vectors, weight = values[state], belief[state]
            for vector in range(count):
                scores[vector] += weight * vectors[vector]
            work.effort[0] += 0.3 * count + 5
    best = _best(work.scores, 0, count)
    return best, scores[best]


@inline
def _draw(first: Array, items: Array, weights: Floats, row: int, unit: float) -> int:
    """An item of a row, or -1 if it is empty."""
    left, item = unit * weights[first[row] : first[row + 1]].sum(), -1
    for entry in range(first[row], first[row + 1]):
        item = items[entry] if left >= 0.0 else item
        left -= weights[entry]
    return item


@kernel
def observe(hidden: Hidden, arrivals: Floats, action: int, shown: int, belief: Floats) -> float:
    """The belief after an observation, and the mass that it had before it was normalised."""
    size, mass = len(belief), 0.0
    for state in range(size):
        belief[state] = 0.0
        if arrivals[state] > 0.0:
            for sight in range(
                hidden.first_sight[action * size + state], hidden.first_sight[action * size + state + 1]
            ):
                belief[state] += arrivals[state] * hidden.chances[sight] * (hidden.shown[sight] == shown)
            mass += belief[state]
    for state in range(size if mass > 0.0 else 0):
        belief[state] = belief[state] / mass if belief[state] > 1e-3 * _NEGLIGIBLE * mass else 0.0
    return mass


class Walk(NamedTuple):
    manners: Array  # for each step
    units: Floats  # (step, 3) uniform numbers
    beliefs: Floats  # the rest is filled in
    weights: Floats  # the discount so far
    vectors: Array


@kernel
def walk(
    hidden: Hidden, values: Floats, count: int, actions: Array, hopes: Floats, state: int, path: Walk, work: Scratch
) -> int:
    """Play from a start state, tracking the belief, and count the steps. `hopes` are optimistic action values."""
    size, action, weight = len(hidden.start), len(hidden.rewards), 1.0
    predict(hidden, hidden.start, action, work.arrivals)
    for step in range(len(path.manners)):
        shown = _draw(hidden.first_sight, hidden.shown, hidden.chances, action * size + state, path.units[step, 0])
        belief = path.beliefs[step]
        if shown < 0 or weight < 0.02 or observe(hidden, work.arrivals, action, shown, belief) <= 0.0:
            return step
        path.weights[step], path.vectors[step] = weight, best_vector(values, count, belief, work)[0]
        action = actions[path.vectors[step]]
        if path.manners[step] == CLAIRVOYANT:
            action = _best(hopes, state, len(hidden.rewards))
        elif path.manners[step] == OPTIMISTIC:
            action = best_vector(hopes, len(hidden.rewards), belief, work)[0]
        elif path.manners[step] == RANDOM:
            action = int(path.units[step, 1] * len(hidden.rewards))
        predict(hidden, belief, action, work.arrivals)
        weight *= work.arrivals.sum()
        state = _draw(hidden.first_move, hidden.targets, hidden.weights, action * size + state, path.units[step, 2])
        work.effort[0] += 6 * size
    return len(path.manners)
