"""Small problems with known answers."""

import math
from typing import NamedTuple

import numpy as np

import upslope as up


class Bandit(up.Problem):
    offset: float = 0.0
    actions = 2

    def start(self, rng):
        return 0

    def step(self, state, action, rng):
        return 0, self.offset + (1.0 if action == 0 else 0.0)


def first_action(seen, action):
    return 1.0 - action


class QuickOrSlow(up.Problem):
    actions = ("A", "B")

    def start(self, rng):
        return 0

    def step(self, state, action, rng):
        return (0, 3, 1) if action == 0 else (0, 10, 5)


class Lines(NamedTuple):
    busy: int
    call: int  # 0 none, 1 dear, 2 cheap


class TwoLines(up.Problem):
    """The best rate is 46/11."""

    actions = ("refuse", "admit")

    def start(self, rng):
        return Lines(0, 0)

    def allowed(self, state, action):
        return action == 0 or (state.call > 0 and state.busy < 2)

    def step(self, state, action, rng):
        busy = state.busy + action
        event = rng.categorical((busy, 1, 2))
        return Lines(busy - (event == 0), event), action * (0, 5, 1.5)[state.call], 1 / (3 + busy)


class MM1(up.Problem):
    load: float = 0.9
    actions = 1

    def start(self, rng):
        return 0

    def step(self, jobs, action, rng):
        rate = self.load + (jobs > 0)
        duration = rng.exponential(1 / rate)
        return jobs + (1 if rng.bernoulli(self.load / rate) else -1), jobs * duration, duration


class Steps(NamedTuple):
    steps: int


class Gamble(up.Problem):
    """Each step pays 1 and ends the episode with chance 1/4, or pays 2 and ends it. A quarter start ended."""

    actions = ("stay", "cash")

    def start(self, rng):
        return rng.bernoulli(0.25)

    def is_terminal(self, ended):
        return ended

    def step(self, ended, action, rng):
        return (rng.bernoulli(0.25), 1.0) if action == 0 else (True, 2.0)

    def measures(self, ended, action, following):
        return Steps(1)


def three_state_truth(theta, beta):
    """η and ∇_βη, from dense matrices. The reward is that of the state reached."""
    phi = np.array([[2 / 3, 1 / 3], [1 / 3, 2 / 3], [5 / 18, 5 / 18]])
    first = np.array([[0, 0.8, 0.2], [0.8, 0, 0.2], [0, 0.8, 0.2]])
    second = np.array([[0, 0.2, 0.8], [0.2, 0, 0.8], [0, 0.2, 0.8]])
    mu = 1 / (1 + np.exp(-phi @ theta))
    chain = mu[:, None] * first + (1 - mu[:, None]) * second
    pi = np.linalg.matrix_power(chain, 200)[0]
    values = np.linalg.solve(np.eye(3) - beta * chain, [0, 0, 1])
    return pi[2], (pi * mu * (1 - mu) * ((first - second) @ values)) @ phi


def near(result, truth, widths=2.0):
    """Within a few interval half-widths, so that a correct result all but never fails."""
    low, high = result.interval
    return math.isfinite(high - low) and abs(result.reward - truth) <= widths * (high - low) / 2 + 1e-9
