"""The structure of a system's graph: end components, and who can reach whom."""

from typing import Any

import numpy as np

from upslope.core.arrays import Array
from upslope.core.jit import kernel
from upslope.core.runs import offsets
from upslope.exact.system import System


@kernel
def _label_strong_components(system: System, usable: Array, labels: Array, work: Array, only_first: bool) -> int:
    """Tarjan (1972) without recursion, over the usable pairs. SciPy's version cannot take repeated entries."""
    order, lowest, pending, path, at_pair, at_outcome = work[0], work[1], work[2], work[3], work[4], work[5]
    visits = waiting = 0
    for root in range(len(labels)):
        depth, path[0] = 0 if order[root] == 0 else -1, root
        while depth >= 0:
            state = path[depth]
            if order[state] == 0:
                visits += 1
                order[state] = lowest[state] = visits
                pending[waiting], waiting = state, waiting + 1
                at_pair[state], at_outcome[state] = (
                    system.first_pair[state],
                    system.first_outcome[system.first_pair[state]],
                )
            pair, outcome, fresh = at_pair[state], at_outcome[state], -1
            while fresh < 0 and pair < system.first_pair[state + 1]:
                if not usable[pair] or outcome == system.first_outcome[pair + 1]:
                    pair, outcome = pair + 1, system.first_outcome[pair + 1]
                elif order[system.targets[outcome]] == 0:
                    fresh = system.targets[outcome]  # The outcome is met again on the way back.
                else:
                    if labels[system.targets[outcome]] < 0:
                        lowest[state] = min(lowest[state], lowest[system.targets[outcome]])
                    outcome += 1
            at_pair[state], at_outcome[state] = pair, outcome
            depth += 1 if fresh >= 0 else -1
            if fresh >= 0:
                path[depth] = fresh
            while fresh < 0 and lowest[state] == order[state] and labels[state] < 0:
                waiting -= 1
                labels[pending[waiting]] = state
                if only_first:
                    return state
    return -1


def strong_components(system: System, usable: Array) -> Array:
    labels = np.full(system.size, -1)
    _label_strong_components(system, usable, labels, np.zeros((6, system.size), np.int64), False)
    return labels


def a_recurrent_state(chain: System) -> int:
    """Nothing leads out of the first strong component that a search completes."""
    every, work = np.ones(len(chain.rewards), bool), np.zeros((6, chain.size), np.int64)
    return _label_strong_components(chain, every, np.full(chain.size, -1), work, True)


@kernel
def _sort_by_target(system: System, places: Array, pairs: Array, weights: Array) -> None:
    for pair in range(len(system.rewards)):
        for outcome in range(system.first_outcome[pair], system.first_outcome[pair + 1]):
            place = places[system.targets[outcome]]
            pairs[place], weights[place] = pair, system.weights[outcome]
            places[system.targets[outcome]] += 1


class Predecessors:
    """The pairs that can lead to each state."""

    def __init__(self, system: System) -> None:
        first = offsets(np.bincount(system.targets, minlength=system.size))
        pairs, weights = np.empty(first[-1], np.int32), np.empty(first[-1], np.float32)
        _sort_by_target(system, first.copy(), pairs, weights)
        self._size, self._arrays = system.size, (first, pairs, weights, system.pair_states)

    def attract(self, goals: Array, usable: Array) -> tuple[Array, Array]:
        """The states that can reach the goals by usable pairs, and for each a pair likely to bring it nearer, or -1."""
        depths, policy = np.where(goals, 0, self._size), np.full(self._size, -1)
        _attract(self._arrays, usable, depths, policy, np.zeros(len(usable)), _queue_of(goals), int(goals.sum()))
        return depths < self._size, policy

    def drop_doomed(self, usable: Array, safe: Array) -> None:
        """Clear each usable pair that can lead to an unsafe state with none, until no more are."""
        left = np.bincount(self._arrays[3][usable], minlength=self._size) + safe
        _drop_doomed(self._arrays, usable, left, _queue_of(left == 0), int((left == 0).sum()))


def _queue_of(mask: Array) -> Array:
    return np.argsort(~mask, kind="stable")


@kernel
def _attract(arrays: Any, usable: Array, depths: Array, policy: Array, pull: Array, queue: Array, end: int) -> None:
    first, pairs, weights, owners = arrays
    head = 0
    while head < end:
        target, head = queue[head], head + 1
        for entry in range(first[target], first[target + 1]):
            pair, state = pairs[entry], owners[pairs[entry]]
            if usable[pair] and depths[state] > depths[target]:
                pull[pair] += weights[entry]
                if policy[state] < 0:
                    depths[state], queue[end], end = depths[target] + 1, state, end + 1
                if policy[state] < 0 or pull[pair] > pull[policy[state]]:
                    policy[state] = pair


@kernel
def _drop_doomed(arrays: Any, usable: Array, left: Array, queue: Array, end: int) -> None:
    first, pairs, _, owners = arrays
    head = 0
    while head < end:
        target, head = queue[head], head + 1
        for entry in range(first[target], first[target + 1]):
            pair, state = pairs[entry], owners[pairs[entry]]
            if usable[pair]:
                usable[pair] = False
                left[state] -= 1
                if left[state] == 0:
                    queue[end], end = state, end + 1


@kernel
def _drop_leaving(system: System, labels: Array, usable: Array) -> int:
    dropped = 0
    for state in range(len(labels)):
        for pair in range(system.first_pair[state], system.first_pair[state + 1]):
            for outcome in range(system.first_outcome[pair], system.first_outcome[pair + 1]):
                if usable[pair] and labels[system.targets[outcome]] != labels[state]:
                    usable[pair] = False
                    dropped += 1
    return dropped


def end_components(system: System, usable: Array | None = None) -> tuple[Array, Array]:
    """The maximal sets of states in which usable pairs can keep a run forever, visiting all (de Alfaro, 1997).

    Returns each state's component, numbered from 0, or -1; and a mask of the pairs that stay within theirs.
    For a chain these are the recurrent classes.
    """
    inner = np.ones(len(system.rewards), bool) if usable is None else usable.copy()
    states, predecessors = system.pair_states, None
    while True:
        labels = strong_components(system, inner)
        if not _drop_leaving(system, labels, inner):
            break
        predecessors = predecessors or Predecessors(system)
        predecessors.drop_doomed(inner, np.zeros(system.size, bool))
    members = np.bincount(states[inner], minlength=system.size) > 0
    components = np.full(system.size, -1)
    components[members] = np.unique(labels[members], return_inverse=True)[1]
    return components, inner


def surely_ending(system: System) -> tuple[Array, Array]:
    """The pairs that keep a state able to end with probability 1, and a policy of them that does."""
    predecessors, ended = Predecessors(system), system.ended
    usable, states = np.ones(len(system.rewards), bool), system.pair_states
    while True:
        able, policy = predecessors.attract(ended, usable)
        if able[states[usable]].all():
            return usable, policy
        usable &= able[states]
        predecessors.drop_doomed(usable, ended)


def reachable(system: System, origins: Array) -> Array:
    """A mask of the states that some run from the origins (a mask) can visit."""
    seen = origins.copy()
    _spread(system, seen, _queue_of(origins), int(origins.sum()))
    return seen


@kernel
def _spread(system: System, seen: Array, queue: Array, end: int) -> None:
    head = 0
    while head < end:
        state, head = queue[head], head + 1
        for outcome in range(
            system.first_outcome[system.first_pair[state]], system.first_outcome[system.first_pair[state + 1]]
        ):
            if not seen[system.targets[outcome]]:
                seen[system.targets[outcome]] = True
                queue[end], end = system.targets[outcome], end + 1
