import numpy as np
import pytest
from problems import MM1, Gamble, QuickOrSlow, TwoLines
from test_bounds import run_checked

import upslope as up
from upslope.training.driver import Options, drive
from upslope.training.session import Iterate
from upslope.value.policy_iteration import _until_settled

METHODS = ["sarsa", "q-learning", "lspi", "lambda-pi", "lookahead"]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("problem", "discount"), [(TwoLines(), None), (TwoLines(), 0.5), (Gamble(), None), (QuickOrSlow(), 0.9)]
)
def test_every_method_finds_the_optimum_of_small_problems(method, problem, discount):
    world = up.prepare(problem, discount=discount)
    result = up.train(world, method, steps=3e5 if method in METHODS[:2] else 1e5)
    assert up.evaluate(world, result.policy, exact=True).reward == pytest.approx(up.solve(world).reward, rel=1e-6)


def test_q_learning_converges_to_the_optimal_action_values():
    P, R = np.array([[[0.5, 0.5], [0.2, 0.8]], [[0.9, 0.1], [0.6, 0.4]]]), np.array([[1e6, 3e6], [2e6, 0]])
    model = up.Model.from_arrays(P, R, discount=0.8)
    learned = up.q_learning(model, up.OneHot(), epsilon=1.0, steps=1e6).policy.parameters.reshape(2, 2)
    assert learned == pytest.approx(R + 0.8 * (P @ up.solve(model).values).T, rel=0.05)


@pytest.mark.thorough
def test_mountain_car():
    assert up.sarsa("mountain-car", up.Tiles(10, 10), steps=3e6).reward > -112
    assert up.lspi("mountain-car", up.Tiles(10, 10), samples=10_000).reward > -140


def test_off_policy_divergence_is_reported_with_its_cause():
    # State 0 has the feature 1 and state 1 the feature 2, and exploring visits the step between them too often.
    model = up.Model.from_arrays([[[0, 1], [0, 1]], [[1, 0], [1, 0]]], [[1, 0], [1, 0]], discount=0.99)
    with pytest.warns(up.UpslopeWarning, match="diverged"):
        result = up.q_learning(model, [[1.0], [2.0]], epsilon=1.0, step_size=0.5, steps=1e6)
    assert "ran away" in result.settings["cause"] and np.isfinite(result.policy.parameters).all()


def test_cycling_policies_are_noticed_and_the_best_is_kept():
    world = up.prepare(QuickOrSlow())
    quick, slow = (up.make_policy(world, up.OneHot(), parameters=p).greedy() for p in ([1, 0], [0, 1]))

    def learner(session):
        def improve(policy):
            return (slow, np.ones(1)) if policy is quick else (quick, np.zeros(1))

        yield Iterate(quick, np.nan, np.nan)
        return (yield from _until_settled(session, quick, improve, 1024))[1]

    result = drive(world, "flipping", learner, Options())
    assert (result.stopped, result.settings["cycle"], result.reward) == ("cycled", 2, 3)


def test_lookahead_samples_continuous_steps_and_takes_its_problem_again(tmp_path):
    class Admitting(MM1):
        actions = 2

        def step(self, jobs, admit, rng):
            return min(jobs + admit, 5), admit * rng.normal(1.0, 0.1)

    up.lookahead(Admitting(), lambda jobs: (jobs * jobs,), [-0.25]).save(tmp_path / "p.npz")
    with pytest.raises(up.PolicyError, match="problem="):
        up.load_policy(tmp_path / "p.npz", features=lambda jobs: (jobs * jobs,))
    agent = up.load_policy(tmp_path / "p.npz", features=lambda jobs: (jobs * jobs,), problem=Admitting()).start()
    assert [agent.act(jobs) for jobs in range(4)] == [1, 1, 0, 0]
    with pytest.raises(up.InputError, match="remove observe"):
        up.train("three-state", "lookahead")


@pytest.mark.thorough
def test_control_kernels_stay_in_bounds():
    run_checked(
        "import upslope as up; from problems import TwoLines\n"
        "for basis in (up.Tiles(3, 2), up.OneHot(), up.Radial(2)):\n"
        "    for method in ('sarsa', 'lookahead'):\n"
        "        up.train(TwoLines(), method, basis=basis, steps=5000)\n"
        "    up.gpomdp(TwoLines(), basis, beta=0.5, steps=1000)\n"
    )
