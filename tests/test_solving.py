import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from models import all_policies, chain, limit_of, long_queue, random_arrays, worth
from scipy import sparse

import upslope as up

METHODS = ["auto", "value", "policy", "modified", "krylov", "linear"]
every_method = pytest.mark.parametrize("method", METHODS)
seeds = st.integers(0, 10**6)


def proves(result, truth, digits=1e-9):
    low, high = result.interval
    return result.status == "optimal" and low - digits <= truth <= high + digits and abs(result.reward - truth) < 1e-6


@every_method
def test_stay_or_go(method):
    model = up.Model.from_arrays([[[1, 0], [0.1, 0.9]], [[0, 1], [0.1, 0.9]]], [[1, -5], [2, 2]])
    for discount, action, truth in ((None, 1, 15 / 11), (0.9, 0, 10), (0.99, 1, 130.573248)):
        result = up.solve(model, method, discount=discount)
        assert proves(result, truth, 1e-6) and result.policy.start().act(0) == action


@every_method
@pytest.mark.parametrize(
    ("model", "gain"),
    [
        (chain([[0, 1], [1, 0]], [0, 2]), 1),
        (chain([[0, 1, 0], [0.5, 0, 0.5], [0, 1, 0]], [0, 3, 1]), 1.75),
        (up.Model.from_arrays([[[0, 1], [1, 0]], np.zeros((2, 2))], [[-2, 0], [-4, 0]], [[1, 0], [1, 0]]), -3),
        (chain(np.full((3, 3), 1 / 3, np.float32), [0, 3, 6]), 3),
        (chain(np.full((3, 3), 0.333333), [0, 3, 6]), 3),
    ],
)
def test_periodic_masked_and_rounded_chains(method, model, gain):
    assert proves(up.solve(model, method), gain)


@every_method
def test_multichain(method):
    P = [[[1, 0, 0], [0, 1, 0], [0.25, 0.75, 0]], [[1, 0, 0], [0, 1, 0], [1, 0, 0]]]
    result = up.solve(up.Model.from_arrays(P, [[1, 1], [3, 3], [0, 100]], start=2), method)
    assert proves(result, 2.5) and result.gains == pytest.approx([1, 3, 2.5]) and result.policy.choices[2] == 0


def test_nearly_separate_states():
    model = chain([[1 - 1e-9, 1e-9], [3e-9, 1 - 3e-9]], [0, 4])
    assert proves(up.solve(model), 1)
    with pytest.warns(up.UpslopeWarning, match="cap"):
        capped = up.solve(model, "value", max_iterations=100)
    assert capped.status == "not_converged" and capped.interval[0] <= 1 <= capped.interval[1]


@every_method
def test_values_are_right_and_not_only_their_differences(method):
    assert up.solve(chain(np.full((2, 2), 0.5), [1, 3]), method, discount=0.99).values == pytest.approx([199, 201])


@every_method
def test_a_long_corridor(method):
    forward = np.eye(301, k=1) + np.diag(np.arange(301) == 300)
    R = np.zeros((301, 2))
    R[299, 1] = 1
    assert proves(up.solve(up.Model.from_arrays([np.eye(301), forward], R), method, discount=0.999), 0.999**299)


@every_method
@pytest.mark.parametrize(("arrays", "options"), [({}, {}), ({}, {"discount": 1}), ({"terminal": [3]}, {})])
def test_an_exit_is_found_although_the_first_policy_never_ends(method, arrays, options):
    advance = np.eye(4, k=1) + np.diag([0, 0, 0, 1])
    model = up.Model.from_arrays([np.eye(4), advance], [-1, -1, -1, 0], **arrays)
    assert up.solve(model, method, **options).values == pytest.approx([-3, -2, -1, 0], abs=1e-6)


class Grid(up.Problem):
    actions = 4
    discount = 0.9

    def start(self, rng):
        return 4, 4

    def is_terminal(self, cell):
        return cell == (0, 0)

    def step(self, cell, move, rng):
        dx, dy = ((0, 1), (1, 0), (0, -1), (-1, 0))[move]
        return (min(4, max(0, cell[0] + dx)), min(4, max(0, cell[1] + dy))), -1


@every_method
def test_ties_do_not_cycle(method):
    assert proves(up.solve(Grid(), method), -5.695328, 1e-6)
    assert proves(up.solve(Grid(), method, discount=1), -8)
    assert proves(up.solve(Grid(), method, average=True), -1)


def test_a_queue_of_200_000_states():
    assert proves(up.solve(long_queue(200_000)), -1.5)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ([0.5, 0.4, 0], "state 2, action 1 sums to 0.9"),
        ([1.2, -0.2, 0], r"state 2, action 1 has the probability -0\.2"),
        ([np.nan, 0.5, 0.5], "state 2, action 1 has the probability nan"),
        ([0, 0, 0], "state 2, action 1 sums to 0.*allowed="),
    ],
)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, sparse.coo_matrix])
def test_bad_rows_name_their_state_and_action(change, words, form):
    P = np.array([np.eye(3), np.eye(3)])
    P[1, 2] = change
    with pytest.raises(up.InputError, match=words):
        up.Model.from_arrays([form(matrix) for matrix in P], np.zeros((3, 2)))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"allowed": [[1, 1], [0, 0], [1, 0]]}, "state 1 has no allowed action"),
        ({"R": np.zeros((2, 3))}, "transpose"),
        ({"R": [[0, 0], [0, np.inf], [0, 0]]}, "R is inf at state 1, action 1"),
        ({"start": [0.5, 0.1, 0]}, "sum to 1"),
        ({"start": 3}, "from 0 to 2"),
        ({"P": np.eye(3)}, r"\(A, S, S\)"),
    ],
)
def test_other_bad_arrays(arguments, words):
    with pytest.raises(up.InputError, match=words):
        up.Model.from_arrays(**{"P": [np.eye(3)] * 2, "R": np.zeros((3, 2))} | arguments)


@every_method
@pytest.mark.parametrize("discount", [None, 0.95])
@settings(max_examples=60)
@given(seeds, st.sampled_from([None, (0.5, 1, 3), (0, 1, 1, 2)]))
def test_every_method_agrees_with_brute_force(method, discount, seed, lengths):
    P, R, allowed = random_arrays(seed)
    durations = lengths and np.random.default_rng(seed).choice(lengths, R.shape).astype(float)
    model, policies, rows = (
        up.Model.from_arrays(P, R, allowed, durations=durations),
        all_policies(allowed),
        range(len(R)),
    )
    if lengths and any((limit_of(P[p, rows]) @ durations[rows, p]).min() < 1e-9 for p in policies):
        with pytest.raises(up.ProblemError, match="takes no time"):
            up.solve(model, method, discount=discount)
        return
    best = np.max([worth(P, R, policy, discount, durations) for policy in policies], axis=0)
    result = up.solve(model, method, discount=discount)
    assert proves(result, best[0]) and result.interval[1] - result.interval[0] < 1e-6
    assert (result.values if discount else result.gains) == pytest.approx(best, abs=1e-6)
    assert worth(P, R, result.policy.choices, discount, durations) == pytest.approx(best, abs=1e-6)


@every_method
@settings(max_examples=60)
@given(seeds)
def test_total_reward_agrees_with_brute_force(method, seed):
    P, R, allowed = random_arrays(seed)
    assume(len(R) > 1)
    P[:, -1], R = np.eye(len(R))[-1], np.minimum(R, 0) + 5 * (P[:, :, -1].T > 0) * (R > 0)
    R[-1] = 0

    def total(policy):
        rewards, matrix = R[range(len(R)), policy], P[policy, range(len(R))]
        limit = limit_of(matrix)
        return np.where(limit @ rewards < -1e-9, -np.inf, np.linalg.solve(np.eye(len(R)) - matrix + limit, rewards))

    best = np.max([total(policy) for policy in all_policies(allowed)], axis=0)
    assume(np.isfinite(best[0]))
    result = up.solve(up.Model.from_arrays(P, R, allowed, terminal=[len(R) - 1]), method)
    assert proves(result, best[0]) and result.values == pytest.approx(best, abs=1e-6)
    assert total(np.append(result.policy.choices, 0)) == pytest.approx(best, abs=1e-6)


def test_totals_without_a_finite_answer():
    loop = [np.eye(2), [[0, 1], [0, 1]]]
    with pytest.raises(up.NoAnswerError, match=r"(?s)forever.*state 0 with action 0"):
        up.solve(up.Model.from_arrays(loop, [[1, 0], [0, 0]], terminal=[1]))
    with pytest.warns(up.UpslopeWarning, match="did not end"):
        assert up.solve(up.Model.from_arrays(loop[:1], [-1, 0], terminal=[1])).status == "endless_episodes"


@given(seeds, st.sampled_from([None, 0.8]))
def test_exact_evaluation_of_a_stochastic_policy(seed, discount):
    P, R, allowed = random_arrays(seed)
    chances = allowed / allowed.sum(axis=1, keepdims=True)
    truth = worth(
        np.einsum("sa,ast->st", chances, P)[None], (chances * R).sum(axis=1)[:, None], [0] * len(R), discount
    )[0]
    result = up.evaluate(up.Model.from_arrays(P, R, allowed), "uniform", exact=True, discount=discount)
    assert result.interval[0] - 1e-9 <= truth <= result.interval[1] + 1e-9 and result.reward == pytest.approx(
        truth, abs=1e-6
    )
