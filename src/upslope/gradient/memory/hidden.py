"""A partly observed model in the form that beliefs need, and an upper bound on its optimum."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.core.jit import kernel
from upslope.core.runs import offsets, owners, spans
from upslope.exact.chains import continuing
from upslope.model.table import Model

_AVERAGE_HORIZON, _TOTAL_HORIZON = 1e3, 1e4  # in steps
_BOUND_WORK, _BOUND_SWEEPS = 2e8, 1000


class Hidden(NamedTuple):
    """Row a·S + s of the first table holds where action a leads from state s, with discounted chances. The same row of
    the second holds what is seen on arriving in s; one more block of S rows holds what is seen at the start."""

    first_move: Array
    targets: Array
    weights: Floats
    first_sight: Array
    shown: Array
    chances: Floats
    rewards: Floats  # (action, state)
    times: Floats
    start: Floats
    observations: int

    def lasting(self) -> Array:
        """The weight of each action and state that goes on to a state which is not terminal."""
        live = np.diff(self.first_sight)[: len(self.start)] > 0
        sums = np.bincount(owners(self.first_move), self.weights * live[self.targets], self.rewards.size)
        return sums.reshape(self.rewards.shape)


def hidden_of(model: Model) -> Hidden:
    """A forbidden action stands for the allowed one with the nearest index, as it does in a controller."""
    if model.source is not None and model.source.sightings is not None:
        return _from_file(model)
    count, size, seen = len(model.spaces.actions), model.state_count, model.seen
    pairs, distances = np.full((count, size), -1), np.full((count, size), count)
    for action in range(count):
        own = np.flatnonzero(model.pair_actions == action)
        states, apart = model.pair_states[own], np.abs(np.arange(count) - action)[:, None]
        pairs[:, states] = np.where(apart < distances[:, states], own, pairs[:, states])
        distances[:, states] = np.minimum(apart, distances[:, states])
    live, outcomes = pairs >= 0, spans(model.first_outcome, pairs[pairs >= 0])[1]
    durations = 1.0 if model.durations is None else model.durations[outcomes]
    return Hidden(
        offsets(np.where(live, np.diff(model.first_outcome)[pairs], 0).ravel()),
        model.successors[outcomes],
        model.probabilities[outcomes] * (1.0 if model.discount is None else model.discount**durations),
        offsets(np.tile(np.diff(seen.first), count + 1)),
        np.tile(seen.shown, count + 1).astype(np.int32),
        np.tile(seen.chances, count + 1),
        np.where(live, model.rewards[pairs], 0.0),
        np.where(live, model.pair_durations[pairs], 0.0),
        model.start,
        len(seen.observations),
    )


def _from_file(model: Model) -> Hidden:
    """The file's own states are fewer than the model's, which also record what decides the next observation."""
    source = model.source
    assert source is not None and source.sightings is not None
    moves, sights, size = source.transitions, source.sightings, len(source.start)
    return Hidden(
        moves.indptr.astype(np.int64),
        moves.indices.astype(np.int32),
        moves.data * (1.0 if model.discount is None else model.discount),
        offsets(np.append(np.diff(sights.indptr), np.ones(size, np.int64))),
        np.append(sights.indices, np.full(size, sights.shape[1])).astype(np.int32),
        np.append(sights.data, np.ones(size)),
        np.array(source.rewards),
        np.ones(source.rewards.shape),
        np.array(source.start),
        sights.shape[1] + 1,
    )


def discounted(model: Model) -> tuple[Hidden, float]:
    """The model with a slight discount in place of none, and what turns its values into rough rewards."""
    hidden = hidden_of(continuing(model))
    if model.objective == "average":
        horizon = _AVERAGE_HORIZON * float(hidden.times.mean())
        kept = np.exp(-np.maximum(hidden.times / horizon, 1e-2 / _AVERAGE_HORIZON))
        return hidden._replace(weights=hidden.weights * kept.ravel()[owners(hidden.first_move)]), 1 / horizon
    if hidden.lasting().max() > 1 - 1e-2 / _TOTAL_HORIZON:
        hidden = hidden._replace(weights=hidden.weights * (1 - 1 / _TOTAL_HORIZON))
    return hidden, 1.0


@kernel
def _inform(hidden: Hidden, worths: Floats, sums: Floats, touched: Array, out: Floats) -> None:
    """Q(s, a) ← r(s, a) + Σₒ maxₐ′ Σₛ′ T(s′|s, a) O(o|a, s′) Q(s′, a′)."""
    size, count = worths.shape
    for row in range(count * size):
        found = 0
        for move in range(hidden.first_move[row], hidden.first_move[row + 1]):
            arrival = row - row % size + hidden.targets[move]
            for sight in range(hidden.first_sight[arrival], hidden.first_sight[arrival + 1]):
                shown, weight = hidden.shown[sight], hidden.weights[move] * hidden.chances[sight]
                if sums[shown, count] == 0.0:
                    touched[found], sums[shown, count] = shown, 1.0
                    found += 1
                for action in range(count):
                    sums[shown, action] += weight * worths[hidden.targets[move], action]
        total = hidden.rewards[row // size, row % size]
        for index in range(found):
            best = -np.inf
            for action in range(count):
                best, sums[touched[index], action] = max(best, sums[touched[index], action]), 0.0
            total, sums[touched[index], count] = total + best, 0.0
        out[row % size, row // size] = total


def informed_bound(hidden: Hidden, averaged: bool, watcher: Callable[[], None]) -> tuple[float, Floats]:
    """The fast informed bound (Hauskrecht, 2000), and its action values (state, action).

    It holds however early the sweeps stop: with ρ the most that a sweep raises any Q, over that pair's duration or its
    chance of not going on, an average is at most ρ, and any other objective at most what Q + ρ promises at the start.
    """
    count, size = hidden.rewards.shape
    live = np.diff(hidden.first_sight)[:size] > 0
    charges = (hidden.times if averaged else 1 - hidden.lasting()).T[live]
    worths, swept = np.zeros((2, size, count))
    sums, touched = np.zeros((hidden.observations, count + 1)), np.zeros(hidden.observations, np.int32)
    work = len(hidden.targets) * np.diff(hidden.first_sight).mean() * count
    rows, sights = spans(hidden.first_sight, count * size + np.arange(size))
    bound, has_charges = np.inf, charges.min() > 1e-12
    for _ in range(int(min(max(_BOUND_WORK / work, 20), _BOUND_SWEEPS))):
        watcher()
        _inform(hidden, worths, sums, touched, swept)
        changes = (swept - worths)[live]
        rises = changes / np.maximum(charges, 1e-12)
        if has_charges:
            first = np.zeros((hidden.observations, count))
            np.add.at(
                first, hidden.shown[sights], (hidden.start[rows] * hidden.chances[sights])[:, None] * worths[rows]
            )
            bound = min(
                bound, rises.max() if averaged else first.max(axis=1).sum() + rises.max() * hidden.start[live].sum()
            )
        if np.ptp(rises) <= 1e-7 * np.abs(hidden.rewards).max():
            break
        worths[live] += 0.9 * changes * (charges.min() / charges if averaged and has_charges else 1.0)
    return float(bound), worths
