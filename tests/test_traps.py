import numpy as np
import pytest

import upslope as up
from upslope.simulation.evaluation import Effort
from upslope.training.progress import Tracker
from upslope.training.selection import select
from upslope.training.session import Iterate, Session


class Ledge(up.Problem):
    """Resting pays, and slips off the ledge too rarely to be seen. Climbing back takes a while, if it can be done."""

    grip: float = 0.05
    actions = ("rest", "climb")

    def start(self, rng):
        return 0

    def step(self, fallen, climb, rng):
        if fallen:
            return int(not (climb and rng.bernoulli(self.grip))), -1.0
        return int(rng.bernoulli(0.01 if climb else 1e-12)), rng.bernoulli(0.3 if climb else 0.9) * 1.0


def chosen(problem):
    """Between a network that is sure of resting, even as a softmax, and one that leans towards climbing."""
    world, tracker = up.prepare(problem), Tracker()
    blank = up.make_policy(world, up.Linear())
    rester, climber = (blank.with_parameters(np.array([0, score, 0, 0.0])) for score in (100, -1))
    session = Session(world, finalists={"other": climber.greedy()})
    tracker.add(Iterate(rester, 0.9, 0.0), 1, 0.0)
    return select(session, tracker, Effort(1 << 15, 1 << 16, 1 << 16))[0]


def test_a_trap_that_the_softmax_shares_is_found():
    assert chosen(Ledge()).probabilities([1])[1] > 0


def test_a_trap_that_no_policy_leaves_does_not_count_against_the_best():
    assert chosen(Ledge(grip=0.0)).probabilities([0])[0] == pytest.approx(1)
