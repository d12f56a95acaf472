"""The model: one sparse table of state-action pairs."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.core.layout import Layout
from upslope.core.runs import offsets, owners, spans
from upslope.model.arrays import table_from_arrays
from upslope.model.pomdp import Pomdp
from upslope.problem.objective import Judged
from upslope.problem.spaces import Spaces


class Sights(NamedTuple):
    """What each state may show. State s has the entries from first[s] up to first[s + 1]; a terminal one has none."""

    first: Array
    shown: Array  # a row of `observations`
    chances: Floats
    observations: Floats


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Model(Judged):
    """State s has the pairs from first_pair[s] up to first_pair[s + 1], by rising action; a terminal state has none.
    Pair p has the outcomes from first_outcome[p] up to first_outcome[p + 1], all of positive probability.
    """

    name: str
    spaces: Spaces
    state: Layout
    states: Floats  # (state, number)
    start: Floats
    first_pair: Array  # int64
    pair_actions: Array  # int32
    rewards: Floats  # expected, for each pair
    first_outcome: Array  # int64
    successors: Array  # int32
    probabilities: Floats
    durations: Floats | None = None  # for each outcome; None when every step takes 1
    measures: dict[str, Floats]  # expected, for each pair
    sights: Sights | None = None  # None when the observation is the state
    state_labels: tuple[str, ...] = ()  # names for the values of a state that is one integer
    costs: bool = False  # whether the rewards are the negatives of costs, and are shown as those
    unread: tuple[str, ...] = ()  # the headings of a table's extra columns
    source: Pomdp | None = None  # the file that was read; several states here may be copies of one state there

    @staticmethod
    def from_arrays(
        P: Any,
        R: Any,
        allowed: Any = None,
        start: Any = None,
        *,
        durations: Any = None,
        terminal: Any = None,
        actions: Any = None,
        discount: float | None = None,
    ) -> "Model":
        """P is (A, S, S), or A sparse (S, S) matrices. R, `allowed` and `durations` are (S, A).

        `start` is a state or a distribution, by default state 0. `terminal` is a list of states or a mask, and makes
        the model episodic. `actions` names them. Rows that miss 1 only by rounding are renormalised.
        """
        return Model(**table_from_arrays(P, R, allowed, start, durations, terminal, actions)).with_objective(discount)

    @property
    def state_count(self) -> int:
        return len(self.first_pair) - 1

    @cached_property
    def terminal(self) -> Array:
        return self.first_pair[1:] == self.first_pair[:-1]

    @cached_property
    def pair_states(self) -> Array:
        return owners(self.first_pair)

    @cached_property
    def pair_durations(self) -> Floats:
        """Expected."""
        if self.durations is None:
            return np.ones(len(self.rewards))
        return np.add.reduceat(self.probabilities * self.durations, self.first_outcome[:-1])

    @cached_property
    def partly_observed(self) -> bool:
        """Whether some observation can come from two states."""
        return self.sights is not None and bool((np.bincount(self.sights.shown) > 1).any())

    @cached_property
    def seen(self) -> Sights:
        if self.sights is not None:
            return self.sights
        live = np.flatnonzero(~self.terminal).astype(np.int32)
        return Sights(offsets(~self.terminal), live, np.ones(len(live)), self.states)

    def masks(self, states: Array) -> Array:
        """(len(states), actions) booleans."""
        rows, pairs = spans(self.first_pair, states)
        masks = np.zeros((len(states), len(self.spaces.actions)), bool)
        masks[rows, self.pair_actions[pairs]] = True
        return masks

    @cached_property
    def origins(self) -> Array:
        """The number that each state has for the user, which copies of one state share."""
        return np.arange(self.state_count) if self.source is None else self.states[:, 0].astype(np.int64)

    def describe(self, state: int) -> str:
        if self.state_labels:
            return self.state_labels[int(self.states[state, 0])]
        return repr(self.state.build(self.states[state]))

    def with_objective(self, discount: float | None = None, average: bool = False) -> "Model":
        model = super().with_objective(discount, average)
        if discount != 1 or self.episodic:
            return model
        # Plain arrays end an episode with a state that absorbs and pays nothing.
        busy = (self.rewards != 0) | (np.diff(self.first_outcome) > 1)
        busy |= self.origins[self.successors[self.first_outcome[:-1]]] != self.origins[self.pair_states]
        ends = ~np.logical_or.reduceat(busy, self.first_pair[:-1])
        return dataclasses.replace(model.keeping(~ends[self.pair_states]), episodic=True) if ends.any() else model

    def keeping(self, kept: Array) -> "Model":
        """The model with only the pairs in a mask."""
        pairs = np.flatnonzero(kept)
        outcomes = spans(self.first_outcome, pairs)[1]
        first_pair, sights = offsets(kept)[self.first_pair], self.sights
        if sights is not None:  # A state that is left without pairs is terminal, and shows nothing.
            live = (np.diff(first_pair) > 0)[owners(sights.first)]
            sights = Sights(offsets(live)[sights.first], sights.shown[live], sights.chances[live], sights.observations)
        return dataclasses.replace(
            self,
            first_pair=first_pair,
            sights=sights,
            pair_actions=self.pair_actions[pairs],
            rewards=self.rewards[pairs],
            first_outcome=offsets(np.diff(self.first_outcome)[pairs]),
            successors=self.successors[outcomes],
            probabilities=self.probabilities[outcomes],
            durations=None if self.durations is None else self.durations[outcomes],
            measures={name: figures[pairs] for name, figures in self.measures.items()},
        )

    def __repr__(self) -> str:
        sizes = f"{self.state_count:,} states, {len(self.rewards):,} pairs, {len(self.successors):,} transitions"
        return f"<Model of {self.name}: {sizes}>"
