"""Policy evaluation, against fixed points that are computed densely here."""

import tracemalloc

import numpy as np
import pytest
from models import chain, limit_of
from problems import MM1
from test_bounds import run_checked

import upslope as up

STEPS = 400_000


class Case:
    """A random model with durations, under the uniform policy or one that always takes action 0."""

    def __init__(self, seed, discount, first_only=False, scale=1.0):
        generator = np.random.default_rng(seed)
        P, R = generator.dirichlet(np.full(6, 0.5), (2, 6)), scale * generator.normal(1, 1, (6, 2))
        times = generator.choice([0.5, 1.0, 2.0], (6, 2))
        self.model = up.Model.from_arrays(P, R, durations=times, discount=discount)
        self.features = generator.normal(size=(6, 3))
        chances = np.array([1.0, 0.0] if first_only else [0.5, 0.5])
        self.visits = limit_of(P.mean(axis=0))[0]
        self.onward = np.einsum("a,sa,ast->st", chances, (discount or 1.0) ** times, P)
        steady = limit_of(np.einsum("a,ast->st", chances, P))[0]
        self.gain = 0.0 if discount else (steady @ R @ chances) / (steady @ times @ chances)
        self.rewards = (R - self.gain * times) @ chances

    def fixed_point(self, lam):
        left = self.features.T * self.visits @ np.linalg.inv(np.eye(6) - lam * self.onward)
        return np.linalg.solve(left @ (self.features - self.onward @ self.features), left @ self.rewards)


def close(found, exact, share=0.04):
    return np.linalg.norm(found - exact) <= share * np.linalg.norm(exact)


def first(seen):
    return 0


@pytest.mark.parametrize("method", [up.td, up.lstd])
@pytest.mark.parametrize(("seed", "discount", "lam"), [(0, 0.9, 0), (1, 0.9, 0.7), (2, 0.6, 1), (3, None, 0.5)])
def test_sampling_reaches_the_fixed_point(method, seed, discount, lam):
    case = Case(seed, discount)
    result = method(case.model, "uniform", case.features, lam=lam, steps=STEPS)
    assert close(result.weights, case.fixed_point(lam)) and result.steps == STEPS
    assert result.gain == (None if discount else pytest.approx(case.gain, rel=0.01))


@pytest.mark.parametrize(("method", "options"), [(up.tdc, {}), (up.td, {"lam": 0.4}), (up.lstd, {"lam": 0.4})])
def test_ratios_correct_for_the_behaviour(method, options):
    case = Case(4, 0.8, first_only=True)
    result = method(case.model, first, case.features, behaviour="uniform", steps=STEPS, **options)
    assert close(result.weights, case.fixed_point(options.get("lam", 0)))


@pytest.mark.parametrize("method", [up.td, up.lstd, up.tdc, up.residual_gradient])
def test_gain_off_the_policy(method):
    case = Case(4, None, first_only=True)
    result = method(case.model, first, "one-hot", behaviour="uniform", steps=STEPS)
    assert result.gain == pytest.approx(case.gain, rel=0.02)


def test_default_steps_ignore_the_scales_of_rewards_and_features():
    case, scales = Case(1, 0.9), np.array([1e-6, 1, 1e6])
    for method in (up.td, up.lstd):
        plain = method(case.model, "uniform", case.features, lam=0.5, steps=STEPS)
        scaled = method(Case(1, 0.9, scale=1e9).model, "uniform", case.features * scales, lam=0.5, steps=STEPS)
        assert scaled.weights * scales / 1e9 == pytest.approx(plain.weights, rel=1e-4)


def test_double_sampling_removes_the_bias_of_the_residual_gradient():
    model, generator = chain(np.full((2, 2), 0.5), [0, 2], discount=0.5), np.random.default_rng(0)
    twice = up.residual_gradient(model, steps=STEPS)
    assert close(twice.weights, [1, 3], 0.02) and twice.biased is False
    states = generator.integers(2, size=50_001)
    once = up.residual_gradient(up.Transitions(states[:-1], 2.0 * states[:-1], states[1:]), discount=0.5)
    assert close(once.weights, [1.2, 2.8], 0.02) and once.biased and "biased" in once.message


def test_a_given_step_size_is_the_published_rule():
    generator = np.random.default_rng(0)
    states, rewards, features = generator.integers(5, size=901), generator.normal(size=900), generator.random((5, 3))
    ended, broken, ratios = *(generator.random((2, 900)) < 0.02), generator.uniform(0.5, 1.5, 900)
    weights, trace = np.zeros(3), np.zeros(3)
    for t in range(900):
        trace = ratios[t] * (trace + features[states[t]])
        error = rewards[t] + (0.9 * (not ended[t]) * features[states[t + 1]] - features[states[t]]) @ weights
        weights, trace = weights + 0.01 * error * trace, trace * 0.9 * 0.7 * (not ended[t] and not broken[t])
    log = up.Transitions(states[:-1], rewards, states[1:], ended, broken, ratios=ratios)
    result = up.td(log, features=features, lam=0.7, discount=0.9, step_size=0.01, steps=900, tolerance=1e9)
    assert result.weights == pytest.approx(weights, abs=1e-6)


def test_lstd_on_singular_features():
    features = np.array([[1, 0, 1, 0], [0, 1, 1, 0]])
    result = up.lstd(chain([[0, 1], [1, 0]], [1, 0]), features=features, discount=0.5, steps=100)
    assert result.value([0, 1]) == pytest.approx([4 / 3, 2 / 3]) and result.value(0) == pytest.approx(4 / 3)
    assert result.weights == pytest.approx(np.linalg.pinv(features) @ [4 / 3, 2 / 3])
    assert result.rank == 2 and "2 of 4" in result.message


def test_lstd_is_the_same_on_sparse_and_dense_features_in_constant_memory():
    model, peaks = Case(0, 0.9).model, []
    dense = up.lstd(model, "uniform", np.eye(6), lam=0.8, steps=70_000)
    assert up.lstd(model, "uniform", "one-hot", lam=0.8, steps=70_000).weights == pytest.approx(dense.weights, 1e-5)
    for steps in (70_000, 700_000):
        tracemalloc.start()
        up.lstd(model, "uniform", "one-hot", steps=steps)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


def boyan(**options):
    P = (np.eye(13, k=-1) + np.eye(13, k=-2)) / 2
    P[:2, 0] = 1
    return chain(P, [0, -2] + [-3] * 11, start=12, **options)


@pytest.mark.parametrize("method", [up.td, up.lstd, up.tdc, up.residual_gradient])
def test_boyans_chain(method):
    hats = np.maximum(0, 1 - np.abs(np.arange(13)[:, None] - [12, 8, 4, 0]) / 4)
    result = method(boyan(), features=hats, discount=1, steps=STEPS)
    assert result.weights == pytest.approx([-24, -16, -8, 0], abs=0.15) and result.objective == "total"


def test_lanes_do_not_stay_in_an_absorbing_state():
    exact = up.solve(boyan(discount=0.9)).values
    assert up.lstd(boyan(discount=0.9), steps=100_000).value(np.arange(13)) == pytest.approx(exact, abs=0.05)


@pytest.mark.parametrize("method", [up.td, up.residual_gradient])
def test_network_values(method):
    result = method(boyan(terminal=[0]), features=up.Network(8))
    assert result.value(np.arange(1, 13)) == pytest.approx(-2.0 * np.arange(1, 13), abs=0.6)


def test_bairds_star():
    P = np.zeros((2, 7, 7))
    P[0, :, 6], P[1, :, :6] = 1, 1 / 6
    features = np.column_stack([np.diag([2] * 6 + [1]), [1] * 6 + [2]])
    star = (up.Model.from_arrays(P, np.zeros((7, 2)), discount=0.99), first, features)
    options = {"behaviour": lambda seen, rng: rng.categorical((1, 6)), "weights": [1] * 6 + [10, 1], "steps": STEPS}
    with pytest.warns(up.UpslopeWarning, match="off the policy"):
        result = up.td(*star, **options)
    assert result.status == "diverged" and result.steps < STEPS / 10 and np.isfinite(result.weights).all()
    # The slowest error falls at a rate of the order of (1 − γ)², so this takes many steps, which a log makes cheap.
    log = up.Transitions(np.random.default_rng(0).integers(7, size=1000), np.zeros(1000), np.full(1000, 6))
    result = up.residual_gradient(
        log, None, features, discount=0.99, step_size=0.2, weights=options["weights"], steps=2e6
    )
    assert np.abs(features @ result.weights).max() < 0.01 and result.status == "converged"
    for method in (up.residual_gradient, up.tdc):
        values = features @ method(*star, tolerance=1e9, **options).weights
        assert np.abs(0.99 * values[6] - values).max() < 0.05 and np.abs(values).max() < 12


def test_van_roys_spiral():
    a, b = np.array([100, -70, -30]), np.array([23.094, 75.056, -98.15])
    rate = 0.05 + 0.866j

    def turned(weights, seen):
        return np.exp(rate * weights[0]) * (a + 1j * b)[seen[:, 0].astype(int)]

    spiral = up.Differentiable(lambda *at: turned(*at).real, lambda *at: (rate * turned(*at)).real[:, None], [0.0])
    ring = chain((np.eye(3) + np.roll(np.eye(3), 1, axis=1)) / 2, [0, 0, 0], discount=0.9)
    with pytest.warns(up.UpslopeWarning, match="not linear"):
        result = up.td(ring, features=spiral, step_size=1e-7, steps=STEPS)
    assert result.status == "diverged" and result.weights[0] > 10 and result.steps < STEPS


def test_a_slow_drift_does_not_pass_for_convergence():
    model = chain(np.full((2, 2), 0.5), [1, 3], discount=0.99999)
    for options in ({}, {"step_size": 1e-3}, {"steps": 10}):
        with pytest.warns(up.UpslopeWarning, match="more steps"):
            assert up.td(model, **{"steps": 100_000} | options).status == "not_converged"


def test_overflow_and_endless_episodes_are_reported():
    with pytest.warns(up.UpslopeWarning, match="step_size"):
        result = up.td(boyan(terminal=[0]), step_size=1e6, lam=0.5)
    assert result.status == "diverged" and np.isfinite(result.value(np.arange(13))).all()
    for method in (up.td, up.lstd):
        with pytest.warns(up.UpslopeWarning, match="no episode ended"):
            assert method(chain(np.eye(2), [1, 0], terminal=[1]), steps=1000).status == "endless_episodes"


def test_an_unstable_queue_has_no_gain():
    for method in (up.td, up.lstd):
        with pytest.warns(up.UpslopeWarning, match="no steady state"):
            assert method(MM1(load=1.1), features="tiles", steps=100_000).status == "no_steady_state"
    assert up.lstd(MM1(load=0.5), features="polynomial", steps=100_000).gain == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("reward", [1e-200, 1e200])
def test_settling_is_judged_at_any_scale(reward):
    log = up.Transitions([0, 1], [reward, 0], [1, 0])
    assert up.td(log, discount=0.5, steps=10_000).value(0) / reward == pytest.approx(4 / 3)
    with pytest.warns(up.UpslopeWarning, match="had not settled"):
        up.td(log, discount=0.99999, steps=10_000)


def test_truncation_is_not_termination():
    log = up.Transitions(np.zeros(20), np.ones(20), np.zeros(20), truncated=np.arange(20) % 5 == 4)
    assert up.lstd(log, discount=0.9, lam=1).value(0) == pytest.approx(10)


LOG = {"observations": [0, 1], "rewards": [1, 0], "next_observations": [1, 0]}


@pytest.mark.parametrize(
    ("changes", "options", "words"),
    [
        ({"rewards": [1]}, {}, "rewards has shape"),
        ({"next_observations": [[1], [0]]}, {}, "next_observations has shape"),
        ({"rewards": [1, np.nan]}, {}, "row 1"),
        ({"ratios": [1, -1]}, {}, "at least 0"),
        ({"terminated": [0, 2]}, {}, "true or false"),
        ({}, {"discount": 1}, "episodes must end"),
        ({}, {"lam": 1}, "below 1"),
        ({}, {"steps": 0}, "positive"),
        ({}, {"features": np.eye(1)}, "1 rows"),
        ({}, {"features": up.Tiles(10, 1000)}, "limit of 5,000"),
        ({}, {"features": up.Network()}, "linear"),
    ],
)
def test_bad_input(changes, options, words):
    with pytest.raises(up.InputError, match=words):
        up.lstd(up.Transitions(**LOG | changes), **options)


def test_the_behaviour_must_cover_the_policy():
    with pytest.raises(up.PolicyError, match="never does"):
        up.tdc(Case(0, 0.9).model, "uniform", behaviour=first)


@pytest.mark.thorough
def test_kernels_stay_in_bounds():
    run_checked("""
import upslope as up
log = up.Transitions([0.5, 1, 2], [1, 0, 2], [1, 2, 0.5])
options = {"discount": 0.5, "steps": 20_000, "tolerance": 1e9}
for features in (up.Tiles(3, 4), up.Polynomial(2)):
    up.lstd(log, features=features, lam=0.5, discount=0.5)
    for method in (up.td, up.tdc, up.residual_gradient):
        method(log, features=features, **options)
for features in (up.Tiles(3, 4), up.Network(3)):
    up.td(log, features=features, lam=0.5, **options)
""")
