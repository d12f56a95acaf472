"""The long run of the chain that a policy induces: classes, periods, stationary distribution, visits and values."""

import dataclasses
from functools import cached_property
from typing import Any

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.core.errors import NoAnswerError, ProblemError, TooLargeError, require
from upslope.core.runs import offsets, owners
from upslope.exact import linear
from upslope.exact.absorbing import Absorbing, width_of, with_decay
from upslope.exact.graphs import end_components
from upslope.exact.induced import chain_of
from upslope.exact.system import System
from upslope.model.table import Model

_MOST_RESTARTS = 50_000_000


def continuing(model: Model) -> Model:
    """Episodes that are judged by their average run on: a step that ends one leads straight to the next start.

    States and pairs keep their numbers. Any other model is returned as it is.
    """
    if not (model.episodic and model.objective == "average"):
        return model
    from scipy import sparse

    start, shape = model.start * ~model.terminal, (len(model.rewards), model.state_count)
    require(start.any(), f"every episode of {model.name} ends at its start, so it has no average")
    start /= start.sum()
    steps = sparse.csr_array((model.probabilities, model.successors, model.first_outcome), shape)
    ending = steps @ model.terminal.astype(float)
    if (count := np.count_nonzero(ending) * np.count_nonzero(start)) > _MOST_RESTARTS:
        raise TooLargeError(f"joining the episodes of {model.name} takes {count:,} transitions: analyse one episode")
    restarts = sparse.csr_array(ending[:, None]) @ sparse.csr_array(start[None])
    steps = (steps @ sparse.diags_array(1.0 - model.terminal) + restarts).tocsr()
    return dataclasses.replace(
        model,
        episodic=False,
        start=start,
        first_outcome=steps.indptr.astype(np.int64),
        successors=steps.indices.astype(np.int32),
        probabilities=steps.data,
        durations=None if model.durations is None else model.pair_durations[owners(steps.indptr)],
    )


def _stopped_at(chain: System, stops: Array) -> System:
    return chain.following(np.where(stops | chain.ended, -1, chain.first_pair[:-1]))


class Markov:
    """A policy's chain on a `continuing` model. Arrays cover the states reached from the start, `chain.states`."""

    def __init__(self, model: Model, chances: Floats) -> None:
        self.model, self.chances, self.chain = model, chances, chain_of(model, chances)
        self.size, self.averaged = self.chain.system.size, model.objective == "average"
        self.rewards = self._mean(model.rewards, 0.0)
        self.durations = self._mean(model.pair_durations, 1.0)
        self._decayed: dict[float, Absorbing] = {}

    def _mean(self, per_pair: Floats, at_end: float) -> Floats:
        means = np.full(self.size, at_end)
        means[~self.chain.system.ended] = self.chain.mean(per_pair)
        return means

    def on_model(self, figures: Array, elsewhere: Any = 0.0) -> Array:
        """The same by the model's numbers."""
        placed = np.full(self.model.state_count, elsewhere, figures.dtype)
        placed[self.chain.states] = figures
        return placed

    @cached_property
    def steps(self) -> System:
        """The chain without any discount."""
        if self.model.discount is None:
            return self.chain.system
        return chain_of(self.model.with_objective(average=True), self.chances).system

    @cached_property
    def width(self) -> int:
        return width_of(self.chain.system)

    @cached_property
    def matrix(self) -> Any:
        """P, in which a terminal state absorbs."""
        from scipy import sparse

        steps = self.steps
        moves = sparse.csr_array(
            (steps.weights, steps.targets, steps.first_outcome[steps.first_pair]), (self.size,) * 2
        )
        matrix = (moves + sparse.diags_array(steps.ended.astype(float))).tocsr()
        matrix.sum_duplicates()
        return matrix

    @cached_property
    def classes(self) -> Array:
        """Each state's recurrent class, numbered from 0, or -1 if it is transient."""
        classes, ended = end_components(self.steps)[0], self.steps.ended
        classes[ended] = classes.max() + 1 + np.arange(ended.sum())
        return classes

    def _by_class(self, figures: Floats) -> Array:
        return np.bincount(self.classes + 1, figures)[1:]

    def _spread(self, by_class: Floats) -> Floats:
        return np.append(by_class, 0.0)[self.classes]

    @cached_property
    def anchors(self) -> Array:
        """A much visited state of each class. Equations pinned at a rare state would lose all their digits."""
        steps, sizes = self.steps, np.bincount(self.classes + 1)
        busy = np.zeros(self.size)
        if sizes[1:].max() > 1:
            leaving = linear.matrix_of(steps).diagonal()[~steps.ended]
            leaky = steps._replace(leaks=1e-6 * np.where(leaving > 0, leaving, 1.0))
            busy = Absorbing(leaky, self.width, accuracy=1e-4).visits(np.ones(self.size))
        return np.lexsort((-busy, self.classes))[offsets(sizes)[1:-1]]

    @cached_property
    def anchored(self) -> Absorbing:
        """The chain stopped at the anchors, which every run reaches."""
        return Absorbing(_stopped_at(self.steps, self._at_anchors(1.0) > 0), self.width)

    def _at_anchors(self, by_class: Any) -> Floats:
        figures = np.zeros(self.size)
        figures[self.anchors] = by_class
        return figures

    @cached_property
    def periods(self) -> Array:
        """For each class, the greatest common divisor of depth(x) + 1 − depth(y) over its moves (Denardo, 1977)."""
        from scipy.sparse.csgraph import dijkstra

        periods = np.zeros(len(self.anchors), np.int64)
        periods[self.classes[(self.matrix.diagonal() > 0) & (self.classes >= 0)]] = 1
        if not periods.all():
            depths = dijkstra(self.matrix, indices=self.anchors, unweighted=True, min_only=True)
            origins, targets = self.matrix.nonzero()
            origins, targets = (ends[self.classes[origins] >= 0] for ends in (origins, targets))
            np.gcd.at(periods, self.classes[origins], (depths[origins] + 1 - depths[targets]).astype(np.int64))
        return periods

    @cached_property
    def _within(self) -> Floats:
        """Each class's own stationary distribution: the visits between two returns to its anchor, normalised."""
        visits = np.maximum(self.anchored.visits(self._at_anchors(1.0) @ self.matrix), 0.0)
        return visits * self._spread(1.0 / self._by_class(visits))

    @cached_property
    def approach(self) -> Floats:
        """The visits from the start until an anchor is reached; for an anchor, the chance that it is the one."""
        return np.maximum(self.anchored.visits(self.chain.start), 0.0)

    @cached_property
    def stationary(self) -> Floats:
        """The share of steps spent in each state, in the long run from the start."""
        return self._within if len(self.anchors) == 1 else self._within * self._spread(self.approach[self.anchors])

    @cached_property
    def _step_times(self) -> Floats:
        times = self._by_class(self._within * self.durations)
        for state in self.chain.states[self.anchors[times == 0]][:1]:
            place = self.model.describe(state)
            raise ProblemError(f"{self.model.name} has a cycle that takes no time\n  in state {place}")
        return times

    @cached_property
    def gains(self) -> Floats:
        """The long-run reward per unit of duration from each state: π′r / π′τ in a class, and g = Pg outside."""
        rates = self._by_class(self._within * self.rewards) / self._step_times
        return np.full(self.size, rates[0]) if len(rates) == 1 else self.anchored.values(self._at_anchors(rates))

    @cached_property
    def excess(self) -> Floats:
        """The expected reward of a step; for an average, less the gain over its duration."""
        return self.rewards - self.gains * self.durations if self.averaged else self.rewards

    @cached_property
    def endless(self) -> Array:
        """Under a total, the states that an episode never leaves."""
        if self.model.objective != "total":
            return np.zeros(self.size, bool)
        return (self.classes >= 0) & ~self.steps.ended

    def refuse_endless(self, states: Array) -> None:
        for state in self.chain.states[states][:1]:
            raise NoAnswerError(
                f"under this policy an episode of {self.model.name} can go on forever, so set a discount\n"
                f"  in state {self.model.describe(state)}"
            )

    @cached_property
    def _episode(self) -> Absorbing:
        """Idling forever at no reward counts as a way to stop."""
        self.refuse_endless(self.endless & (self._mean(np.abs(self.model.rewards), 0.0) > 0))
        return Absorbing(_stopped_at(self.chain.system, self.endless), self.width)

    @cached_property
    def visits(self) -> Floats:
        """Expected visits: discounted, in an episode, or per unit of duration in the long run."""
        if self.averaged:
            return self.stationary * self._spread(1.0 / self._step_times)
        return np.maximum(self._episode.visits(self.chain.start), 0.0)

    @cached_property
    def values(self) -> Floats:
        """v = r + Wv; for an average, h = r − gτ + Ph with h = 0 at the anchors."""
        if self.averaged:
            return self.anchored.values(self.excess - self._at_anchors(self.excess[self.anchors]))
        return self._episode.values(self.rewards)

    @property
    def reward(self) -> float:
        return float(self.chain.start @ (self.gains if self.averaged else self.values))

    def decayed(self, beta: float) -> Absorbing:
        """Solves with I − βW, where W includes the objective's own discount."""
        if beta not in self._decayed:
            self._decayed[beta] = Absorbing(with_decay(self.chain.system, beta), self.width)
        return self._decayed[beta]
