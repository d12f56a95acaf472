import copy
import functools
import os
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from problems import near
from typer.testing import CliRunner

import upslope as up
from upslope.cli.main import app


def played(env, policy, episodes=20):
    totals = []
    for seed in range(episodes):
        (seen, info), agent, total, over = env.reset(seed=seed), policy.start(seed), 0.0, False
        while not over:
            action = agent.act(seen, allowed=info.get("action_mask"))
            assert env.action_space.contains(action)
            seen, reward, terminated, truncated, info = env.step(action)
            total, over = total + reward, terminated or truncated
        totals.append(total)
    return np.mean(totals)


QUESTIONS = {}


class Quiz(gym.Env):
    """One question an episode: `pay(observation, action)` is the reward."""

    def __init__(self, observation_space, action_space, pay, mask=None):
        self.observation_space, self.action_space, self.pay, self.mask = observation_space, action_space, pay, mask
        if id(observation_space) not in QUESTIONS:
            observation_space.seed(0)
            QUESTIONS[id(observation_space)] = observation_space, [observation_space.sample() for _ in range(199)]
        self.questions = QUESTIONS[id(observation_space)][1]

    def reset(self, *, seed=None, options=None):
        self.seen = self.questions[seed % len(self.questions)]
        return self.seen, {"action_mask": self.mask(self.seen)} if self.mask else {}

    def step(self, action):
        assert self.action_space.contains(action) and not (self.mask and not self.mask(self.seen)[action])
        return self.seen, self.pay(self.seen, action), True, False, {}


class Paying(gym.Env):
    observation_space, action_space = spaces.Box(0, 9, (1,)), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.steps += 1
        return np.zeros(1, np.float32), 1.0, False, self.steps == 5, {}


NESTED = spaces.Dict(
    {"the grid": spaces.Box(-1, 1, (2, 2)), "pair": spaces.Tuple((spaces.Discrete(5, start=3), spaces.MultiBinary(2)))}
)
QUIZZES = {
    "categories": (spaces.Discrete(9, start=-2), spaces.Discrete(3, start=-1), lambda s, a: float(a == s * s % 3 - 1)),
    "nested": (
        NESTED,
        spaces.MultiDiscrete([2, 3], start=[0, 1]),
        lambda s, a: (a[0] == s["pair"][1][0]) / 2 + (a[1] == 1 + s["pair"][0] % 3) / 2,
    ),
    "matrix": (
        spaces.Box(-1, 1, (2, 2)),
        spaces.Box(0, 10, (2,)),
        lambda s, a: 1 - np.sum((a - 5 - 3 * s[1]) ** 2) / 10,
    ),
    "masked": (
        spaces.Discrete(3),
        spaces.Discrete(4),
        lambda s, a: float(a == 3 - (s == 2)),
        lambda s: np.arange(4) != s + 1,
    ),
}


@pytest.mark.parametrize("name", QUIZZES)
def test_each_kind_of_space_trains_saves_and_acts(name, tmp_path):
    result = up.train(lambda: Quiz(*QUIZZES[name]), steps=2.5e4, threads=1)
    result.policy.save(tmp_path / "p.npz")
    assert result.reward > 0.85 and played(Quiz(*QUIZZES[name]), up.load_policy(tmp_path / "p.npz")) > 0.85


def test_cartpole_trains_with_default_settings():
    assert played(gym.make("CartPole-v1"), up.train("gym:CartPole-v1").policy, 5) >= 475


def test_the_gaussian_gradient_matches_its_closed_form():
    # For reward −(a − 1)² and a ~ N(m, σ²), the slopes are −2(m − 1) along m and −2σ² along log σ.
    make = Quiz(spaces.Box(0, 0.01, (1,)), spaces.Box(-np.inf, np.inf, (1,)), lambda s, a: -(float(a[0] - 1) ** 2))
    make = functools.partial(copy.copy, make)

    found = up.gpomdp(make, up.make_policy(make, "linear"), beta=0.0, steps=1 << 15, threads=1)
    np.testing.assert_allclose(found.gradient[[1, 3]], [2.0, -2 * 0.6**2], atol=0.08)
    assert up.evaluate(make, lambda seen: 0.5, steps=1024).reward == -0.25
    assert near(up.evaluate(make, "uniform", steps=1 << 14), -4 / 3)


@pytest.mark.parametrize("mode", [None, *gym.vector.AutoresetMode])
def test_truncation_is_not_termination(mode):
    source = (
        Paying
        if mode is None
        else gym.wrappers.vector.RecordEpisodeStatistics(gym.vector.SyncVectorEnv([Paying] * 2, autoreset_mode=mode))
    )
    assert up.evaluate(source, "uniform", steps=1024, threads=1).reward == 5
    assert up.evaluate(source, "uniform", discount=0.9, steps=1024, threads=1).reward == pytest.approx(10, abs=0.01)


def test_a_time_limit_is_lifted_under_a_discount_and_values_bootstrap():
    class Counting(Paying):
        def step(self, action):
            self.steps += 1
            return np.zeros(1, np.float32), float(self.steps > 5), False, False, {}

    limited = gym.wrappers.TimeLimit(Counting(), 5)
    assert up.evaluate(limited, "uniform", discount=0.9, steps=1024).reward == pytest.approx(10 * 0.9**5, abs=0.01)
    assert up.lstd(Paying, "uniform", discount=0.9, steps=1 << 13).value([0.0]) == pytest.approx(10, abs=0.3)


@pytest.mark.parametrize(
    "name", ["FrozenLake-v1", "FrozenLake8x8-v1", next(key for key in gym.registry if key.startswith("Taxi"))]
)
def test_toy_text_matches_plain_value_iteration(name):
    env = gym.make(name).unwrapped
    rows = [(s, a, *outcome) for s in env.P for a in env.P[s] for outcome in env.P[s][a]]
    states, actions, chances, following, rewards, ends = map(np.array, zip(*rows, strict=True))
    values = np.zeros(len(env.P))
    for _ in range(2500):
        worths = np.zeros((len(values), env.action_space.n))
        np.add.at(worths, (states, actions), chances * (rewards + 0.99 * ~ends * values[following]))
        values = worths.max(axis=1)
    assert up.solve(f"gym:{name}", discount=0.99).reward == pytest.approx(env.initial_state_distrib @ values, abs=1e-6)


def test_a_table_trains_for_the_real_environment_unless_a_wrapper_departs_from_it():
    result = up.train("gym:FrozenLake-v1")
    assert result.interval[0] < 0.745 and result.reward > 0.7
    with pytest.raises(up.TooLargeError, match="no table"):
        up.solve(gym.wrappers.TransformReward(gym.make("FrozenLake-v1"), lambda reward: reward - 1))


def test_processes_give_the_same_policy_as_one():
    one, two = (up.train("gym:CartPole-v1", steps=1.5e4, threads=threads) for threads in (1, 2))
    np.testing.assert_array_equal(one.policy.parameters, two.policy.parameters)
    assert one.reward == two.reward


def test_lanes_of_a_slow_problem_run_in_other_processes():
    class Telling(Paying):
        def step(self, action):
            return np.zeros(1, np.float32), float(os.getpid() != parent), True, False, {}

    parent = os.getpid()
    assert [up.evaluate(Telling, "uniform", steps=1024, threads=threads).reward for threads in (1, 2)] == [0, 1]


@pytest.mark.parametrize("fault", ["raise", "die"])
def test_a_crash_keeps_the_best_policy(fault, tmp_path):
    class Crashing(gym.Wrapper):
        def step(self, action):
            if (tmp_path / "now").exists():
                os._exit(9) if fault == "die" else [][0]
            return self.env.step(action)

    with pytest.raises(up.SimulatorError, match="died" if fault == "die" else "IndexError") as caught:
        up.train(
            lambda: Crashing(gym.make("CartPole-v1")),
            threads=2,
            checkpoint=tmp_path / "p.npz",
            progress=lambda progress: (tmp_path / "now").touch(),
        )
    np.testing.assert_array_equal(caught.value.policy.parameters, up.load_policy(tmp_path / "p.npz").parameters)


def test_bad_input_is_named(monkeypatch):
    for arguments, words in (
        (["train", "gym:CartPol-v1"], "CartPole"),
        (["train", "gym:Pendulum-v1", "--method", "sarsa"], "continuous actions need"),
        (["solve", "gym:CartPole-v1"], "no table"),
        (["train", "gym:CartPole-v1", "--set", "gravity=3"], "gravity"),
    ):
        shown = CliRunner().invoke(app, arguments)
        assert shown.exit_code == 2 and words in shown.stderr
    with pytest.raises(up.ProblemError, match=r"Text.*not supported"):
        up.train(Quiz(spaces.Text(3), spaces.Discrete(2), max))
    monkeypatch.setitem(sys.modules, "gymnasium", None)
    with pytest.raises(up.InputError, match=r"pip install .upslope\[gym\]"):
        up.load_problem("gym:CartPole-v1")
