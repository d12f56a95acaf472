"""A network's progress over a whole run: where it starts, and what is done when it collapses or stalls."""

import math
from typing import Any

import numpy as np

from upslope.auto.ascent import Ascent
from upslope.auto.networks import hidden_for, new_climber
from upslope.auto.pace import pace_of
from upslope.auto.watching import chance_share, imitate, watch
from upslope.core.streams import seed_sequence
from upslope.functions.network import parameter_count
from upslope.gradient.critic import EXPOSURE, REWARD
from upslope.gradient.natural import Climber
from upslope.policy.forms import Network
from upslope.policy.gaussian import network_policy
from upslope.policy.network import NetworkPolicy
from upslope.policy.table import uniform_policy
from upslope.simulation.binding import check_size
from upslope.simulation.intervals import rate_of
from upslope.training.progress import Tracker
from upslope.training.session import Iterate, Session

_REPORT_GROWTH = 1.06
_HEAD_START = 1e6  # the steps that a given policy is taken to have had, so that it is not shaken loose
_MOST_COLLAPSES = 4
_FIRST_CHALLENGE, _CHALLENGER_SHARE = 500, 0.15  # in batches; and of the steps so far


class Climb:
    def __init__(
        self, session: Session, form: Network | None, start: Any, fixed: dict[str, Any], lanes: int, attempt: int = 0
    ) -> None:
        world, self._generator = session.world, np.random.default_rng(seed_sequence(session.seed, "network", attempt))
        self.session, self._fixed, self._lanes, self._attempt = session, fixed, lanes, attempt
        watched = watch(session, uniform_policy(world.spaces) if start is None else start)
        if isinstance(start, NetworkPolicy) and form is None:
            actor = Climber(start.widths, start.parameters, start.centre, start.scale)
        else:
            inputs, outputs = len(world.spaces.picks), world.spaces.actions.outputs
            hidden = hidden_for(inputs) * pace_of(world).layers if form is None else form.layers
            check_size(parameter_count((inputs, *hidden, outputs)))
            actor = new_climber(watched.observations, hidden, outputs, self._generator)
        actor.gaussian = world.spaces.actions.continuous
        if start is not None and not (isinstance(start, NetworkPolicy) and form is None):
            imitate(actor, watched, self._generator)
        self.policy = network_policy(world.spaces, actor.parameters, actor.widths[1:-1], actor.centre, actor.scale)
        self.ascent = Ascent(
            session.lanes(self.policy, lanes, f"training {attempt}"),
            actor,
            watched.states,
            self._generator,
            fixed,
            0.0 if start is None else _HEAD_START,
            chance_share(world, watched, self._generator),
        )
        self.first = self.latest = self._best = Iterate(self.policy, math.nan, math.nan)
        self._pending: Any = 0.0
        self._tracker, self._challenge_due = Tracker(), _FIRST_CHALLENGE * self.ascent.choices()["batch"]
        if not attempt:
            session.settings.update(policy="network", hidden=self.policy.hidden, lanes=lanes, collapses=0, restarts=0)
            session.patience = min(1.0, 1000 / self.policy.parameter_count) if world.compiled else 1.0

    @property
    def stalled(self) -> bool:
        return self._tracker.stalled(0)

    def advance(self, challenged: bool) -> Iterate:
        """Learn until the next report. When `challenged`, a stalled network must beat a fresh one to go on."""
        if challenged and self.ascent.age >= self._challenge_due and self.stalled:
            self._challenge()
        before = self.policy
        self._rise()
        self.session.settings.update(self.ascent.choices(), mixing_time=float(self.ascent.mixing_time))
        self._tracker.add(self.latest, int(self.ascent.age), 0.0)
        self._undo_collapse(self.latest._replace(policy=before))  # The later policy may already have collapsed.
        return self.latest

    def _rise(self) -> None:
        ascent, meter = self.ascent, self.session.meter
        totals, due = ascent.update(), _REPORT_GROWTH * ascent.age
        while ascent.age <= due and meter.steps_left >= ascent.lanes.count:
            totals = totals + ascent.update()
        self.policy = self.policy.with_parameters(ascent.average)
        totals, self.latest = self._pending + totals, Iterate(self.policy, math.nan, math.nan)
        if np.count_nonzero(totals[:, EXPOSURE]) >= len(totals) / 2:  # Too few episodes would flatter the lucky.
            totals, self.latest = 0 * totals, Iterate(self.policy, *rate_of(totals[:, REWARD], totals[:, EXPOSURE]))
        self._pending = totals
        self.first = self.latest if math.isnan(self.first.reward) else self.first

    def _undo_collapse(self, current: Iterate) -> None:
        ascent, settings = self.ascent, self.session.settings
        if math.isnan(self._best.reward) or current.assured > self._best.assured:
            self._best = current
        best = self._best
        fall = best.reward - current.reward - 5 * (best.error + current.error)
        collapsed = (
            ascent.age > 2 * pace_of(self.session.world).unit and fall > 0.3 * abs(best.reward - self.first.reward) > 0
        )
        if collapsed:
            self.session.finalists["before the collapse"] = best.policy.greedy()
        if collapsed and settings["collapses"] < _MOST_COLLAPSES:
            ascent.actor.parameters[:] = ascent.average[:] = best.policy.parameters
            ascent.divergence /= 4
            settings["collapses"] += 1
            self._best = self.first

    def _challenge(self) -> None:
        """A poor local optimum loses even to a short run from a fresh start, which then takes its place."""
        session, steps = self.session, _CHALLENGER_SHARE * self.ascent.age
        self._attempt, self._challenge_due = self._attempt + 1, 2 * self.ascent.age
        if session.meter.steps_left < 4 * steps:
            return
        rival = Climb(session, Network(self.policy.hidden), None, self._fixed, self._lanes, self._attempt)
        while rival.ascent.age < steps:
            rival._rise()
        entrants = [rival.policy, rival.policy.greedy()]
        if all(
            any(result.beats_first for result in session.raced([holder, *entrants], int(steps / 4)))
            for holder in (self.policy.greedy(), self.policy)
        ):
            session.finalists["stalled"] = self.policy.greedy()
            self.ascent, self.policy, self._best, self._tracker = rival.ascent, rival.policy, self.first, Tracker()
            session.settings["restarts"] += 1
