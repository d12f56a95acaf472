import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from problems import Bandit, Gamble, QuickOrSlow, TwoLines, first_action, three_state_truth

import upslope as up
from upslope.gradient.blocks import new_tracer
from upslope.gradient.gsearch import gsearch
from upslope.training.session import Session

THETA = np.array([2.0, 2.0])


def agrees(estimate, truth):
    return (np.abs(estimate.gradient - truth) <= 4.5 * estimate.standard_error + 1e-7).all()


@pytest.fixture(scope="module")
def classic():
    return up.make_policy("three-state", "classic", parameters=THETA)


@pytest.mark.parametrize(("beta", "bias"), [(0, 0.0771), (0.4, 0.0477), (0.8, 0.0164), (0.95, 0.0042)])
def test_gpomdp_converges_to_the_beta_gradient(classic, beta, bias):
    truth, exact = three_state_truth(THETA, beta)[1], np.array([-0.032726, -0.035248])
    assert np.linalg.norm(truth - exact) / np.linalg.norm(exact) == pytest.approx(bias, abs=1e-4)
    estimate = up.gpomdp("three-state", classic, beta=beta, steps=1 << 25)
    assert agrees(estimate, truth) and estimate.standard_error.max() < 1e-4
    assert agrees(up.gpomdp("three-state", classic, beta=beta, baseline=False), truth)
    np.testing.assert_allclose(
        up.gpomdp_path("three-state", classic, beta=beta, steps=1 << 21).gradient, truth, atol=3e-3
    )


def test_reinforce_on_returns_to_a_state_has_no_bias(classic):
    estimate = up.reinforce("three-state", classic, recurrent=2, steps=1 << 24)
    assert agrees(estimate, [-0.032726, -0.035248]) and estimate.standard_error.max() < 1e-4


def test_reinforce_on_episodes():
    def total(theta):
        stay = 1 / (1 + np.exp(-theta))
        return 0.75 * (stay + 2 * (1 - stay)) / (1 - 0.75 * stay)

    for baseline in (True, False):
        estimate = up.reinforce(Gamble(), up.Features(first_action, [0.5]), baseline=baseline)
        assert agrees(estimate, (total(0.5001) - total(0.4999)) / 0.0002)


def test_the_gradient_of_a_discounted_objective():
    world = up.prepare(Bandit(offset=1000), discount=0.9)
    estimate = up.reinforce(world, up.Features(first_action))
    assert agrees(estimate, 2.5) and estimate.standard_error[0] < 0.05


def test_the_gradient_of_a_rate():
    # With chance p of A the rate is (3p + 10(1 − p)) / (p + 5(1 − p)), whose slope at a half is 5/9.
    assert agrees(up.gpomdp(QuickOrSlow(), up.Features(first_action), beta=0.0), 0.25 * 5 / 9)


@pytest.mark.parametrize("offset", [0, 1000, 1e9])
def test_an_offset_to_all_rewards_changes_nothing(offset):
    estimate = up.gpomdp(Bandit(offset=offset), up.Features(first_action), beta=0.9)
    assert estimate.gradient[0] == pytest.approx(0.25, abs=2e-3)


@pytest.mark.parametrize("form", [up.Network(5), up.Network((3, 9)), up.Linear(), up.Table()])
def test_blocks_equal_the_recursion_with_finite_difference_scores(form):
    session = Session(up.prepare("call-admission"))
    policy = session.bind(form)
    policy = policy.with_parameters(np.random.default_rng(0).normal(size=len(policy.parameters)))
    [group] = session.lanes(policy, 3, rows=8).groups
    tracer, block = group.consumer(new_tracer, 0.8, False), group.block
    directions = np.random.default_rng(1).normal(size=(4, len(policy.parameters)))
    shifted = [[policy.with_parameters(policy.parameters + h * d) for h in (1e-5, -1e-5)] for d in directions]
    trace, total = np.zeros((4, 3)), np.zeros(4)
    for rows in (8, 8, 5, 8, 1, 8, 8):
        first = block.observations[0].copy(), block.masks[0].copy()
        group.roll(rows, tracer)
        for row in range(rows):
            seen, mask = (array[:, :3].T for array in ((block.observations[row], block.masks[row]) if row else first))
            logs = np.log(
                [[p.probabilities(seen, mask)[range(3), block.actions[row, :3]] for p in pair] for pair in shifted]
            )
            trace = 0.8 * trace + (logs[:, 0] - logs[:, 1]) / 2e-5
            total += trace @ block.rewards[row, :3]
    assert np.abs(total).min() > 0.01
    np.testing.assert_allclose(directions @ tracer.record.sums[0], total, rtol=2e-3)


def test_one_lane_in_blocks_equals_the_published_path(classic):
    path = up.gpomdp_path("three-state", classic, beta=0.9, steps=5000)
    blocks = up.gpomdp("three-state", classic, beta=0.9, steps=5000, lanes=1, baseline=False, warm_up=0)
    np.testing.assert_allclose(blocks.gradient, path.gradient, rtol=1e-4)


def test_bits_do_not_depend_on_threads():
    one, *others = (up.gpomdp(TwoLines(), "network", beta=0.9, steps=1 << 20, threads=n).gradient for n in (1, 2, 5))
    assert all(np.array_equal(one, other) for other in others)


@given(st.floats(0.01, 100), st.floats(0.1, 10))
def test_gsearch_finds_the_top_of_a_parabola(top, first):
    top *= np.pi  # A probe exactly at the top would give the midpoint instead.
    assert gsearch(lambda step, stretch: (top - step, 0.0), first).step == pytest.approx(top)


def test_gsearch_is_capped_and_lengthens_uncertain_runs():
    assert not gsearch(lambda step, stretch: (1.0, 0.0), 1.0).bracketed
    assert gsearch(lambda step, stretch: (3 - step, 0.8 / stretch**2), 1.0).step == pytest.approx(3)
    assert gsearch(lambda step, stretch: (3 - step, 0.8), 1.0).step == 1.5


def test_gsearch_finds_the_best_threshold():
    search = up.gsearch(
        "call-admission",
        up.make_policy("call-admission", "classic", parameters=[2, 20, 20]),
        [1, 0, 0],
        beta=0.99,
        steps=1 << 23,
    )
    assert search.bracketed and 3 < search.step < 8
