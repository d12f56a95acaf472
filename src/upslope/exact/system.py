"""The Bellman equations of any objective, in one form.

A pair's advantage is  r + Σ w (v′ − v) − leak · v − time · g,  and the equations ask that each state's best be 0.
Under a discount the weights w are discounted probabilities and the leak is what they lack of 1. For a long-run
average the time is the pair's duration. Working in differences v′ − v keeps a chance of 1e-9 to leave a state exact.
A state with no pairs has value 0.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.core.jit import kernel
from upslope.core.runs import offsets, owners
from upslope.core.threads import over_ranges
from upslope.model.table import Model


class System(NamedTuple):
    first_pair: Array
    first_outcome: Array
    targets: Array
    weights: Floats
    scale: float  # multiplies every weight, which spares a copy under a plain discount
    rewards: Floats
    leaks: Floats
    times: Floats

    @property
    def size(self) -> int:
        return len(self.first_pair) - 1

    @property
    def pair_states(self) -> Array:
        return owners(self.first_pair)

    @property
    def ended(self) -> Array:
        return self.first_pair[1:] == self.first_pair[:-1]

    def select(self, pairs: Array, states: Array, size: int, renumbered: Array | None = None) -> "System":
        """A system of `size` states with these pairs, which belong to `states` (rising), and renumbered targets."""
        first = offsets(self.first_outcome[pairs + 1] - self.first_outcome[pairs])
        targets, weights = np.empty(first[-1], np.int32), np.empty(first[-1])
        over_ranges(partial(_copy_outcomes, self, pairs, first, targets, weights), len(pairs), 2 * len(targets))
        return System(
            offsets(np.bincount(states, minlength=size)),
            first,
            targets if renumbered is None else renumbered.astype(np.int32)[targets],
            weights,
            self.scale,
            self.rewards[pairs],
            self.leaks[pairs],
            self.times[pairs],
        )

    def following(self, policy: Array) -> "System":
        """The chain of a policy, given as each state's pair or -1."""
        states = np.flatnonzero(policy >= 0)
        return self.select(policy[states], states, self.size)

    def with_pairs(self, sizes: Array, targets: Array, weights: Floats, rewards: Floats) -> "System":
        """The same with more pairs, which neither leak nor take time. They belong to no state until selected."""
        nothing = np.zeros(len(sizes))
        return self._replace(
            first_outcome=np.append(self.first_outcome, self.first_outcome[-1] + np.cumsum(sizes)),
            targets=np.append(self.targets, targets.astype(np.int32)),
            weights=np.append(self.weights, weights),
            rewards=np.append(self.rewards, rewards),
            leaks=np.append(self.leaks, nothing),
            times=np.append(self.times, nothing),
        )


@kernel
def _copy_outcomes(
    system: System, pairs: Array, places: Array, targets: Array, weights: Floats, first: int, last: int
) -> None:
    for index in range(first, last):
        source, place = np.uint64(system.first_outcome[pairs[index]]), np.uint64(places[index])
        for offset in range(np.uint64(places[index + 1] - places[index])):
            targets[place + offset], weights[place + offset] = (
                system.targets[source + offset],
                system.weights[source + offset],
            )


def system_of(model: Model) -> System:
    """Pairs keep the model's numbers, except as `restarting` says."""
    nothing, weights, scale = np.zeros(len(model.rewards)), model.probabilities, 1.0
    leaks = times = nothing
    if model.discount is None:
        times = model.pair_durations if model.objective == "average" else nothing
    elif model.durations is None:
        scale, leaks = model.discount, np.full(len(nothing), 1.0 - model.discount)
    else:
        kept = model.discount**model.durations
        weights, leaks = weights * kept, np.add.reduceat(weights * (1.0 - kept), model.first_outcome[:-1])
    return System(model.first_pair, model.first_outcome, model.successors, weights, scale, model.rewards, leaks, times)


def restarting(system: System, start: Floats) -> tuple[System, Array]:
    """Terminal states lead back to the start in no time. Also gives each pair's old number, or -1 for those steps.

    They pass through one added last state, so that the start distribution is stored once.
    """
    ended, origins, count = np.flatnonzero(system.ended), np.flatnonzero(start), len(system.rewards)
    extended = system.with_pairs(
        np.append(np.ones(len(ended), np.int64), len(origins)),
        np.append(np.full(len(ended), system.size), origins),
        np.append(np.ones(len(ended)), start[origins]),
        np.zeros(len(ended) + 1),
    )
    states = np.concatenate([system.pair_states, ended, [system.size]])
    pairs = np.argsort(states, kind="stable")
    return extended.select(pairs, states[pairs], system.size + 1), np.where(pairs < count, pairs, -1)
