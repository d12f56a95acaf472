"""Enumeration, exact evaluation, and models as simulators."""

import csv
from typing import NamedTuple

import pytest
from command import answer, run
from models import random_arrays
from problems import MM1, Bandit, Gamble, QuickOrSlow, TwoLines, near
from scipy import stats

import upslope as up


@pytest.mark.parametrize(
    ("problem", "options", "truth"),
    [
        ("three-state", {}, 0.8),
        ("call-admission", {}, 0.804657),
        ("tandem-queue", {}, -6.331690),
        ("tandem-queue", {"discount": 0.99}, -288.495698),
        (TwoLines(), {}, 46 / 11),
        (QuickOrSlow(), {}, 3),
        (QuickOrSlow(), {"discount": 0.9}, 30),
        (Gamble(), {}, 3),
        (Gamble(), {"average": True}, 2),
    ],
)
def test_known_optima(problem, options, truth):
    result = up.solve(problem, **options)
    assert result.status == "optimal" and result.reward == pytest.approx(truth, abs=1e-6)
    assert up.evaluate(problem, result.policy, exact=True, **options).reward == pytest.approx(truth, abs=1e-6)
    assert near(up.evaluate(problem, result.policy, steps=1 << 21, **options), truth, widths=3)


@pytest.mark.parametrize(("penalty", "costs"), [(4, (4.041, 4.395, 4.599, 4.7285)), (9, (5.438, 6.094, 6.531, 6.8359))])
def test_lost_sales_optima(penalty, costs):
    for lead_time, cost in enumerate(costs, 1):
        problem = up.load_problem("lost-sales", lead_time=lead_time, penalty=penalty)
        assert up.solve(problem).reward == pytest.approx(-cost, abs=5e-5 if lead_time == 4 else 5e-4)


def test_exact_scores_of_rules_and_measures():
    result = up.compare("call-admission", "classic", "always_accept", exact=True)
    assert [score.reward for score in result.policies] == pytest.approx([0.691563, 0.784499], abs=1e-6)
    assert result.gain_interval == pytest.approx([0.092936] * 2, abs=2e-6)
    erlang = stats.poisson.pmf(10, 9.7) / stats.poisson.cdf(10, 9.7)
    assert result.measures["calls_lost"].value == pytest.approx(erlang * 4.8 / 10.8)
    assert up.evaluate(Bandit(), lambda state, rng: rng.binomial(2, 0.5) == 0, exact=True).reward == pytest.approx(0.75)


def test_a_rule_need_only_work_where_it_goes():
    def one_at_a_time(state):
        return state.busy != 1 and state.call == 1  # not allowed with two busy, which never happens

    assert up.evaluate(TwoLines(), one_at_a_time, exact=True).reward == pytest.approx(2.5)


def drawing(draw):
    class Drawing(up.Problem):
        actions = 1

        def start(self, rng):
            return 0

        def is_terminal(self, state):
            return state > 0

        def step(self, state, action, rng):
            return 1 + draw(rng), 0.0

    return Drawing()


@pytest.mark.parametrize(
    ("draw", "truth"),
    [
        (lambda rng: rng.poisson(300.0), stats.poisson(300)),
        (lambda rng: rng.poisson(0), stats.randint(0, 1)),
        (lambda rng: rng.binomial(5000, 0.4), stats.binom(5000, 0.4)),
        (lambda rng: rng.geometric(0.3), stats.geom(0.3)),
        (lambda rng: rng.binomial(rng.poisson(4), 0.5), stats.poisson(2)),
        (lambda rng: rng.integers(2) + rng.bernoulli(0.5) + rng.categorical((1, 1, 0)), stats.binom(3, 0.5)),
    ],
)
@pytest.mark.parametrize("compiled", [True, False])
def test_draws_enumerate_to_their_distributions(draw, truth, compiled):
    model = up.build_model(up.prepare(drawing(draw), compiled=compiled))
    counts = model.states[model.successors, 0] - 1
    assert model.probabilities == pytest.approx(truth.pmf(counts), abs=1e-11) and truth.pmf(counts).sum() > 1 - 1e-11


class Clock(NamedTuple):
    jobs: int
    day: int


def test_refusals_name_the_cause():
    class Ageing(Bandit):
        def start(self, rng):
            return Clock(0, 0)

        def step(self, state, action, rng):
            return Clock(rng.integers(50), state.day + 1), 0

    with pytest.raises(up.TooLargeError, match=r"(?s)250,000 transitions.*grows most is day.*max-states"):
        up.solve(Ageing(), max_states=5000)
    with pytest.raises(up.TooLargeError, match=r"(?s)rng\.exponential.*problems\.py:\d+"):
        up.solve(MM1())
    with pytest.raises(up.TooLargeError, match="transitions"):
        up.solve(drawing(lambda rng: rng.integers(10**12) % 2), max_states=1000)


def test_a_partly_observed_optimum_is_only_a_bound():
    class Noisy(up.Problem):
        actions = 2

        def start(self, rng):
            return 0

        def observe(self, side, rng):
            return side if rng.bernoulli(0.8) else 1 - side

        def step(self, side, guess, rng):
            return rng.integers(2), float(guess == side)

    result = up.solve(Noisy())
    assert result.status == "upper_bound" and result.reward == pytest.approx(1)
    assert up.evaluate(Noisy(), lambda seen: seen, exact=True).reward == pytest.approx(0.8)
    assert near(up.evaluate(up.build_model(Noisy()), lambda seen: seen, steps=1 << 18), 0.8)


@pytest.mark.parametrize("problem", [TwoLines(), Gamble(), "call-admission"])
def test_a_model_simulates_like_its_problem(problem):
    model = up.build_model(problem)
    assert near(up.evaluate(model, "uniform", steps=1 << 20), up.evaluate(problem, "uniform", exact=True).reward)


def test_learners_accept_arrays_and_report_the_gap():
    model = up.Model.from_arrays(*random_arrays(5), discount=0.9)
    result = up.train(model, "conjpomdp", policy="table", seconds=1)
    assert result.optimum == pytest.approx(up.solve(model).reward) and result.gap < 0.01
    assert near(result, result.exact_reward, widths=3)


def test_a_solved_policy_refuses_observations_that_it_never_met():
    policy = up.solve(up.load_problem("tandem-queue", capacity=3)).policy
    for exact in (False, True):
        with pytest.raises(up.PolicyError, match=r"no action for Queues\("):
            up.evaluate(up.load_problem("tandem-queue", capacity=5), policy, exact=exact)


def test_solve_saves_files_that_evaluate_and_spreadsheets_read(tmp_path):
    solved = answer("solve", "lost-sales", "--set", "lead_time=2", "--out", tmp_path / "p.npz")
    scored = answer("evaluate", "lost-sales", tmp_path / "p.npz", "--set", "lead_time=2", "--exact")
    assert scored["reward"] == pytest.approx(solved["reward"], abs=1e-6) and scored["coverage"] == 1
    answer("solve", "call-admission", "--out", tmp_path / "p.csv")
    rows = list(csv.reader((tmp_path / "p.csv").read_text().splitlines()))
    assert rows[:2] == [["calls[0]", "calls[1]", "calls[2]", "asking", "action"], ["0", "0", "0", "0", "accept"]]
    capped = run("solve", "call-admission", "--method", "value", "--max-iterations", 3, "--out", tmp_path / "no.npz")
    assert capped.returncode == 1 and not (tmp_path / "no.npz").exists()


def test_names_in_a_table_never_become_formulas(tmp_path):
    model = up.Model.from_arrays([[[1]], [[1]]], [[0, 1]], actions=["wait", "=HYPERLINK(1)"])
    up.write_table(up.solve(model).policy, tmp_path / "p.csv")
    assert (tmp_path / "p.csv").read_text().splitlines() == ["x,action", "0,'=HYPERLINK(1)"]
