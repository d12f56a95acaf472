import json
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from problems import Bandit, TwoLines, first_action, near

import upslope as up


def randomised(form, seed=0):
    policy = up.make_policy(TwoLines(), form)
    return policy.with_parameters(np.random.default_rng(seed).normal(size=len(policy.parameters)))


@pytest.mark.parametrize("form", [up.Network((4, 3)), up.Linear(), up.Table()])
@pytest.mark.parametrize("deterministic", [False, True])
def test_a_policy_survives_its_file(form, deterministic, tmp_path):
    policy = randomised(form).greedy() if deterministic else randomised(form)
    policy.save(tmp_path / "policy")
    loaded = up.load_policy(tmp_path / "policy")
    assert (loaded.observation_names, loaded.action_names) == (("busy", "call"), ("refuse", "admit"))
    expected = policy.probabilities([1, 2], allowed=[True, True])
    for observation in ((1, 2), np.array([1, 2]), {"call": 2, "busy": 1}):
        assert np.array_equal(loaded.probabilities(observation, allowed=[True, True]), expected)
    assert up.compare(TwoLines(), policy, loaded, steps=1 << 16).gain == 0


class Wide(up.Problem):
    actions = 2000

    def start(self, rng):
        return 0

    def allowed(self, state, action):
        return action == 7 or action == 1500

    def step(self, state, action, rng):
        return 0, float(action == 1500) + 1e6 * (action != 7 and action != 1500)


def test_forbidden_actions_get_exactly_nothing(tmp_path):
    scores, mask = np.zeros((2, 2000)), np.isin(np.arange(2000), (7, 1500))
    scores[:, 1500], scores[:, 8] = np.log(3), 1e12
    up.make_policy(Wide(), "table", parameters=scores.ravel()).save(tmp_path / "wide.npz")
    policy = up.load_policy(tmp_path / "wide.npz")
    chances = policy.probabilities(0, allowed=mask)
    assert chances[mask] == pytest.approx([0.25, 0.75]) and not chances[~mask].any()
    assert near(up.evaluate(Wide(), policy, steps=1 << 16), 0.75)
    agent = policy.start(seed=0)
    assert {agent.act(0, allowed=mask) for _ in range(50)} == {7, 1500}
    with pytest.raises(up.PolicyError, match="pass allowed="):
        agent.act(0)


def test_acting_imports_only_numpy(tmp_path):
    randomised(up.Network(3)).save(tmp_path / "policy.npz")
    program = (
        "import sys, upslope as up; print(up.load_policy('policy.npz').start(0).act((2, 1), allowed=[True, False]));"
        "print({'numba', 'scipy', 'typer', 'platformdirs'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True) == "0\nset()\n"


def test_a_feature_policy_takes_its_code_again(tmp_path):
    up.make_policy(Bandit(), up.Features(first_action, [np.log(3)])).save(tmp_path / "own.npz")
    with pytest.raises(up.PolicyError, match="first_action"):
        up.load_policy(tmp_path / "own.npz")
    assert up.load_policy(tmp_path / "own.npz", features=first_action).probabilities(0) == pytest.approx([0.75, 0.25])


def test_a_mismatched_policy_is_refused():
    with pytest.raises(up.PolicyError, match=r"observes \(busy, call\), but the problem shows \(x\)"):
        up.evaluate(Bandit(), randomised(up.Linear()))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "policy.npz"
    randomised(up.Network(3)).save(path)
    return path


@given(st.data())
def test_a_damaged_file_is_refused_or_unharmed(saved, data):
    content = bytearray(saved.read_bytes())
    content[data.draw(st.integers(0, len(content) - 1))] ^= data.draw(st.integers(1, 255))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "damaged.npz").write_bytes(content[: data.draw(st.sampled_from([None, None, 0, 500]))])
        try:
            assert np.array_equal(up.load_policy(f"{folder}/damaged.npz").parameters, up.load_policy(saved).parameters)
        except up.PolicyError as error:
            assert "damaged.npz" in str(error)


def test_pickles_and_later_versions_are_refused(saved, tmp_path):
    with np.load(saved) as archive:
        arrays = dict(archive)
    np.savez(tmp_path / "pickled.npz", **arrays | {"centre": np.array([print], object)})
    with pytest.raises(up.PolicyError, match="damaged"):
        up.load_policy(tmp_path / "pickled.npz")
    header = json.dumps(json.loads(arrays["header"].tobytes()) | {"version": 99}).encode()
    np.savez(tmp_path / "later.npz", **arrays | {"header": np.frombuffer(header, np.uint8)})
    with pytest.raises(up.PolicyError, match="version 99"):
        up.load_policy(tmp_path / "later.npz")


def test_a_failed_save_keeps_the_old_file(saved, monkeypatch):
    before, policy = saved.read_bytes(), up.load_policy(saved)

    def fill_disk(file, **arrays):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np, "savez", fill_disk)
    with pytest.raises(up.InputError, match="No space"):
        policy.save(saved)
    assert saved.read_bytes() == before and list(saved.parent.iterdir()) == [saved]


class Paired(up.Problem):
    actions = up.Choices(a=2, b=("x", "y"))

    def start(self, rng):
        return 0

    def step(self, state, action, rng):
        return 0, 3.0 * action.a - action.b


def test_a_result_with_choices_and_a_loaded_policy_pickle(tmp_path):
    result = up.solve(Paired())
    result.policy.save(tmp_path / "policy.npz")
    for policy in (result.policy, up.load_policy(tmp_path / "policy.npz")):
        assert policy.start().act([0]) == (1, 0)
        assert policy.probabilities([0], allowed=[[True, False], [False, False]])[0] == 1
        assert pickle.loads(pickle.dumps(policy)).start().act([0]).a == 1
    assert pickle.loads(pickle.dumps(result)).reward == 3
