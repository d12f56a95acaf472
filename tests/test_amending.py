import numpy as np
import pytest
from problems import Gamble, QuickOrSlow, TwoLines
from test_auto import gap
from test_bounds import run_checked

import upslope as up
from upslope.auto.survey import Survey
from upslope.core.rng import Rng
from upslope.core.streams import LATTICE
from upslope.simulation.meter import Meter


class Lock(up.Problem):
    """Only 30 right digits in a row pay, which random play finds once in 10¹⁸ tries."""

    actions = 4
    discount = 0.99

    def start(self, rng):
        return 0

    def step(self, right, digit, rng):
        right = right + 1 if digit == (right * right // 3) % 4 and rng.bernoulli(0.99) else 0
        return right, float(right == 30)

    def is_terminal(self, right):
        return right == 30


class Server(up.Problem):
    """An endless queue with continuous draws. Working fast costs extra."""

    actions = ("slow", "fast")
    exactly: bool = False

    def start(self, rng):
        return 0

    def step(self, jobs, fast, rng):
        rate = (1.1 + fast) * (jobs > 0)
        if self.exactly:
            arrives, time = rng.bernoulli(1 / (1 + rate)) and jobs < 200, 1 / (1 + rate)
        else:
            arrives, time = rng.random() * (1 + rate) < 1, rng.exponential(1 / (1 + rate))
        return jobs + 2 * arrives - 1, -(jobs + 12 * fast) * time, time


def test_a_reward_that_random_play_never_meets_is_found():
    assert gap(Lock(), up.train(Lock())) < 1e-6
    with pytest.warns(up.UpslopeWarning):
        assert up.train(Lock(), steps=5e5, amend=False).status == "no_effect"


def test_an_endless_state_space_with_continuous_draws_is_amended():
    result = up.train(Server(), steps=4e6)
    assert result.settings["states_planned"] > 50 and gap(Server(exactly=True), result) < 2e-3


def test_with_no_budget_it_stops_at_the_optimum_and_the_file_keeps_the_amendments(tmp_path):
    problem = up.load_problem("lost-sales", lead_time=2)
    result = up.train(problem)
    assert result.status == "converged" and gap(problem, result) < 2e-4 and len(result.policy.choices)
    result.policy.save(tmp_path / "p.npz")
    loaded = up.load_policy(tmp_path / "p.npz")
    exact = up.evaluate(problem, loaded, exact=True).reward
    assert exact == pytest.approx(up.evaluate(problem, result.policy, exact=True).reward, rel=1e-12)
    assert exact == pytest.approx(result.reward, abs=result.interval[1] - result.interval[0])
    # The network answers for states that the amendments never met.
    assert up.evaluate(up.load_problem("lost-sales", lead_time=2, demand=7.0), loaded).status == "ok"


def test_the_result_does_not_depend_on_the_threads():
    one, two = (up.train(TwoLines(), steps=2.5e6, threads=threads) for threads in (1, 2))
    assert one.settings["states_planned"] and one.reward == two.reward and one.steps <= 2.5e6
    np.testing.assert_array_equal(one.policy.choices, two.policy.choices)


@pytest.mark.parametrize(
    ("problem", "options"), [(TwoLines(), {}), (Gamble(), {}), (QuickOrSlow(), {"discount": 0.9}), (QuickOrSlow(), {})]
)
@pytest.mark.parametrize("listing", [False, True])
def test_the_estimated_model_has_the_exact_models_optimum(problem, options, listing):
    world, exact = up.prepare(problem, **options), up.build_model(problem)
    survey = Survey(world, Meter(), np.random.default_rng(0), 1 << 16, listing)
    origins = np.flatnonzero(exact.start * ~exact.terminal)
    start = np.bincount(survey.numbers_of(exact.states[origins]), exact.start[origins], survey.room)
    for _ in range(2):
        survey.widen(start, 1 << 16, up.make_policy(world, "uniform"))
        if not listing:
            survey.deepen(np.ones(survey.room), 4e6)
    assert survey.closed
    assert start.sum() * up.solve(survey.model(start)[0]).reward == pytest.approx(
        up.solve(problem, **options).reward, rel=1e-6 if listing else 0.01
    )


def test_a_lattice_stratifies_every_draw():
    streams = np.zeros((64, 3), np.uint64)
    streams[:, LATTICE] = np.arange(64, dtype=np.uint64) << np.uint64(58)
    draws = np.array([[rng.integers(64) for _ in range(5)] for rng in Rng.on_each(streams)])
    assert (np.arange(64) == np.sort(draws, axis=0).T).all() and abs(np.corrcoef(draws.T)[0, 1]) < 0.2


def test_a_step_with_too_many_paths_is_sampled_instead():
    class Dicing(TwoLines):
        def step(self, state, action, rng):
            following, reward, time = super().step(state, action, rng)
            return following, reward + 0 * rng.integers(0, 1000), time

    result = up.train(Dicing(), steps=2.5e6)
    assert result.settings["outcomes"] == "sampled" and gap(TwoLines(), result) < 1e-6


def test_hidden_states_are_not_amended():
    class Blind(TwoLines):
        def observe(self, state):
            return state[0]

    assert "states_planned" not in up.train(Blind(), steps=2e6, policy="network", amend=True).settings


def test_a_fault_in_a_state_that_the_policy_never_visits_only_ends_the_amending():
    class Short(Server):
        def step(self, jobs, fast, rng):
            arrives = rng.bernoulli(0.2 - 0.1 * fast)
            return max(jobs + 2 * arrives - 1, 0), -1 / (100 - jobs) - 0.1 * fast

    with pytest.warns(up.UpslopeWarning, match="unamended"):
        assert up.train(Short(), steps=2e6).status == "budget"


def test_a_model_is_solved():
    model = up.build_model("three-state")
    arrays = up.Model.from_arrays(np.array([np.eye(2), np.eye(2)[::-1]]), np.array([[1.0, 0.0], [3.0, 0.0]]))
    assert up.train(arrays, seconds=5).reward == pytest.approx(3.0) and gap(model, up.train(model)) < 1e-9


@pytest.mark.thorough
def test_its_kernels_stay_in_bounds():
    run_checked(
        "import upslope as up, numpy as np; from problems import MM1\n"
        "from upslope.auto.survey import Survey; from upslope.simulation.meter import Meter\n"
        "survey = Survey(up.prepare(MM1()), Meter(), np.random.default_rng(0), 16)\n"
        "shares = np.bincount(survey.numbers_of(np.arange(20.0)[:, None]), minlength=16) * 1.0\n"
        "survey.widen(shares, 1000, up.make_policy(MM1(), 'uniform'))\n"
        "survey.deepen(np.ones(16), 1e4); assert not survey.closed\n"
    )


def test_a_risk_too_rare_for_any_horizon_is_avoided_in_the_long_run():
    class Risky(up.Problem):
        actions = ("careful", "hasty")

        def start(self, rng):
            return False

        def step(self, ruined, hasty, rng):
            return ruined or rng.bernoulli(1e-9 * hasty), (1.0 + hasty + rng.bernoulli(0.5)) * (not ruined)

    assert up.evaluate(Risky(), up.train(Risky()).policy, exact=True).reward == pytest.approx(1.5)
