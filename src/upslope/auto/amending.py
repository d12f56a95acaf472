"""Amends a network's choices in the states that recur, by solving a model built there.

A small network blurs a jagged policy, guesses where it has seldom been, and never meets a reward that random play
misses. Stepping every action from every state within reach has none of these faults, while the states are few enough.
"""

import math

import numpy as np

from upslope.auto.census import Census, census_of
from upslope.auto.climbing import Climb
from upslope.auto.pace import pace_of
from upslope.auto.planning import Plan
from upslope.auto.survey import TooManyPaths
from upslope.auto.watching import imitate
from upslope.core.errors import ProblemError, notice
from upslope.core.streams import seed_sequence
from upslope.gradient.natural import Climber
from upslope.policy.network import NetworkPolicy
from upslope.training.session import Iterate, Session

_SETTLED = 2e-4  # of the reward, or of the improvement if that is less
_MOST_NUMBERS = 128  # in a state; a census of wider ones would take gigabytes, and they would not recur
_MOST_DEFEATS = 3


class Amender:
    def __init__(self, session: Session, is_wanted: bool) -> None:
        self.session, self.world, self._unit = session, session.world, pace_of(session.world).unit
        is_narrow = max(len(self.world.state.kinds), len(self.world.spaces.observation.kinds)) <= _MOST_NUMBERS
        self.due = self._unit if is_wanted and is_narrow else math.inf  # the network's age at the next round
        self.leads = self.settled = False
        self._plan: Plan | None = None
        self._amended: NetworkPolicy | None = None
        self._pupil: NetworkPolicy | None = None
        self._quiet = self._defeats = 0

    @property
    def has_begun(self) -> bool:
        """If so, the observation tells the states apart, and memory has nothing to add."""
        return self._plan is not None

    def amend(self, climb: Climb) -> Iterate | None:
        """One round: see where the policy goes, extend the model there, solve it, and race the result."""
        session, network, age, began = self.session, climb.policy, climb.ascent.age, self.session.meter.steps
        self.due = 4 * age
        if session.meter.steps_left < 2 * self._unit:
            return None
        use = f"census {self._plan.rounds if self._plan else 0}"
        census = census_of(session, self._amended or network, self._unit // 4, use)
        if not (self._plan or census.recurs()):
            self.due = math.inf if (census.states % 1).any() else self.due
            return None
        try:
            plan = self._extended(census, network)
        except ProblemError as error:
            notice(f"left the network unamended, since a state that it never visits fails:\n{error}")
            self.leads, self.due, session.sure = False, math.inf, None
            return None
        if not plan.survey.pair_count:
            return None
        loss, iterate = plan.solve(census.starts, climb.ascent.mixing_time), self._race(plan, network)
        improved = min(1.0, abs(1 - climb.first.reward / iterate.reward)) if iterate and iterate.reward else 1.0
        self._quiet = self._quiet + 1 if loss <= _SETTLED * max(improved, 0.01) else 0
        self.settled = plan.is_whole and self.leads and self._quiet >= (1 if plan.survey.listing else 2)
        is_sure = plan.is_optimal or (self.leads and plan.survey.closed and loss < 10 * _SETTLED)
        session.sure = self._amended if is_sure else None
        self.due = age + (session.meter.steps - began) / (12 if self.leads else 3)
        self.due = math.inf if self._defeats >= _MOST_DEFEATS else self.due
        return iterate

    def _extended(self, census: Census, network: NetworkPolicy) -> Plan:
        self._plan = self._plan or Plan(self.session, self._unit, self.world.finite and self.world.repeatable)
        try:
            self._plan.extend(census, network)
        except TooManyPaths:
            self._plan = Plan(self.session, self._unit, listing=False)
            self._plan.extend(census, network)
        return self._plan

    def _taught(self, network: NetworkPolicy, plan: Plan) -> NetworkPolicy:
        """A network that imitates the plan far from the usual states too, and so is a better guide beyond the edge."""
        pupil = Climber(network.widths, network.sharpened(0.0).parameters, network.centre, network.scale)
        imitate(pupil, plan.choices(inner=True), np.random.default_rng(seed_sequence(self.session.seed, "pupil")))
        return network.with_parameters(pupil.parameters)

    def _race(self, plan: Plan, network: NetworkPolicy) -> Iterate | None:
        session, (seen, _, masks, choices) = self.session, plan.choices()
        if plan.rounds == 2 and not plan.survey.closed:
            self._pupil = self._taught(network, plan)
        self._amended = amended = (self._pupil or network).amended(seen, masks, choices)
        session.finalists.update(amended=amended, network=network.greedy())
        ours, theirs = session.raced([amended, network.greedy()], self._unit // (4 if plan.survey.listing else 2))
        self.leads = plan.is_optimal or not theirs.beats_first
        self._defeats = 0 if self.leads else self._defeats + 1
        outcomes = "listed" if plan.survey.listing else "sampled"
        session.settings.update(states_planned=len(choices), outcomes=outcomes, amendments=len(amended.choices))
        return ours.iterate if self.leads else None
