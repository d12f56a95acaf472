"""When to service a pump whose wear shows only through a noisy vibration reading. Time is in days."""

from typing import NamedTuple

import upslope as up

RUN, SERVICE = 0, 1


class Condition(NamedTuple):
    wear: float  # the pump fails at 1
    age: int  # days of running since it was last as good as new


class Reading(NamedTuple):
    vibration: float
    age: int


class Upkeep(NamedTuple):
    services: int
    failures: int


class Pump(up.Problem):
    income: float = 10.0
    service_cost: float = 15.0
    failure_cost: float = 120.0
    repair_days: float = 4.0
    noise: float = 0.1

    actions = ("run", "service")

    def start(self, rng):
        return Condition(0.0, 0)

    def observe(self, pump, rng):
        return Reading(rng.normal(pump.wear, self.noise), pump.age)

    def step(self, pump, action, rng):
        if action == SERVICE:
            return Condition(0.0, 0), -self.service_cost, 1.0
        wear = pump.wear + rng.exponential(0.08)
        if wear >= 1.0:
            return Condition(0.0, 0), -self.failure_cost, rng.exponential(self.repair_days)
        return Condition(wear, pump.age + 1), self.income, 1.0

    def measures(self, pump, action, next_pump):
        return Upkeep(services=action, failures=int(action == RUN and next_pump.age == 0))


def weekly(reading):
    """A calendar rule to beat."""
    return "service" if reading.age >= 7 else "run"
