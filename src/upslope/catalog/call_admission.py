"""Call admission, after Marbach and Tsitsiklis (1998), uniformised so that a step is one possible event."""

from typing import NamedTuple

import numpy as np

from upslope.core.rng import Rng
from upslope.policy.forms import Features
from upslope.problem.contract import Problem

REJECT, ACCEPT = 0, 1


class Link(NamedTuple):
    calls: tuple[int, int, int]  # in progress, by type
    asking: tuple[int, int, int]  # 1 for the type of a call that awaits an answer


class Service(NamedTuple):
    calls_lost: float
    lines_used: float


class CallAdmission(Problem):
    lines: int = 10
    bandwidths: tuple[int, int, int] = (1, 1, 1)
    arrival_rates: tuple[float, float, float] = (1.8, 1.6, 1.4)
    departure_rates: tuple[float, float, float] = (0.6, 0.5, 0.4)
    rewards: tuple[float, float, float] = (1.0, 2.0, 4.0)

    actions = ("reject", "accept")

    @property
    def event_rate(self) -> float:
        return sum(self.arrival_rates) + self.lines * float(np.max(np.divide(self.departure_rates, self.bandwidths)))

    def start(self, rng: Rng) -> Link:
        return Link((0, 0, 0), (0, 0, 0))

    def allowed(self, link: Link, action: int) -> bool:
        wanted = dot(link.asking, self.bandwidths)
        return (action == REJECT) | ((wanted > 0) & (dot(link.calls, self.bandwidths) + wanted <= self.lines))

    def step(self, link: Link, action: int, rng: Rng) -> tuple[Link, float]:
        a, b, c = link.calls
        a, b, c = a + action * link.asking[0], b + action * link.asking[1], c + action * link.asking[2]
        arrive, leave = self.arrival_rates, self.departure_rates
        idle = self.event_rate - dot(arrive, (1, 1, 1)) - dot(leave, (a, b, c))
        event = rng.categorical((arrive[0], arrive[1], arrive[2], a * leave[0], b * leave[1], c * leave[2], idle))
        calls, asking = (a - (event == 3), b - (event == 4), c - (event == 5)), (event == 0, event == 1, event == 2)
        return Link(calls, asking), action * dot(link.asking, self.rewards)

    def measures(self, link: Link, action: int, next_link: Link) -> Service:
        return Service((1 - action) * dot(link.asking, (1, 1, 1)), dot(next_link.calls, self.bandwidths))


def dot(left: tuple[float, float, float], right: tuple[float, float, float]) -> float:
    return left[0] * right[0] + left[1] * right[1] + left[2] * right[2]


def thresholds(link: Link, action: int) -> tuple[float, float, float]:
    return 1.5 * action * link.asking[0], 1.5 * action * link.asking[1], 1.5 * action * link.asking[2]


def congestion(link: Link, action: int, problem: CallAdmission) -> float:
    return -1.5 * action * dot(link.calls, problem.bandwidths)


# Accepts a call with probability 1 / (1 + exp(1.5 (lines used − θ of its type))).
classic = Features(thresholds, parameters=(8, 8, 8), offset=congestion)


def always_accept(link: Link, allowed: tuple[bool, bool]) -> int:
    return ACCEPT if allowed[ACCEPT] else REJECT
