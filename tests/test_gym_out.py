import copy
import functools
import math
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from problems import Gamble, TwoLines

import upslope as up
from upslope.catalog import BUILT_IN

EXAMPLES = Path(__file__).parent.parent / "examples"
unaware_of_masks = pytest.mark.filterwarnings("ignore:.*nearest allowed action")


def insist(condition):
    if not condition:
        raise ValueError("the contract rules this call out")


class Budget(up.Problem):
    """Spend at most what is left on two goods. Its methods fail on anything that the contract rules out."""

    actions = up.Choices(a=3, b=4)

    def start(self, rng):
        return 3

    def observe(self, left, rng):
        insist(left > 0)
        return rng.normal(left, 0.1)

    def allowed(self, left, buy):
        insist(left > 0)
        return 0 < buy.a + buy.b <= left

    def step(self, left, buy, rng):
        insist(0 < buy.a + buy.b <= left)
        return left - buy.a - buy.b, 10.0 * buy.a + buy.b

    def is_terminal(self, left):
        return left == 0


class Climb(up.Problem):
    """Random play crosses neither side of the first number's bounds, and the top of the second's."""

    actions = 2
    bounds = ((0, 40), (0, 1))

    def start(self, rng):
        return 0, 0

    def step(self, state, action, rng):
        return ((state[0] + 1) * action, state[1] + 1), 0.0


OTHERS = {
    "masked": TwoLines,
    "choices": Budget,
    "episodic": Gamble,
    "pomdp": EXAMPLES / "tiger.pomdp",
    "arrays": up.Model.from_arrays(np.full((2, 3, 3), 1 / 3), np.arange(6.0).reshape(3, 2)),
    "enumerated": None,
}


@functools.cache
def world(name, compiled=True):
    problem = up.build_model(world("masked", False)) if name == "enumerated" else OTHERS.get(name, name)
    return up.prepare(problem, compiled=compiled)


@unaware_of_masks
@pytest.mark.filterwarnings("ignore:.*space m..imum value is .?infinity", "ignore:.*not having a spec")
@pytest.mark.parametrize("name", [*BUILT_IN, *OTHERS])
def test_gymnasiums_checker_passes(name):
    check_env(up.to_gym(world(name, compiled=name in OTHERS)))  # Compiling every built-in problem would be slow.


@unaware_of_masks
@pytest.mark.parametrize("name", OTHERS)
def test_the_vector_form_is_gymnasiums_vector_of_single_forms(name):
    ours = up.to_gym_vector(world(name), 5, max_episode_steps=3)
    theirs = SyncVectorEnv([lambda: up.to_gym(world(name, False), max_episode_steps=3)] * 5)
    assert ours.metadata["autoreset_mode"] == theirs.metadata["autoreset_mode"] == AutoresetMode.NEXT_STEP
    assert (ours.observation_space, ours.action_space) == (theirs.observation_space, theirs.action_space)
    ours.action_space.seed(0)
    some = np.array([True, False, False, True, False])
    for seed, options in [(7, {}), (None, {}), (None, {"reset_mask": some}), ([3, None, 1, 1, 9], {})]:
        assert data_equivalence(*(envs.reset(seed=seed, options=dict(options))[0] for envs in (ours, theirs)))
        for _ in range(15):
            actions = ours.action_space.sample()
            (*got, info), (*expected, wanted) = ours.step(actions), theirs.step(actions)
            assert data_equivalence(got, expected) and got[0] in ours.observation_space
            assert data_equivalence({key: info[key] for key in wanted}, wanted)  # Theirs omits keys that no lane has.


@pytest.mark.parametrize(("name", "live_starts"), [("masked", 1), ("episodic", 0.75)])
def test_random_play_scores_what_evaluate_says(name, live_starts):
    envs, rng = up.to_gym_vector(world(name), 256, forbidden="raise"), np.random.default_rng(0)
    _, info = envs.reset(seed=0)
    reward = spent = 0.0
    for _ in range(600):
        mask = info["action_mask"]
        _, rewards, terminated, _, info = envs.step((rng.random(mask.shape) * mask).argmax(axis=1))
        reward += rewards.sum()
        spent += (terminated if name == "episodic" else info["duration"]).sum()
    expected = up.evaluate(world(name), "uniform", exact=True).reward
    assert live_starts * reward / spent == pytest.approx(expected, rel=0.01)


def rewards_of(env, steps=30):
    return [env.step(1)[1] for _ in range(steps)]


def test_seeds_and_copies_repeat_a_run():
    env, runs = up.to_gym(world("pomdp")), []
    for seed in (1, None, 2, 1, None):
        env.reset(seed=seed)
        runs.append(rewards_of(env))
    assert runs[:2] == runs[3:] and runs[0] != runs[1] and runs[0] != runs[2]
    twin = copy.deepcopy(env)
    assert rewards_of(env) == rewards_of(twin)


def test_a_time_limit_truncates_and_never_terminates():
    env = up.to_gym(world("pomdp"))
    env.reset(seed=0)
    assert [env.step(0)[2:4] for _ in range(1000)] == [(False, False)] * 999 + [(False, True)]
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)
    assert up.to_gym(world("pomdp"), max_episode_steps=math.inf).max_episode_steps == math.inf
    assert up.to_gym(world("episodic")).max_episode_steps == math.inf


def test_a_pomdp_has_labelled_observations():
    env = up.to_gym(world("pomdp"))
    assert env.observation_space == spaces.Discrete(3) and env.discount == world("pomdp").discount
    assert env.labels[env.reset(seed=0)[0]] is None
    assert env.labels[env.step(0)[0]] in world("pomdp").spaces.labels


def test_a_forbidden_action_is_replaced_by_the_nearest_or_refused():
    env = up.to_gym(world("choices"))
    assert env.action_space == spaces.MultiDiscrete([3, 4])
    env.reset(seed=0)
    seen, reward, *_, info = env.step((2, 0))
    assert reward == 20 and not info["forbidden"]
    assert np.flatnonzero(info["action_mask"]).tolist() == [1, 4]
    assert env.action_masks().tolist() == [True, True, False, True, True, False, False]
    with pytest.warns(up.UpslopeWarning, match="forbids action a=2, b=0"):
        last, reward, terminated, _, info = env.step((2, 0))
    assert (reward, terminated, info["forbidden"], info["action"].tolist()) == (10, True, True, [1, 0])
    assert last == seen

    strict = up.to_gym(world("choices"), forbidden="raise", flat_actions=True)
    seen, info = strict.reset(seed=0)
    with pytest.raises(up.InputError, match="forbids action a=0, b=0"):
        strict.step(0)
    assert strict.step(4)[1] == 10
    chances = up.make_policy(world("choices"), "uniform").probabilities(seen, allowed=info["action_mask"])
    assert ((chances > 0) == info["action_mask"]).all()


def test_bounds_are_kept_only_where_they_hold():
    climb = up.prepare(Climb, compiled=False)
    env = up.to_gym(climb)
    assert (env.observation_space.low.tolist(), env.observation_space.high.tolist()) == ([0, 0], [40, math.inf])
    assert not up.to_gym(climb, bounded=False).observation_space.bounded_below.any()
    env.reset(seed=0)
    rewards_of(env, 40)
    with pytest.warns(up.UpslopeWarning, match="outside its bounds"):
        assert env.step(1)[0][0] == 41


@pytest.mark.parametrize(("name", "shown"), [("mountain-car", True), ("hill-car", False)])
def test_a_terminal_state_is_shown_if_it_lies_in_the_space(name, shown):
    env = up.to_gym(world(name, False), max_episode_steps=500)
    (seen, _), terminated = env.reset(seed=0), False
    while not terminated:
        before, (seen, _, terminated, _, _) = seen, env.step((env.action_space.n - 1) * (seen[1] > 0))
        assert seen in env.observation_space
    assert (seen != before).any() == shown


@pytest.mark.parametrize("action", [-1, 3, 0.5, "listen", [0, 1], None])
def test_an_action_outside_the_space_is_refused(action):
    env = up.to_gym(world("pomdp"))
    env.reset(seed=0)
    with pytest.raises(up.InputError, match=r"integers in Discrete\(3\)"):
        env.step(action)


@pytest.mark.parametrize("options", [{"num_envs": 0}, {"max_episode_steps": 0.5}, {"forbidden": "ignore"}])
def test_bad_options_are_refused(options):
    with pytest.raises(up.InputError, match=next(iter(options))):
        up.to_gym_vector(world("pomdp"), **{"num_envs": 2} | options)


def test_a_missing_extra_names_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "gymnasium", None)
    with pytest.raises(up.InputError, match=r'pip install "upslope\[gym\]"'):
        up.to_gym("cartpole")
