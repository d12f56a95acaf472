"""Call admission, after Marbach and Tsitsiklis (1998), uniformised so that a step is one possible event."""

from typing import NamedTuple

from upslope.core.rng import Rng
from upslope.policy.forms import Features
from upslope.problem.contract import Problem

REJECT, ACCEPT = 0, 1
NOBODY = 3


class Link(NamedTuple):
    calls: tuple[int, int, int]  # in progress, by type
    asking: int  # the type of the call that awaits an answer, or NOBODY


class Service(NamedTuple):
    calls_lost: int


class CallAdmission(Problem):
    lines: int = 10
    bandwidths: tuple[int, int, int] = (1, 1, 1)
    arrival_rates: tuple[float, float, float] = (1.8, 1.6, 1.4)
    departure_rates: tuple[float, float, float] = (0.6, 0.5, 0.4)
    rewards: tuple[float, float, float] = (1.0, 2.0, 4.0)

    actions = ("reject", "accept")

    @property
    def most_departures(self) -> float:
        return self.lines * max(rate / width for rate, width in zip(self.departure_rates, self.bandwidths, strict=True))

    def used(self, link: Link) -> int:
        return (
            link.calls[0] * self.bandwidths[0] + link.calls[1] * self.bandwidths[1] + link.calls[2] * self.bandwidths[2]
        )

    def start(self, rng: Rng) -> Link:
        return Link((0, 0, 0), NOBODY)

    def allowed(self, link: Link, action: int) -> bool:
        return action == REJECT or self.used(link) + (*self.bandwidths, self.lines + 1)[link.asking] <= self.lines

    def step(self, link: Link, action: int, rng: Rng) -> tuple[Link, float]:
        admitted = (NOBODY, link.asking)[action]
        a, b, c = link.calls[0] + (admitted == 0), link.calls[1] + (admitted == 1), link.calls[2] + (admitted == 2)
        leave = (a * self.departure_rates[0], b * self.departure_rates[1], c * self.departure_rates[2])
        event = rng.categorical((*self.arrival_rates, *leave, self.most_departures - leave[0] - leave[1] - leave[2]))
        calls = (a - (event == 3), b - (event == 4), c - (event == 5))
        return Link(calls, min(event, NOBODY)), (*self.rewards, 0.0)[admitted]

    def measures(self, link: Link, action: int, next_link: Link) -> Service:
        return Service((link.asking != NOBODY) * (1 - action))


def thresholds(link: Link, action: int) -> tuple[float, ...]:
    return ((1.5 * action, 0.0, 0.0), (0.0, 1.5 * action, 0.0), (0.0, 0.0, 1.5 * action), (0.0, 0.0, 0.0))[link.asking]


def congestion(link: Link, action: int, problem: CallAdmission) -> float:
    return -1.5 * action * problem.used(link)


# Accepts a call with probability 1 / (1 + exp(1.5 (lines used − θ of its type))).
classic = Features(thresholds, parameters=(8, 8, 8), offset=congestion)


def always_accept(link: Link, allowed: tuple[bool, bool]) -> int:
    return ACCEPT if allowed[ACCEPT] else REJECT
