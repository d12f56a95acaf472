"""The chain that a policy induces on a model."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.core.errors import InputError
from upslope.core.runs import offsets, owners, spans
from upslope.exact.graphs import reachable
from upslope.exact.system import System, system_of
from upslope.model.table import Model

# (count, actions) chances from (count, numbers) observations and (count, actions) masks.
Chooser = Callable[[Floats, Array], Floats]

_CHUNK = 1 << 20


def pair_chances(model: Model, choose: Chooser) -> Floats:
    """The chance of each pair in its state. A policy need only be defined in the states that it reaches."""
    chances = np.zeros(len(model.rewards))

    def fill(states: Array) -> None:
        size = max(1, _CHUNK // (64 + len(model.spaces.actions)))
        rows, sights = spans(model.seen.first, states[~model.terminal[states]])
        viewers = states[~model.terminal[states]][rows]
        for first in range(0, len(sights), size):
            seen, where = sights[first : first + size], viewers[first : first + size]
            masks = model.masks(where)
            weighted = choose(model.seen.observations[model.seen.shown[seen]], masks) * model.seen.chances[seen, None]
            np.add.at(chances, spans(model.first_pair, where)[1], weighted[masks])

    try:
        fill(np.arange(model.state_count))
    except InputError:
        chances[:], visited, frontier = 0.0, model.start > 0, np.flatnonzero(model.start)
        while len(frontier):
            fill(frontier)
            pairs = spans(model.first_pair, frontier)[1]
            following = np.unique(model.successors[spans(model.first_outcome, pairs[chances[pairs] > 0])[1]])
            frontier = following[~visited[following]]
            visited[frontier] = True
    return chances


class Chain(NamedTuple):
    """A system with one pair in each live state, over the states that the policy reaches from the start."""

    system: System
    states: Array  # the model's number for each
    start: Floats
    pairs: Array  # the model's pairs that are taken
    chances: Floats
    runs: Array  # where each live state's pairs begin among those

    @property
    def first_pairs(self) -> Array:
        return self.pairs[self.runs[:-1]]

    def mean(self, per_pair: Floats) -> Array:
        """The expectation in each live state of a figure of the model's pairs."""
        return np.bincount(owners(self.runs), per_pair[self.pairs] * self.chances, len(self.runs) - 1)


def chain_of(model: Model, chances: Floats) -> Chain:
    whole, pairs = system_of(model), np.flatnonzero(chances > 0)
    taken = whole.select(pairs, model.pair_states[pairs], whole.size)
    visited = reachable(taken, model.start > 0)
    states = np.flatnonzero(visited)
    if not visited.all():
        pairs, places = pairs[visited[model.pair_states[pairs]]], np.cumsum(visited) - 1
        taken = whole.select(pairs, places[model.pair_states[pairs]], len(states), places)
    chain = Chain(
        taken,
        states,
        model.start[states],
        pairs,
        chances[pairs],
        np.append(taken.first_pair[:-1][~taken.ended], len(pairs)),
    )
    mixed = System(
        offsets(~taken.ended),
        taken.first_outcome[chain.runs],
        taken.targets,
        taken.weights * np.repeat(chain.chances, np.diff(taken.first_outcome)),
        taken.scale,
        *map(chain.mean, (whole.rewards, whole.leaks, whole.times)),
    )
    return chain._replace(system=_merging_repeats(mixed) if len(pairs) > len(mixed.rewards) else mixed)


def _merging_repeats(system: System) -> System:
    from scipy.sparse import csr_array

    matrix = csr_array((system.weights, system.targets, system.first_outcome), (len(system.rewards), system.size))
    matrix.sum_duplicates()
    return system._replace(
        first_outcome=matrix.indptr.astype(np.int64), targets=matrix.indices.astype(np.int32), weights=matrix.data
    )
