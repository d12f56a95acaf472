import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from models import all_policies, chain, limit_of, long_queue, random_arrays, worth
from problems import Gamble, QuickOrSlow, TwoLines

import upslope as up

SEEDS = st.integers(0, 10**6)
STAY_OR_GO = up.Model.from_arrays(
    [[[1, 0], [0.1, 0.9]], [[0, 1], [0.1, 0.9]]], [[1, -5], [2, 2]], [[True, True], [True, False]]
)


def test_optimal_flows_determine_the_policy_and_equal_the_value():
    found = up.flows(STAY_OR_GO, discount=0.99)
    np.testing.assert_allclose(found.pair_flows, [[0, 9.918107], [90.081893, 0]], atol=1e-6)
    np.testing.assert_allclose(found.state_flows, [9.918107, 90.081893], atol=1e-6)
    assert [found.primal, found.dual, found.values[0], found.reward] == pytest.approx([130.573248] * 4, abs=1e-6)
    assert found.method == "linear" and found.policy.probabilities(0, [True, True])[1] == 1
    np.testing.assert_allclose(up.flows(STAY_OR_GO, discount=0.9).pair_flows, [[10, 0], [0, 0]])
    np.testing.assert_allclose(up.flows(STAY_OR_GO).state_flows, [1 / 11, 10 / 11])


@pytest.mark.parametrize("discount", [None, 0.0, 0.9])
@pytest.mark.parametrize("policy", [None, "uniform"])
@given(seed=SEEDS)
def test_flows_conserve(seed, policy, discount):
    P, R, allowed = random_arrays(seed)
    generator = np.random.default_rng(seed)
    start, durations = generator.dirichlet(np.ones(len(R))), generator.integers(1, 3, R.shape).astype(float)
    found = up.flows(up.Model.from_arrays(P, R, allowed, start, durations=durations), policy, discount=discount)
    F = found.pair_flows
    assert (F >= 0).all() and not F[~allowed].any()
    if discount is None:
        np.testing.assert_allclose(found.state_flows, np.einsum("ya,ayx->x", F, P), atol=1e-12)
        assert (F * durations).sum() == pytest.approx(1)
    else:
        np.testing.assert_allclose(found.state_flows, start + np.einsum("ya,ayx->x", F * discount**durations, P))
        assert start @ found.values == pytest.approx(found.primal, abs=1e-6)
    assert [found.primal, found.dual, found.reward] == pytest.approx([(F * R).sum()] * 3, abs=1e-6)
    if policy is None:
        best = max(start @ worth(P, R, choices, discount, durations) for choices in all_policies(allowed))
        assert found.primal == pytest.approx(best, abs=1e-6)
        assert up.evaluate(found.model, found.policy, exact=True).reward == pytest.approx(best, abs=1e-6)
    else:
        np.testing.assert_allclose(F, found.state_flows[:, None] * allowed / allowed.sum(axis=1, keepdims=True))


@given(seed=SEEDS)
def test_average_flows_are_the_limit_from_the_start(seed):
    P, R, _ = random_arrays(seed)
    found = up.flows(up.Model.from_arrays(P, R, start=len(R) - 1), "uniform")
    np.testing.assert_allclose(found.state_flows, limit_of(P.mean(axis=0))[-1], atol=1e-8)


def test_flows_of_episodes():
    best, joined = up.flows(Gamble()), up.flows(Gamble(), "uniform", average=True)
    np.testing.assert_allclose(best.pair_flows.sum(axis=0), [3, 0])  # Three quarters start, and stay for 4 steps.
    assert [best.primal, best.dual] == pytest.approx([3, 3])
    np.testing.assert_allclose(joined.pair_flows.sum(axis=0), [0.5, 0.5])
    np.testing.assert_allclose(up.flows(Gamble(), average=True).pair_flows.sum(axis=0), [0, 1])


def test_flows_with_durations_are_rates():
    np.testing.assert_allclose(up.flows(QuickOrSlow(), "uniform").pair_flows, [[1 / 6, 1 / 6]])
    assert up.flows(TwoLines()).primal == pytest.approx(46 / 11)


def test_an_endless_episode_has_no_flows():
    waiting = up.Model.from_arrays([[[1, 0], [0, 1]], [[0, 1], [0, 1]]], [[0, -1], [0, 0]], terminal=[1])
    for policy in (None, lambda seen: 0):
        with pytest.raises(up.NoAnswerError, match="can go on forever"):
            up.flows(waiting, policy)


def test_rare_moves_and_large_models():
    slow = chain([[1 - 1e-9, 1e-9], [3e-9, 1 - 3e-9]], [0, 4])
    np.testing.assert_allclose(up.flows(slow).state_flows, [0.75, 0.25], rtol=1e-12)
    found = up.flows(long_queue(20_000))
    np.testing.assert_allclose(found.state_flows[:20], 0.4 * 0.6 ** np.arange(20))
    assert len(found.to_json()["heaviest"]) == 10
