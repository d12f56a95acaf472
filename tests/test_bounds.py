"""Every kernel runs once with bounds checks on, where a bad index makes it fail."""

import os
import subprocess
import sys

import pytest

PROGRAM = """
import upslope as up
from problems import Gamble, TwoLines, first_action

for problem in (TwoLines(), Gamble()):
    world = up.prepare(problem)
    for form in (up.Network((3, 5)), up.Table(), up.Features(first_action)):
        up.train(world, "conjpomdp", policy=form, steps=20_000, lanes=19)
    up.train(world, "olpomdp", steps=5000, lanes=3)
up.gpomdp_path("three-state", "linear", beta=0.5, steps=100)
up.reinforce("three-state", "linear", recurrent=2, steps=5000)
"""


EXACT = """
import upslope as up
from models import long_queue, random_arrays
from problems import Gamble, TwoLines

for problem in (TwoLines(), Gamble(), "three-state", up.load_problem("tandem-queue", capacity=40)):
    model = up.build_model(problem)
    up.evaluate(model, up.solve(model, "krylov").policy, steps=2048)
    up.evaluate(model, lambda seen, allowed, rng: rng.categorical(allowed), exact=True)
for seed in range(30):
    up.solve(up.Model.from_arrays(*random_arrays(seed)))
up.solve(long_queue(1000))
"""


def run_checked(program):
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1", "PYTHONPATH": os.path.dirname(__file__)}
    finished = subprocess.run(
        [sys.executable, "-W", "error", "-c", program], env=environment, capture_output=True, text=True
    )
    assert finished.returncode == 0, finished.stderr


@pytest.mark.thorough
def test_simulation_and_gradient_kernels_stay_in_bounds():
    run_checked(PROGRAM)


@pytest.mark.thorough
def test_exact_kernels_stay_in_bounds():
    run_checked(EXACT)
