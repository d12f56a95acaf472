import gymnasium
import numpy as np
import pytest

import upslope as up
from upslope.catalog.cartpole import Cart, CartPole, Trial


def balance(cart):
    return int(0.1 * cart[0] + 0.3 * cart[1] + 3 * cart[2] + cart[3] > 0)


def drift(cart):
    """Keeps the pole up, and leaning, until the cart leaves the track."""
    return int(3 * (cart[2] - 0.1) + cart[3] > 0)


@pytest.mark.parametrize(("rule", "ending"), [(balance, "time"), (drift, "track"), (lambda cart: 0, "tilt")])
def test_steps_are_gymnasiums(rule, ending):
    problem, rng, env = CartPole(), up.Rng(0), gymnasium.make("CartPole-v1")
    env.reset(seed=1)
    steps, ended = 0, False
    while not ended:
        # Each step starts from Gymnasium's state, since the pole amplifies a last-bit difference between two cosines.
        trial = Trial(Cart(*env.unwrapped.state.tolist()), steps)
        trial, reward = problem.step(trial, action := rule(trial.cart), rng)
        _, expected, terminated, truncated, _ = env.step(action)
        steps, ended = trial.steps, terminated or truncated
        np.testing.assert_allclose(trial.cart, env.unwrapped.state, rtol=0, atol=1e-14)
        assert (reward, problem.is_terminal(trial)) == (expected, ended)
    assert ending == ("time" if truncated else "track" if abs(trial.cart.position) > 2.4 else "tilt")


def test_starts_are_gymnasiums_and_a_good_rule_scores_500():
    world = up.prepare("cartpole")
    starts, _ = up.to_gym_vector(world, 1000).reset(seed=0)
    assert starts.shape == (1000, 4) and abs(starts).max() <= 0.05
    np.testing.assert_allclose(np.cov(starts.T) * 12 / 0.1**2, np.eye(4), atol=0.12)
    assert up.evaluate(world, balance, steps=200_000).reward == 500
