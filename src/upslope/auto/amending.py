"""Amends a network's choices in the states that recur, by solving a model estimated there.

A small network blurs a jagged policy, guesses where it has seldom been, and never meets a reward that random play
misses. Stepping every action from every state within reach has none of these faults, while the states are few enough.
"""

import math

import numpy as np

from upslope.auto.climbing import Climb
from upslope.auto.planning import planned
from upslope.auto.survey import Survey, TooManyPaths
from upslope.auto.watching import Watched, imitate
from upslope.core.arrays import Array, Floats
from upslope.core.errors import ProblemError, notice
from upslope.core.index import new_listing, places_in
from upslope.core.simd import PACK
from upslope.core.streams import seed_sequence
from upslope.gradient.natural import Climber
from upslope.policy.network import NetworkPolicy
from upslope.simulation.actors.registry import actor_for
from upslope.simulation.group import Group
from upslope.simulation.lanes import Lanes
from upslope.training.session import Iterate, Session

_CENSUS_LANES, _STRANGERS = 64, 0.15  # the most visits that may go to states which the other half of the lanes missed
_LONGEST_ROUND = 32  # in units
_LEAST_HORIZON = 3e4
_SETTLED = 2e-4  # of the reward, or of the improvement if that is less


class Amender:
    def __init__(self, session: Session) -> None:
        self.session, self.world = session, session.world
        self.unit = 1 << (19 if session.world.compiled else 13)
        self.due = 1.0 * self.unit  # the network's age at the next round
        self.leads = self.settled = False
        self._survey: Survey | None = None
        self._amended: NetworkPolicy | None = None
        self._pupil: NetworkPolicy | None = None
        self._rounds = self._quiet = self._defeats = 0
        self._choices = np.zeros(0, np.int32)  # by the survey's numbers; -1 where there is none

    @property
    def has_begun(self) -> bool:
        """If so, the observation tells the states apart, and memory has nothing to add."""
        return self._survey is not None

    def amend(self, climb: Climb) -> Iterate | None:
        """One round: see where the policy goes, sample there, solve, and race the result against the network."""
        meter, network, age = self.session.meter, climb.policy, climb.ascent.age
        self.due = 4 * age
        if meter.steps_left < 2 * self.unit:
            return None
        began, (starts, states, seen) = meter.steps, self._census(self._amended or network)
        if self._survey is None:
            if not _recurs(states, seen if self.world.observed else None):
                self.due = self.due if np.ptp(states % 1, axis=0).max() == 0 else math.inf
                return None
            self._begin(listing=self.world.finite and self.world.repeatable)
        try:
            try:
                whole = self._extend(network, starts, states)
            except TooManyPaths:
                self._begin(listing=False)
                whole = self._extend(network, starts, states)
        except ProblemError as error:
            notice(f"left the network unamended, since a state that it never visits fails:\n{error}")
            self.leads, self.due, self.session.sure = False, math.inf, None
            return None
        assert self._survey is not None
        if not self._survey.pair_count:
            return None
        self._rounds += 1
        loss, iterate = self._solve(self._survey, starts, climb.ascent.mixing_time), self._race(network)
        improved = min(1.0, abs(1 - climb.first.reward / iterate.reward)) if iterate and iterate.reward else 1.0
        self._quiet = self._quiet + 1 if loss <= _SETTLED * max(improved, 0.01) else 0
        is_solved = self._survey.listing and self._survey.closed
        self.settled = is_solved or (whole and self.leads and self._quiet >= 2 - self._survey.listing)
        is_sure = is_solved or (self.leads and self._survey.closed and loss < 10 * _SETTLED)
        self.session.sure = self._amended if is_sure else None
        self.due = math.inf if self._defeats >= 3 else age + (meter.steps - began) / (12 if self.leads else 3)
        return iterate

    def _begin(self, listing: bool) -> None:
        generator = np.random.default_rng(seed_sequence(self.session.seed, "survey"))
        self._survey = survey = Survey(self.world, self.session.meter, generator, self.unit, listing)
        self._choices = np.full(survey.room, -1, np.int32)
        self._shares, self._values = np.zeros((2, survey.room))
        self.session.settings["outcomes"] = "listed" if listing else "sampled"

    def _census(self, policy: NetworkPolicy) -> tuple[Floats, Floats, Floats]:
        """Start states, and the states and observations of a short run, lane after lane."""
        session, rows = self.session, self.unit // (4 * _CENSUS_LANES)
        actor, use = actor_for(self.world, policy), f"census {self._rounds}"
        lanes = Lanes(self.world, actor, _CENSUS_LANES, session.seed, use, session.threads, session.meter, rows=64)
        starts, states, seen = (np.concatenate(part) for part in zip(*lanes.run(_visits, rows), strict=True))
        return starts, states.reshape(-1, states.shape[2]), seen.reshape(-1, seen.shape[2])

    def _extend(self, network: NetworkPolicy, starts: Floats, states: Floats) -> bool:
        survey = self._survey
        assert survey is not None
        meter, visited = self.session.meter, survey.numbers_of(np.concatenate([starts, states]))
        self._shares = (self._shares + np.bincount(visited, minlength=survey.room) / len(visited)) / 2
        affordable = min(max(survey.pair_count, self.unit // 2), meter.steps_left / (2 * PACK))
        most_pairs = int(min(survey.pair_count + affordable, 2 * self.unit))
        if survey.listing:
            return survey.widen(self._shares, most_pairs, network)
        survey.widen(self._shares, (3 * most_pairs + survey.pair_count) // 4, network)
        steps = min(self.unit * min(4 << self._rounds, _LONGEST_ROUND), 0.8 * meter.steps_left)
        if survey.pair_count:
            survey.deepen(self._weights(survey), steps)
        most_pairs = int(min(most_pairs, survey.pair_count + meter.steps_left / PACK))
        return survey.widen(self._shares, most_pairs, network)  # More draws have met rarer outcomes.

    def _weights(self, survey: Survey) -> Floats:
        """The loss from n draws falls as 1/n, so a state deserves the root of its share; and no state is forgotten."""
        roots = np.sqrt(survey.spread(self._shares))
        return roots + 0.3 * roots.sum() / np.count_nonzero(survey.draws)

    def _solve(self, survey: Survey, starts: Floats, mixing_time: float) -> float:
        """Returns what the choices before lose by the new model, as a share of their reward."""

        def watcher(*progress: object) -> None:
            self.session.meter.charge(0)

        model, numbers = survey.model(np.bincount(survey.numbers_of(starts), minlength=survey.room), mixing_time)
        shares, horizon = self._shares[numbers], max(_LEAST_HORIZON, 300 * mixing_time)
        plan = planned(model, horizon, shares, self._values[numbers], watcher)
        visits = shares[model.pair_states] * (model.pair_actions == self._choices[numbers][model.pair_states])
        self._choices[numbers], self._values[numbers] = plan.choices, plan.values
        survey.prefer(self._choices)
        return float(-(visits @ plan.advantages) / (abs(visits @ model.rewards) + 1e-300)) if visits.any() else math.inf

    def _taught(self, network: NetworkPolicy, listed: Array, masks: Array) -> NetworkPolicy:
        """A network that imitates the plan far from the usual states too, and so is a better guide beyond the edge."""
        assert self._survey is not None
        inner = self._survey.is_inner(listed)
        seen, choices = self._survey.observations[listed[inner]], self._choices[listed[inner]]
        pupil = Climber(network.widths, network.parameters, network.centre, network.scale)
        pupil.parameters[-network.widths[-1] * (network.widths[-2] + 1) :] = 0.0
        imitate(
            pupil,
            Watched(seen, seen, masks[inner], choices),
            np.random.default_rng(seed_sequence(self.session.seed, "pupil")),
        )
        return network.with_parameters(pupil.parameters)

    def _race(self, network: NetworkPolicy) -> Iterate | None:
        assert self._survey is not None
        listed = np.flatnonzero(self._choices >= 0)
        listed = listed[np.argsort(-self._shares[listed], kind="stable")]
        masks = self.world.looked_at(self._survey.states[listed])[1]
        if self._rounds == 2 and not self._survey.closed:
            self._pupil = self._taught(network, listed, masks)
        amended = (self._pupil or network).amended(self._survey.observations[listed], masks, self._choices[listed])
        self._amended, self.session.finalists["amended"] = amended, amended
        self.session.finalists["network"] = network.greedy()
        ours, theirs = self.session.raced([amended, network.greedy()], self.unit // 2)
        self.leads = not theirs.beats_first or (self._survey.listing and self._survey.closed)  # Races can mislead.
        self._defeats = 0 if self.leads else self._defeats + 1
        self.session.settings.update(states_sampled=len(listed), amendments=len(amended.choices))
        return ours.iterate if self.leads else None


def _visits(group: Group, rows: int) -> tuple[Floats, Floats, Floats]:
    block, pieces = group.block, []
    starts = block.states[0, :, : block.lanes].T.copy()
    for first in range(0, rows, len(block.actions)):
        group.roll(count := min(rows - first, len(block.actions)))
        pieces.append([array[1 : count + 1, :, : block.lanes].copy() for array in (block.states, block.observations)])
    states, seen = (np.concatenate(part).transpose(2, 0, 1) for part in zip(*pieces, strict=True))
    return starts, states, seen


def _recurs(states: Floats, seen: Floats | None) -> bool:
    """Whether one half of the lanes visits the other half's states, and each state has an observation of its own."""

    def numbered(rows: Floats) -> Array:
        return places_in(new_listing(rows.shape[1], len(rows)), np.zeros(1, np.int64), rows)

    first, second = np.split(numbers := numbered(states), 2)
    return np.mean(second > first.max()) < _STRANGERS and (seen is None or np.array_equal(numbered(seen), numbers))
