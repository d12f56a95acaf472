"""Fitted value iteration: the averagers, the derived model, refinement, and the classic failures of regression."""

import json
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from test_bounds import run_checked

import upslope as up
from upslope.catalog.hill_car import HillCar
from upslope.catalog.mountain_car import Car, MountainCar
from upslope.core.pinned import Pinned
from upslope.functions.averagers import AVERAGERS, Grid, Neighbours
from upslope.policy.averaged import AveragedPolicy
from upslope.simulation.actors.registry import actor_for
from upslope.simulation.evaluation import Effort

SEEDS = st.integers(0, 2**32)
SOME = settings(max_examples=30, deadline=None, derandomize=True, database=None)


@pytest.fixture(autouse=True, scope="module")
def short_measurements():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Effort, "usual", classmethod(lambda cls, compiled: cls(1 << 13, 1 << 16, 1 << 20)))
        yield


class Polynomial:
    """Least squares on the products of up to `degree` numbers."""

    def __init__(self, degree):
        self.degree = degree

    def terms(self, X):
        X = np.column_stack([np.ones(len(X)), X])
        return X if self.degree == 1 else (X[:, :, None] * X[:, None]).reshape(len(X), -1)

    def fit(self, X, y):
        self.weights = np.linalg.lstsq(self.terms(X), y)[0]

    def predict(self, X):
        return self.terms(X) @ self.weights


class Nearest:
    def fit(self, X, y):
        self.X, self.y = X, y

    def predict(self, X):
        return self.y[((X[:, None] - self.X) ** 2).sum(axis=2).argmin(axis=1)]


class Line(up.Problem):
    """Gordon's three states: the first is terminal, and the others pay 1 and move to the last."""

    actions = 1
    bounds = (0, 2)

    def start(self, rng):
        return 1

    def step(self, state, action, rng):
        return 2, 1.0

    def is_terminal(self, state):
        return state == 0


class Square(up.Problem):
    """Boyan and Moore's continuous grid world."""

    actions = 4
    bounds = ((0, 1), (0, 1))

    def start(self, rng):
        return 0.0, 0.0

    def step(self, place, move, rng):
        return up.put(place, move // 2, min(1.0, max(0.0, place[move // 2] + 0.1 * (move % 2) - 0.05))), -0.5

    def is_terminal(self, place):
        return min(place[0], place[1]) > 0.999


class Tabled(up.Problem):
    P: np.ndarray = np.full((2, 9, 9), 1 / 9)
    R: np.ndarray = np.zeros((9, 2))

    actions = 2
    bounds = (0, 8)

    def start(self, rng):
        return rng.integers(9)

    def step(self, state, action, rng):
        return rng.categorical(self.P[action, state]), self.R[state, action]


class Shelf(NamedTuple):
    stock: int
    rush: bool


class Stall(up.Problem):
    """Finite, with masks, random durations and an ending, so that a full grid must give the exact solution."""

    actions = 3
    bounds = ((0, 5), (0, 1))

    def start(self, rng):
        return Shelf(2, False)

    def allowed(self, shelf, order):
        return shelf.stock + order <= 5

    def step(self, shelf, order, rng):
        sold = min(shelf.stock + order, rng.binomial(3 + shelf.rush, 0.6))
        return Shelf(shelf.stock + order - sold, rng.bernoulli(0.3)), 2.0 * sold - order**2, 0.5 * rng.integers(4)

    def is_terminal(self, shelf):
        return shelf.stock == 0


class Drift(up.Problem):
    """Steer a noisy position to 0. Pushing by the whole of it is best, and leaves the noise's variance, 0.01."""

    actions = 21

    def start(self, rng):
        return 0.5

    def step(self, place, push, rng):
        return min(max(place + 0.05 * (push - 10) + rng.normal(0.0, 0.1), -2.0), 2.0), -(place**2)


class Ledge(up.Problem):
    """Stepping off the near end costs 100, so walk the long way."""

    actions = 2
    bounds = (-0.2, 1.2)

    def start(self, rng):
        return 0.11

    def step(self, place, right, rng):
        place += 0.06 * right - 0.03
        return place, -100.0 if place < 0 else -1.0

    def is_terminal(self, place):
        return not 0 <= place <= 1


def random_averager(name, generator, dimensions):
    axes = tuple(np.cumsum(generator.integers(1, 4, generator.integers(1, 7))) * 1.0 for _ in range(dimensions))
    if name != "neighbours":
        return Grid(name, axes)
    points = Grid("simplex", axes).points  # On a lattice, many distances tie.
    return Neighbours(points, generator.integers(1, 3, dimensions) * 1.0, min(3, len(points)))


def averaged(averager, values, places):
    points, weights = averager.weights(places)
    return (weights * values[points]).sum(axis=1)


@SOME
@given(SEEDS, st.sampled_from(AVERAGERS), st.integers(1, 4))
def test_averagers_never_expand_and_keep_their_own_points(seed, name, dimensions):
    generator = np.random.default_rng(seed)
    averager = random_averager(name, generator, dimensions)
    places, (u, v) = generator.uniform(-2, 15, (50, dimensions)), generator.normal(size=(2, len(averager)))
    weights = averager.weights(places)[1]
    assert (weights >= 0).all() and np.allclose(weights.sum(axis=1), 1)
    assert np.abs(averaged(averager, u, places) - averaged(averager, v, places)).max() <= np.abs(u - v).max() + 1e-12
    assert np.allclose(averaged(averager, u, averager.points), u, atol=1e-9)
    assert np.allclose(averager.weights_in_bulk(places)[1], weights)
    if name in ("multilinear", "simplex"):
        slopes, inside = generator.normal(size=dimensions), places.clip(averager.points[0], averager.points[-1])
        assert np.allclose(averaged(averager, averager.points @ slopes, places), inside @ slopes)


@SOME
@given(SEEDS, st.sampled_from(AVERAGERS), st.integers(2, 9), st.sampled_from([0.3, 0.9]))
def test_values_stay_within_gordons_bound(seed, name, count, discount):
    """If a fixed point of the averager is within ε of v*, the values are within 2ε / (1 − γ)."""
    generator = np.random.default_rng(seed)
    P, R = generator.dirichlet(np.full(9, 0.3), (2, 9)), generator.normal(size=(9, 2)).cumsum(axis=0)
    truth = up.solve(up.Model.from_arrays(P, R), discount=discount).values
    fit = up.fitted_value_iteration(Tabled(P=P, R=R), name, points=count, discount=discount, tolerance=1e-9)
    averager, states, sampled = fit.policy.averager, np.arange(9.0)[:, None], fit.points[:, 0].astype(int)
    fitted, error = averaged(averager, fit.values, states), np.abs(averaged(averager, truth[sampled], states) - truth)
    assert np.abs(fitted - truth).max() <= 2 * error.max() / (1 - discount) + 1e-6
    if name != "neighbours":  # whose ties SciPy may break another way
        assert np.allclose(fit.values, (R + discount * (P @ fitted).T).max(axis=1)[sampled], atol=1e-6)


@pytest.mark.parametrize("name", AVERAGERS)
def test_compiled_and_saved_policies_act_as_numpy_does(name, tmp_path):
    world, generator = up.prepare(Stall()), np.random.default_rng(0)
    for _ in range(20):
        averager = random_averager(name, generator, 2)
        policy = AveragedPolicy(world.spaces, generator.normal(size=3 * len(averager)), averager)
        places, masks = generator.integers(-4, 60, (200, 2)) / 4, generator.random((200, 3)) < 0.7
        masks[:, 1] |= ~masks.any(axis=1)
        block = world.new_block(1, 200)
        block.observations[0, :, :200], block.masks[0, :, :200] = places.T, masks.T
        for decide in actor_for(world, policy).seat(block, False).deciders:
            decide(Pinned(block), 0)
        policy.save(tmp_path / "policy.npz")
        chances = up.load_policy(tmp_path / "policy.npz").probabilities(places, masks)
        assert (block.actions[0, :200] == chances.argmax(axis=1)).all()


@pytest.mark.parametrize("objective", [{}, {"discount": 0.9}, {"discount": 0.0}, {"average": True}], ids=str)
@pytest.mark.parametrize("regressor", [None, Nearest()], ids=["averager", "regressor"])
def test_a_full_grid_gives_the_exact_solution(objective, regressor):
    world = up.prepare(Stall(), **objective)
    best, fit = up.solve(world), up.solve(world, "fitted", regressor=regressor, tolerance=1e-8)
    assert (fit.status, fit.states, fit.draws) == ("converged", 12, None)
    assert up.evaluate(world, fit.policy, exact=True).reward == pytest.approx(best.reward, abs=1e-6)
    errors = averaged(fit.policy.averager, fit.values, best.model.states) - best.values
    assert (np.ptp(errors[~best.model.terminal]) if "average" in objective else np.abs(errors).max()) < 1e-5


def test_sampled_steps_and_states_come_near_the_optimum():
    fit = up.solve(Drift(), "fitted", max_states=200)
    assert (fit.averager, fit.status, fit.draws) == ("neighbours", "budget", 256)
    assert fit.reward == pytest.approx(-0.01 - 0.05**2 / 12, rel=0.04)
    assert fit.reward not in [entry.reward for entry in fit.history]


def test_without_bounds_simulation_finds_a_goal_that_random_play_misses():
    class Unbounded(MountainCar):
        bounds = None

    assert up.solve(Unbounded(), "fitted", points=4000).reward > -115


def test_a_terminal_point_is_no_way_around_a_penalty():
    assert up.solve(Ledge(), "fitted", points=40).reward == -30


def test_a_line_fit_diverges_from_six_sevenths_and_an_averager_does_not():
    assert up.max_norm_expansion(Polynomial(1), [0, 1, 2]) == pytest.approx(4 / 3)
    assert up.max_norm_expansion(Nearest(), np.random.default_rng(0).random((300, 2))) == pytest.approx(1)
    fit = up.fitted_value_iteration(Line(), regressor=Polynomial(1), points=3, discount=0.8)
    assert fit.status == "converged" and fit.values == pytest.approx([0, 15, 15], abs=1e-3)  # 1 / (1 − 7γ/6)
    assert fit.regressor.predict(fit.points) == pytest.approx(np.array([1, 4, 7]) * 15 / 6, abs=1e-3)
    for discount in (6 / 7, 0.9, 0.99):
        with pytest.warns(up.UpslopeWarning, match="exaggerates differences 1.33 times"):
            fit = up.fitted_value_iteration(Line(), regressor=Polynomial(1), points=3, discount=discount)
        assert fit.status == "diverged" and np.isfinite(fit.values).all() and fit.iterations < 200
        fit = up.fitted_value_iteration(Line(), points=3, discount=discount)
        assert fit.values == pytest.approx(np.array([0, 1, 1]) / (1 - discount), abs=1e-3)


def test_boyan_and_moores_grid():
    fit = up.fitted_value_iteration(Square(), points=(16, 16))
    assert fit.reward == -20 and fit.values == pytest.approx(10 * fit.points.sum(axis=1) - 20, abs=1e-4)
    with pytest.warns(up.UpslopeWarning, match="use an averager"):
        fit = up.fitted_value_iteration(Square(), regressor=Polynomial(2), points=(16, 16))
    assert fit.status == "diverged" and fit.expansion > 1 and np.isfinite([*fit.values, fit.reward]).all()


def test_hill_car_must_back_up():
    car, problem, furthest = Car(-0.5, 0.0), HillCar(), -1.0
    for _ in range(1000):
        car = problem.step(car, 1, None)[0]
        furthest = max(furthest, car.position)
    assert -0.1 < furthest < -0.09
    assert up.solve(problem, "fitted", averager="neighbours", points=1000).reward >= -24


def test_the_command_saves_a_policy_that_needs_only_numpy(tmp_path):
    path = str(tmp_path / "car.npz")
    command = [sys.executable, "-m", "upslope", "solve", "hill-car", "--method", "fitted", "--json", "--out", path]
    found = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    agent, car, steps = up.load_policy(path).start(), Car(-0.5, 0.0), 0
    while car.position <= 1 and steps < 99:
        car, steps = HillCar().step(car, agent.act(car), None)[0], steps + 1
    assert found["status"] == "converged" and -found["reward"] == steps <= 20
    alone = f"import sys, upslope; upslope.load_policy({path!r}).start().act((0, 0)); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", alone], capture_output=True, check=True, text=True).stdout.split()
    assert not {"scipy", "numba"} & set(loaded)


def test_mountain_car_follows_gymnasium():
    environment = pytest.importorskip("gymnasium").make("MountainCar-v0").unwrapped
    problem, generator = MountainCar(), np.random.default_rng(0)
    for state in generator.uniform(*np.transpose(problem.bounds), (3000, 2)):
        environment.state, action = state, int(generator.integers(3))
        _, reward, ended, *_ = environment.step(action)
        car, paid = problem.step(Car(*state), action, None)
        assert car == pytest.approx(environment.state, abs=1e-15) and (paid, problem.is_terminal(car)) == (
            reward,
            ended,
        )


def test_failures_are_named_and_stay_finite():
    with pytest.warns(up.UpslopeWarning, match="too coarse"):
        fit = up.solve(Square(), "fitted", averager="aggregation", points=(3, 3))
    assert fit.status == "endless_episodes" and np.isfinite(fit.values).all()
    with pytest.warns(up.UpslopeWarning, match="max_iterations"):
        assert up.solve(Square(), "fitted", max_iterations=1).status == "not_converged"


@pytest.mark.parametrize(
    ("problem", "options", "words"),
    [
        ("three-state", {}, "partly observed"),
        ("hill-car", {"points": (10**6, 10**6)}, "too many to hold"),
        ("hill-car", {"points": 1000, "draws": 10**6}, "sampled steps"),
        ("hill-car", {"averager": "simplx"}, "Did you mean 'simplex'"),
        ("hill-car", {"point": 5}, "Did you mean 'points'"),
        ("hill-car", {"points": [[0.0, 0.0, 0.0]]}, "rows of 2"),
        ("hill-car", {"points": 5, "neighbours": 6}, "neighbours must be from 1"),
        ("hill-car", {"bounds": [(1, 0), (0, 1)]}, "bounds must be"),
        ("hill-car", {"bounds": [(2, 3), (0, 1)]}, "every sample point"),
        ("hill-car", {"regressor": len}, "fit"),
        (Stall(), {"points": [[0.5, 1]]}, "whole numbers"),
    ],
)
def test_bad_input_is_refused(problem, options, words):
    with pytest.raises(up.InputError, match=words):
        up.solve(problem, "fitted", **options)


def test_exact_solving_points_to_fitting():
    with pytest.raises(up.TooLargeError, match="--method fitted"):
        up.solve("mountain-car")


@pytest.mark.thorough
def test_kernels_stay_in_bounds():
    run_checked("""
import upslope as up

for averager in ("multilinear", "simplex", "aggregation", "neighbours"):
    up.solve("hill-car", "fitted", averager=averager, points=900, discount=0.5, solver="value")
""")
