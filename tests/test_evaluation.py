import numpy as np
import pytest
from problems import MM1, Bandit, Gamble, QuickOrSlow, TwoLines, near

import upslope as up


def test_call_admission_has_its_known_rewards_and_gain():
    result = up.compare("call-admission", "classic", "always_accept", steps=1 << 23)
    assert near(result.policies[0], 0.691563) and near(result, 0.784499)
    low, high = result.gain_interval
    assert abs(result.gain - (0.784499 - 0.691563)) < high - low
    assert result.measures["calls_lost"].gain_interval[1] < 0


def test_common_numbers_cancel_exactly_for_equal_policies():
    assert up.compare(TwoLines(), "uniform", "uniform", steps=1 << 16).gain_interval == (0, 0)


def test_durations_give_the_rate():
    assert near(up.evaluate(TwoLines(), lambda s: s.busy < 2 if s.call == 1 else s.call == 2 and s.busy == 0), 46 / 11)
    assert near(up.evaluate(QuickOrSlow(), "uniform", steps=1 << 20), 13 / 6)


class Instant(up.Problem):
    actions = ("go on", "spin")

    def start(self, rng):
        return 0

    def step(self, state, action, rng):
        return (state, 1.0, 0.0) if action else (1 - state, rng.random(), 2.0 * state)


def test_steps_of_no_duration_count_but_a_cycle_of_them_is_an_error():
    assert near(up.evaluate(Instant(), lambda state: "go on", steps=1 << 20), 0.5)
    for steps in (None, 4096):
        with pytest.raises(up.ProblemError, match=r"(?s)takes no time.*action spin"):
            up.evaluate(Instant(), lambda state: "spin", steps=steps)


def test_an_objective_that_never_varies_claims_no_coverage():
    result = up.evaluate(QuickOrSlow(), lambda state: 0)
    assert (result.reward, result.status, result.coverage) == (3, "no_variation", None)


@pytest.mark.parametrize(
    ("problem", "policy", "truth"), [(MM1(), "uniform", 9), ("call-admission", "classic", 0.691563)]
)
def test_intervals_cover(problem, policy, truth):
    world = up.prepare(problem)
    policy = up.make_policy(world, policy)
    intervals = np.array([up.evaluate(world, policy, seed=seed, steps=1 << 19).interval for seed in range(100)])
    assert 88 <= ((intervals[:, 0] <= truth) & (truth <= intervals[:, 1])).sum() <= 99


def test_an_unstable_queue_has_no_steady_state():
    with pytest.warns(up.UpslopeWarning, match="no steady state"):
        result = up.evaluate(MM1(load=1.1), "uniform", steps=1 << 22)
    assert result.status == "no_steady_state" and result.to_json()["interval"] == [None, None]


def test_a_long_period_does_not_bias_the_average():
    class Seasons(up.Problem):
        actions = 1

        def start(self, rng):
            return 0

        def step(self, day, action, rng):
            return (day + 1) % 365, (day < 73) + 1e-3 * rng.normal()

    assert near(up.evaluate(Seasons(), "uniform", steps=1 << 20), 0.2)


def test_episodes_count_whole_even_when_they_start_ended():
    result = up.compare(Gamble(), lambda ended: "cash", lambda ended: "stay", steps=1 << 20)
    assert result.objective == "total"
    assert near(result.policies[0], 0.75 * 2) and near(result, 0.75 * 4)
    assert result.measures["steps"].value == result.reward


def test_objectives_can_be_overridden():
    assert near(up.evaluate(Gamble(), lambda ended: 0, discount=0.5, steps=1 << 20), 0.75 / (1 - 0.5 * 0.75))
    assert near(up.evaluate(Gamble(), "uniform", average=True, steps=1 << 20), 1.5)
    assert near(up.evaluate(QuickOrSlow(), lambda state: "B", discount=0.9, steps=1 << 20), 10 / (1 - 0.9**5))


def test_episodes_that_never_end_give_no_answer():
    class Stuck(Bandit):
        def is_terminal(self, state):
            return state == 1

    with pytest.warns(up.UpslopeWarning, match="did not end"):
        assert up.evaluate(Stuck(), "uniform", steps=1 << 16).status == "endless_episodes"


def test_rules_get_the_arguments_that_they_name():
    def rule(state, rng, problem, allowed):
        return rng.bernoulli(problem.offset) if allowed[1] else 0

    assert near(up.evaluate(Bandit(offset=0.25), rule, steps=1 << 18), 1.0)


def test_a_rule_with_memory_is_reset_for_each_episode():
    class Twice:
        def reset(self):
            self.played = 0

        def act(self, ended):
            self.played += 1
            return "stay" if self.played == 1 else "cash"

    assert near(up.evaluate(Gamble(), Twice(), steps=1 << 14), 0.75 * (1 + 0.75 * 2))


@pytest.mark.parametrize(
    ("rule", "words"),
    [(lambda s: 1, "admit is not allowed"), (lambda s: 7, "not an action"), (lambda s: s.bsy, "AttributeError")],
)
def test_a_rules_mistake_names_its_line_and_the_observation(rule, words):
    with pytest.raises(up.ProblemError, match=rf"(?s){words}.*test_evaluation\.py.*Lines\(busy="):
        up.evaluate(TwoLines(), rule)
