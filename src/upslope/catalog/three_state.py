"""The three-state chain of Baxter, Bartlett and Weaver (2001). The best long-run reward is 0.8."""

from typing import NamedTuple

from upslope.core.rng import Rng
from upslope.policy.forms import Features
from upslope.problem.contract import Problem

FEATURES = ((2 / 3, 1 / 3), (1 / 3, 2 / 3), (5 / 18, 5 / 18))


class Seen(NamedTuple):
    phi1: float
    phi2: float


class ThreeState(Problem):
    actions = ("u1", "u2")

    def start(self, rng: Rng) -> int:
        return 0

    def observe(self, state: int) -> Seen:
        return Seen(*FEATURES[state])

    def step(self, state: int, action: int, rng: Rng) -> tuple[int, float]:
        if rng.bernoulli(0.8 if action == 1 else 0.2):
            return 2, 1.0
        return (0 if state == 1 else 1), 0.0


def logistic(seen: Seen, action: int) -> tuple[float, float]:
    return (seen.phi1, seen.phi2) if action == 0 else (0.0, 0.0)


# The paper's policy: u1 with probability 1 / (1 + exp(−θ·φ)).
classic = Features(logistic)
