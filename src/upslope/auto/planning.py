"""A plan for the states that recur, which each round extends and solves again."""

import math

import numpy as np

from upslope.auto.census import Census
from upslope.auto.solving import solved_exactly, solved_roughly
from upslope.auto.survey import Survey
from upslope.auto.watching import Watched
from upslope.core.arrays import Floats
from upslope.core.simd import PACK
from upslope.core.streams import seed_sequence
from upslope.policy.base import Policy
from upslope.training.session import Session

_LONGEST_ROUND = 32  # in units
_LEAST_HORIZON = 3e4


class Plan:
    """Its arrays go by the survey's numbers."""

    def __init__(self, session: Session, unit: int, listing: bool) -> None:
        generator = np.random.default_rng(seed_sequence(session.seed, "survey"))
        self.survey = Survey(session.world, session.meter, generator, unit, listing)
        self._meter, self._unit, self.rounds = session.meter, unit, 0
        self._choices = np.full(self.survey.room, -1, np.int32)
        self._shares, self._values = np.zeros((2, self.survey.room))
        self.is_whole = False  # whether every state within reach is open
        self.is_optimal = False  # whether the choices are proven best on the problem's whole, exact model

    def extend(self, census: Census, guide: Policy) -> None:
        survey, meter = self.survey, self._meter
        visited = survey.numbers_of(np.concatenate([census.starts, census.states]))
        self._shares = (self._shares + np.bincount(visited, minlength=survey.room) / len(visited)) / 2
        affordable = min(max(survey.pair_count, self._unit // 2), meter.steps_left / (2 * PACK))
        most_pairs = int(min(survey.pair_count + affordable, 2 * self._unit))
        if not survey.listing:  # Some room is kept for the rarer outcomes that more draws will meet.
            survey.widen(self._shares, (3 * most_pairs + survey.pair_count) // 4, guide)
            steps = min(self._unit * min(4 << self.rounds, _LONGEST_ROUND), 0.8 * meter.steps_left)
            if survey.pair_count:
                survey.deepen(self._weights(), steps)
        self.is_whole = survey.widen(self._shares, most_pairs, guide)

    def _weights(self) -> Floats:
        """The loss from n draws falls as 1/n, so a state deserves the root of its share; and no state is forgotten."""
        roots = np.sqrt(self.survey.spread(self._shares))
        return roots + 0.3 * roots.sum() / np.count_nonzero(self.survey.draws)

    def solve(self, starts: Floats, mixing_time: float) -> float:
        """Returns what the choices before lose by the new model, as a share of their reward."""

        def watcher(*progress: object) -> None:
            self._meter.charge(0)

        survey, self.rounds = self.survey, self.rounds + 1
        if self.is_optimal and survey.closed:
            return 0.0
        model, numbers = survey.model(np.bincount(survey.numbers_of(starts), minlength=survey.room), mixing_time)
        best = solved_exactly(model, watcher) if survey.listing and survey.closed else None
        self.is_optimal = best is not None
        if best is not None:
            self._choices[numbers] = best
            return 0.0
        shares, horizon = self._shares[numbers], max(_LEAST_HORIZON, 300 * mixing_time)
        visits = shares[model.pair_states] * (model.pair_actions == self._choices[numbers][model.pair_states])
        found = solved_roughly(model, horizon, shares, self._values[numbers], watcher)
        self._choices[numbers], self._values[numbers] = found.choices, found.values
        survey.prefer(self._choices)
        return -float(visits @ found.advantages) / (abs(visits @ model.rewards) + 1e-300) if visits.any() else math.inf

    def choices(self, inner: bool = False) -> Watched:
        """For each observation, the choice in its busiest state; with `inner`, only well within the edge."""
        survey, listed = self.survey, np.flatnonzero(self._choices >= 0)
        listed = listed[np.argsort(-self._shares[listed], kind="stable")]
        listed = listed[survey.is_inner(listed)] if inner else listed
        if survey.world.observed:
            distinct = np.sort(np.unique(survey.observations[listed], axis=0, return_index=True)[1])
            self.is_optimal &= len(distinct) == len(listed)
            listed = listed[distinct]
        states = survey.states[listed]
        return Watched(survey.observations[listed], states, survey.world.looked_at(states)[1], self._choices[listed])
