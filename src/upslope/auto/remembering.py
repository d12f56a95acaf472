"""Without a model: once the network has stalled, controllers learn by simulation and race against it."""

import math
from collections.abc import Iterator

from upslope.auto.climbing import Climb
from upslope.auto.pace import pace_of
from upslope.gradient.memory.climbing import Attempts
from upslope.training.session import Iterate, Session


class Rememberer:
    def __init__(self, session: Session, memory: int | None) -> None:
        self.session, self._memory = session, memory
        self._attempts: Attempts | None = None
        self._unit = pace_of(session.world).unit
        self.leads, self._defeats = False, 0
        self.due = 2.0 * self._unit if session.world.observed and memory != 1 else math.inf

    @property
    def settled(self) -> bool:
        return self.leads and self._attempts is not None and self._attempts.exhausted

    def remember(self, climb: Climb) -> Iterator[Iterate]:
        session, began = self.session, self.session.meter.steps
        if not (climb.stalled or self._memory) or session.meter.steps_left < 32 * self._unit:
            return
        self._attempts = attempts = self._attempts or Attempts(session, self._memory)
        for _ in attempts.attempt():
            pass
        self.leads = session.raced([climb.policy.greedy(), attempts.best.policy], self._unit)[1].beats_first
        self.leads &= session.raced([climb.policy, attempts.best.policy], self._unit)[1].beats_first
        self._defeats += session.raced([attempts.best.policy, climb.policy.greedy()], self._unit)[1].beats_first
        session.finalists["network"], session.settings["attempts"] = climb.policy.greedy(), attempts.count
        session.finalists.pop("climbing", None)
        spent = session.meter.steps - began
        self.due = math.inf if self._defeats >= 2 else climb.ascent.age + spent / (8 if attempts.exhausted else 50)
        if self.leads:
            yield attempts.best
