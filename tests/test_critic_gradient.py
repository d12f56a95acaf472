import numpy as np
import pytest
from problems import Bandit, Gamble, QuickOrSlow, TwoLines, first_action, three_state_truth

import upslope as up


def agrees(estimate, truth):
    """Both near the truth and precise enough for that to mean something."""
    noise = np.linalg.norm(estimate.standard_error)
    return np.linalg.norm(estimate.gradient - truth) <= 4 * noise + 1e-7 and noise < 0.05 * np.linalg.norm(truth)


def shaken(problem, form):
    policy = up.make_policy(problem, form)
    return policy.with_parameters(np.random.default_rng(0).normal(0, 0.5, len(policy.parameters)))


@pytest.mark.parametrize("form", [up.Table(), up.Linear(), up.Network(5)])
@pytest.mark.parametrize("discount", [None, 0.8])
def test_every_form_meets_the_exact_gradient(form, discount):
    world = up.prepare(TwoLines(), discount=discount)
    policy = shaken(world, form)
    assert agrees(up.critic_gradient(world, policy), up.exact_gradient(world, policy).gradient)


@pytest.mark.parametrize("lam", [0, 0.7, 1])
def test_a_beta_gives_the_beta_gradient(lam):
    theta = np.array([2.0, 2.0])
    policy = up.make_policy("three-state", "classic", parameters=theta)
    estimate = up.critic_gradient("three-state", policy, beta=0.4, lam=lam)
    reward, truth = three_state_truth(theta, 0.4)
    assert agrees(estimate, truth) and abs(estimate.reward - reward) < 4 * estimate.reward_error


@pytest.mark.parametrize("beta", [None, 0.5])
def test_episodes_and_durations(beta):
    policy = up.Features(first_action, [0.5])
    for problem in (Gamble(), QuickOrSlow()):
        assert agrees(up.critic_gradient(problem, policy, beta=beta), up.exact_gradient(problem, policy, beta).gradient)


@pytest.mark.parametrize(("discount", "truth"), [(None, 0.25), (0.9, 2.5)])
def test_an_offset_to_all_rewards_changes_nothing(discount, truth):
    plain, offset = (
        up.critic_gradient(up.prepare(Bandit(offset=offset), discount=discount), up.Features(first_action))
        for offset in (0, 1e6)
    )
    assert agrees(plain, truth) and offset.gradient == pytest.approx(plain.gradient, rel=1e-4)


def test_short_runs_beat_gpomdp_and_know_their_noise():
    world = up.prepare("call-admission")
    policy = up.make_policy(world, "classic")
    truth = up.exact_gradient(world, policy).gradient
    estimates = [up.critic_gradient(world, policy, steps=16_000, seed=seed) for seed in range(20)]
    ours = np.array([estimate.gradient for estimate in estimates])
    theirs = np.array([up.gpomdp(world, policy, beta=0.95, steps=16_000, seed=seed).gradient for seed in range(20)])
    assert np.linalg.norm(ours - truth) < 0.5 * np.linalg.norm(theirs - truth)
    claimed = np.mean([estimate.standard_error**2 for estimate in estimates])
    assert 0.5 < claimed / ours.var(axis=0, ddof=1).mean() < 2


def test_steps_counts_every_call_of_the_simulator():
    calls = []

    class Counted(Bandit):
        def step(self, state, action, rng):
            calls.append(action)
            return 0, 1.0 - action

    with pytest.warns(up.UpslopeWarning):
        world = up.prepare(Counted())
    policy = up.make_policy(world, up.Features(first_action))
    calls.clear()
    assert up.critic_gradient(world, policy, steps=1000).steps == len(calls) == 992


def test_bits_do_not_depend_on_threads():
    policy = shaken(TwoLines(), up.Network(5))
    one, two = (up.critic_gradient(TwoLines(), policy, steps=1 << 14, lanes=128, threads=n).samples for n in (1, 2))
    assert np.array_equal(one, two)


@pytest.mark.parametrize("settings", [{"beta": 1.5}, {"lam": -0.1}, {"lam": 1}, {"warm_up": 1}, {"steps": 0}])
def test_bad_settings_are_refused(settings):
    with pytest.raises(up.InputError):
        up.critic_gradient("three-state", "classic", **settings)


def test_a_policy_without_parameters_is_refused():
    with pytest.raises(up.PolicyError, match="no parameters"):
        up.critic_gradient("call-admission", "always_accept")
