import numpy as np
import pytest
from problems import Bandit, Gamble, QuickOrSlow, TwoLines, first_action, near

import upslope as up


@pytest.mark.parametrize("method", ["conjpomdp", "olpomdp"])
@pytest.mark.parametrize(
    ("problem", "best"), [("three-state", 0.8), (QuickOrSlow(), 3), (TwoLines(), 46 / 11), (Gamble(), 3)]
)
def test_every_method_reaches_the_optimum(method, problem, best):
    result = up.train(problem, method, steps=6_000_000)
    assert near(result, best) and result.steps <= 6_000_000 and result.stopped == "budget"


def test_conjpomdp_tunes_the_classic_call_policy():
    result = up.conjpomdp("call-admission", "classic", steps=5e7, baseline="classic")
    assert result.reward > 0.796 and not result.policy.deterministic
    assert near(result.baseline, 0.691563) and result.gain_interval[0] > 0.1


def test_conjpomdp_stocks_the_shop(shared):
    assert up.train(shared / "examples" / "shop.py", "conjpomdp", steps=1.5e7).reward > -4.395 * 1.05


def test_without_a_budget_training_stops_by_itself():
    assert up.train(up.prepare(Gamble(), compiled=False), policy="linear", threads=1).status == "converged"


def test_olpomdp_as_published_follows_its_differential_equation():
    # With β = 0, θ moves by step · p(1 − p) a step on average, so θ + sinh θ = step · t / 2.
    options = {"beta": 0, "step_size": 1e-5, "lanes": 1, "centred": False, "steps": 1 << 19}
    theta = up.olpomdp(Bandit(), up.Features(first_action), **options).policy.parameters[0]
    assert theta + np.sinh(theta) == pytest.approx(1e-5 * 2**19 / 2, rel=0.07)


def test_divergence_is_reported_and_keeps_a_finite_policy():
    with pytest.warns(up.UpslopeWarning, match="diverged"):
        result = up.olpomdp(Bandit(), "linear", step_size=1e300, steps=1 << 16)
    assert result.status == "diverged" and np.isfinite(result.policy.parameters).all()


def test_a_stochastic_policy_is_kept_when_it_is_clearly_better():
    class Blind(up.Problem):
        """Pays for changing sides, but does not show the side."""

        actions = 2

        def start(self, rng):
            return 0

        def observe(self, side):
            return 0

        def step(self, side, action, rng):
            return action, float(action != side)

    for memoryless in ({"amend": False}, {"memory": 1}):
        assert up.train(Blind(), steps=1e6, **memoryless).reward > 0.49
        assert up.train(Blind(), steps=1e6, deterministic=True, **memoryless).reward == 0
    assert up.train(Blind()).reward == pytest.approx(1)


def test_one_seed_gives_the_same_bits_and_leaves_numpy_alone():
    np.random.seed(5)
    one, two, other = (up.train(Gamble(), steps=2e6, seed=s, threads=t) for s, t in ((1, 1), (1, 2), (2, 2)))
    assert np.array_equal(one.policy.parameters, two.policy.parameters) and one.interval == two.interval
    assert not np.array_equal(one.policy.parameters, other.policy.parameters)
    assert np.random.random() == np.random.RandomState(5).random()


def test_ctrl_c_returns_the_best_so_far():
    def interrupt(progress):
        if progress.steps > 2e6:
            raise KeyboardInterrupt

    result = up.train("three-state", seconds=100, progress=interrupt)
    assert result.stopped == "interrupted" and result.reward > 0.7


def test_an_interrupted_run_keeps_its_latest_policy_made_deterministic():
    def interrupt(progress):
        if progress.steps > 1.5e6:
            raise KeyboardInterrupt

    problem = up.load_problem("lost-sales", lead_time=2)
    result = up.train(problem, amend=False, progress=interrupt)
    assert result.status == "interrupted" and result.policy.deterministic
    assert up.evaluate(problem, result.policy, exact=True).reward > 1.02 * up.solve(problem).reward
