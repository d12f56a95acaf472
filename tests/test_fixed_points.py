"""Exact fixed points, against dense formulas and the classic examples."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from models import chain, limit_of, long_queue, random_arrays

import upslope as up

SEEDS = st.integers(0, 10**6)
OBJECTIVES = pytest.mark.parametrize("objective", ["discounted", "total", "average"])


def close(found, wanted, atol=1e-7):
    np.testing.assert_allclose(found, wanted, atol=atol, rtol=1e-6)


def random_case(seed, objective):
    """A model, and under the uniform policy its dense W, r (less any gain), values, on-policy weights and features."""
    P, R, allowed = random_arrays(seed)
    size, generator = len(R), np.random.default_rng(seed)
    P, chances = 0.9 * P + 0.1 / size, allowed / allowed.sum(axis=1, keepdims=True)
    W, r = np.einsum("sa,ast->st", chances, P), (chances * R).sum(axis=1)
    features, d = generator.normal(size=(size, generator.integers(1, 5))), limit_of(W)[0]
    if objective == "average":
        r = r - d @ r
        return up.Model.from_arrays(P, R, allowed), W, r, np.linalg.solve(np.eye(size) - W + d, r), d, features
    W, model = 0.8 * W, up.Model.from_arrays(P, R, allowed, discount=0.8)
    inverse = np.linalg.inv(np.eye(size) - W)
    if objective == "total":
        P = np.pad(0.8 * P, ((0, 0), (0, 1), (0, 1)))
        P[:, :, -1] = 1 - P.sum(axis=2)
        model = up.Model.from_arrays(P, np.vstack([R, 0 * R[0]]), np.vstack([allowed, allowed[0]]), terminal=[size])
        d = inverse[0] / inverse[0].sum()
    return model, W, r, inverse @ r, d, features


def padded(model, rows):
    """With a row for the terminal state, which must be ignored."""
    return np.concatenate([rows, np.ones_like(rows[: model.state_count - len(rows)])])


def least_squares(rows, targets, d):
    left, singular, right = np.linalg.svd(np.sqrt(d)[:, None] * rows, full_matrices=False)
    kept = singular > 1e-10
    return right[kept].T @ (left[:, kept].T @ (np.sqrt(d) * targets) / singular[kept])


@OBJECTIVES
@given(seed=SEEDS, lam=st.sampled_from([0, 0.6]))
def test_the_on_policy_update_is_stable_and_matches_its_formula(objective, seed, lam):
    model, W, r, _, d, A = random_case(seed, objective)
    traced = A.T * d @ np.linalg.inv(np.eye(len(r)) - lam * W)
    matrix, vector = traced @ (W - np.eye(len(r))) @ A, traced @ r
    update = up.expected_update(model, "uniform", padded(model, A), lam=lam)
    close(update.matrix, matrix)
    close(update.vector, vector)
    assert update.stable and (update.eigenvalues.real < 0).all()
    found = up.td_fixed_point(model, "uniform", padded(model, A), lam=lam)
    close(found.weights, least_squares(-matrix, vector, np.ones(len(vector))))


@OBJECTIVES
@given(seed=SEEDS)
def test_lambda_one_is_weighted_regression(objective, seed):
    model, _, _, v, _, A = random_case(seed, objective)
    d = np.random.default_rng(seed).dirichlet(np.full(len(v), 5))
    rows, v = (A - d @ A, v - d @ v) if objective == "average" else (A, v)
    wanted, case = least_squares(rows, v, d), (model, "uniform", padded(model, A))
    found = up.value_regression(*case, weighting=padded(model, d))
    close(found.weights, wanted)
    close(found.error, np.sqrt(d @ (rows @ wanted - v) ** 2))
    close(up.td_fixed_point(*case, lam=1, weighting=padded(model, d)).weights, wanted)
    close(rows @ up.td_fixed_point(*case, lam=1 - 1e-5, weighting=padded(model, d)).weights, rows @ wanted, 1e-2)


@OBJECTIVES
@given(seed=SEEDS)
def test_bellman_minima_and_collocation_match_their_formulas(objective, seed):
    model, W, r, _, _, A = random_case(seed, objective)
    rows, case, size = A - W @ A, (model, "uniform", padded(model, A)), len(r)
    flows = {"flows": up.flows(model, "uniform").state_flows, "optimal-flows": up.flows(model).state_flows}
    for name, d in {"uniform": np.ones(size), **flows}.items():
        close(up.bellman_minimum(*case, weighting=name).weights, least_squares(rows, r, d[:size]))
    found = up.collocation(*case)
    close((rows @ found.weights)[found.states], r[found.states])
    assert found.rank == np.linalg.matrix_rank(rows, 1e-9)


@pytest.mark.parametrize("lam", [0, 0.3, 0.9, 1])
def test_boyans_chain(lam):
    P = (np.eye(13, k=-1) + np.eye(13, k=-2)) / 2
    P[:2, 0] = 1
    model = chain(P, [0, -2] + [-3] * 11, start=12, terminal=[0])
    hats = np.maximum(0, 1 - np.abs(np.arange(13)[:, None] - [12, 8, 4, 0]) / 4)
    found = up.td_fixed_point(model, "uniform", hats, lam=lam)
    close(found.weights, [-24, -16, -8, 0])
    assert found.max_error < 1e-9 and found.greedy_reward == pytest.approx(-24)


@pytest.mark.parametrize("reward", [0, 1])
def test_bairds_star(reward):
    model = chain(np.eye(7)[[6] * 7], [reward] * 7, discount=0.99)
    case = (model, "uniform", np.column_stack([np.diag([2.0] * 6 + [1]), [1] * 6 + [2]]))
    update = up.expected_update(*case, weighting="uniform")
    assert not update.stable and update.eigenvalues[0].real > 0.01 and update.rank == 7
    assert up.expected_update(*case).stable and up.expected_update(*case, weighting="uniform", lam=1).stable
    with pytest.warns(up.UpslopeWarning, match="unstable"):
        assert up.td_fixed_point(*case, weighting="uniform").status == "unstable"
    close(up.bellman_minimum(*case).values, 100 * reward)


def test_a_greedy_step_degrades_three_state():
    found = up.td_fixed_point("three-state", best := up.solve("three-state"), lambda seen: seen, lam=1, discount=0.9)
    assert best.reward == pytest.approx(0.8)
    assert up.evaluate("three-state", found.policy, exact=True).reward == pytest.approx(0.2)
    assert found.greedy_reward == pytest.approx(2)


def test_equations_with_no_solution_say_so():
    model = chain([[0, 1], [0, 1]], [1, 0], discount=0.5)
    with pytest.warns(up.UpslopeWarning, match="no solution"):
        assert up.td_fixed_point(model, "uniform", [[1], [2]], weighting=[1, 0]).status == "no_solution"
    with pytest.warns(up.UpslopeWarning, match="no solution"):
        found = up.collocation(model, "uniform", [[1], [1]], [0, 1])
    close(found.weights, [1])


def test_rank_does_not_depend_on_units():
    model, x = long_queue(20).with_objective(0.9), np.arange(20.0)
    plain = up.td_fixed_point(model, "uniform", np.column_stack([x**0, x]))
    found = up.td_fixed_point(model, "uniform", np.column_stack([1e-8 * x**0, 1e6 * x, 1e6 * x]))
    assert found.rank == 2 and found.status == "ok"
    close(found.values, plain.values, 1e-3)


@pytest.mark.parametrize("discount", [None, 0.99])
def test_states_with_next_to_no_weight_do_not_spoil_the_others(discount):
    table = up.compare_approximations(long_queue(200), "uniform", "one-hot", discount=discount)
    for fit in table.fits.values():
        assert fit.status == "ok" and fit.error < 1e-3, fit


def test_turns_that_cycle_are_noticed():
    cycles = 0
    for seed in range(60):
        model, *_, A = random_case(seed, "discounted")
        table = up.compare_approximations(model, "uniform", A[:, :1], lams=())
        found = table["bellman-in-turns"]
        assert found.greedy_reward == pytest.approx(up.evaluate(model, found.policy, exact=True).reward, abs=1e-6)
        if found.cycle:
            cycles += 1
            assert found.status == "unsettled" and found.cycle > 1 and found.greedy_reward == max(found.turns)
        else:
            close(up.bellman_minimum(model, found.policy, A[:, :1], weighting="flows").weights, found.weights)
        assert all(fit.error >= table["regression"].error - 1e-9 for fit in table.fits.values())
    assert cycles


@pytest.mark.parametrize("discount", [None, 0.9])
def test_a_table_is_exact_by_every_method_even_with_durations(discount):
    generator = np.random.default_rng(0)
    P, R = generator.dirichlet(np.ones(5), (3, 5)), generator.normal(size=(5, 3))
    model = up.Model.from_arrays(P, R, durations=generator.integers(1, 4, R.shape), discount=discount)
    best = up.solve(model)
    table = up.compare_approximations(model, best, "one-hot", weighting="uniform")
    assert len(json.loads(json.dumps(table.to_json(), allow_nan=False))["fits"]) == 9
    for fit in table.fits.values():
        assert fit.status == "ok" and fit.max_error < 1e-8 and fit.greedy_reward == pytest.approx(best.reward)
    assert up.bellman_in_turns(model, "uniform", "one-hot").greedy_reward == pytest.approx(best.reward)
    with pytest.warns(up.UpslopeWarning, match="did not settle"):
        assert up.bellman_in_turns(model, "uniform", "one-hot", max_turns=1).cycle is None


def test_a_large_model_stays_sparse():
    model = long_queue(100_000).with_objective(0.99)
    found = up.td_fixed_point(model, "uniform", up.Fourier(49), lam=0.5, weighting="uniform")
    assert found.rank == 50 and found.error < 1e-3 * np.abs(found.true_values).max()
    with pytest.raises(up.TooLargeError, match="at most 500"):
        up.td_fixed_point(model, "uniform", "one-hot")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"features": np.ones((4, 1))}, r"shape \(3, features\)"),
        ({"features": [[1], [np.nan], [1]]}, "finite"),
        ({"weighting": [1, 1]}, r"shape \(3,\)"),
        ({"weighting": [1, -1, 1]}, "negative"),
        ({"weighting": [0, 0, 0]}, "some state"),
        ({"weighting": "flow"}, "Did you mean 'flows'"),
        ({"lams": [1.5]}, "from 0 to 1"),
        ({"states": [3]}, "from 0 to 2"),
        ({"max_turns": 0}, "max_turns"),
    ],
)
def test_bad_input(changes, message):
    with pytest.raises(up.InputError, match=message):
        up.compare_approximations(long_queue(3), "uniform", **{"features": "one-hot", **changes})


def test_an_average_needs_one_recurrent_class():
    with pytest.raises(up.NoAnswerError, match="2 recurrent classes"):
        up.bellman_minimum(chain(np.eye(2), [0, 1]), "uniform", "one-hot")
