"""Writing .pomdp and .mdp files."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from models import assert_same_source

import upslope as up

TIGER = Path(__file__).parent.parent / "examples/tiger.pomdp"
P, R = np.array([[[0.5, 0.5], [0, 1]], [[0.9, 0.1], [0.3, 0.7]]]), np.array([[1, 1 / 3], [0, -2e-7]])


class Place(NamedTuple):
    row: int
    lit: bool


class Corridor(up.Problem):
    starts: int = 1
    actions = ("go left", "reset")
    discount = 0.9

    def start(self, rng):
        return Place(rng.integers(0, self.starts), False)

    def step(self, state, action, rng):
        return Place(max(-1, state.row + 2 * action - 1), rng.bernoulli(0.3)), 1.0 * state.lit - 0.5 * action

    def is_terminal(self, state):
        return state.row == 3

    def observe(self, state, rng):
        return rng.bernoulli(0.8 if state.row > 0 else 0.1)


@pytest.fixture
def reread(tmp_path):
    def written(problem, **options):
        first, second = tmp_path / "first.pomdp", tmp_path / "second.pomdp"
        up.write_pomdp(problem, first, **options)
        model = up.load_problem(first)
        up.write_pomdp(model, second)
        assert first.read_bytes() == second.read_bytes()
        return model

    return written


def figures(problem, **options):
    return up.solve(problem, **options).reward, up.evaluate(problem, "uniform", exact=True, **options).reward


def test_a_file_comes_back_unchanged(reread):
    assert_same_source(reread(TIGER), up.load_problem(TIGER))
    assert reread(TIGER, discount=0.5).discount == 0.5
    assert reread(TIGER, average=True).objective == "average"


@pytest.mark.parametrize("start", [1, [0.5, 0.5], [0.25, 0.75]])
def test_arrays_come_back_unchanged(reread, start):
    model = up.Model.from_arrays(P, R, start=start, discount=0.9)
    back = reread(model)
    for name in ("start", "rewards", "successors", "probabilities", "first_outcome", "discount"):
        np.testing.assert_equal(getattr(back, name), getattr(model, name))
    best = up.solve(model)
    assert up.evaluate(back, best.policy, exact=True).reward == pytest.approx(best.reward)


@pytest.mark.parametrize("options", [{}, {"average": True}])
def test_a_partly_observed_episodic_problem_keeps_its_values(reread, options):
    back = reread(Corridor(), **options)
    assert figures(back) == pytest.approx(figures(Corridor(), **options), abs=1e-6)
    assert back.source.actions == ("go_left", "reset_2")
    assert {"row_0_lit_0", "row_-1_lit_1"} <= set(back.source.states)
    assert back.partly_observed


def test_total_reward_needs_a_discount_of_one_to_read(reread):
    model = up.Model.from_arrays(P, R, terminal=[1])
    with pytest.warns(up.UpslopeWarning, match="--discount 1"):
        back = reread(model)
    assert figures(back, discount=1) == pytest.approx(figures(model))


def test_names_are_made_legal_and_distinct(reread):
    model = up.Model.from_arrays(np.ones((5, 1, 1)), np.zeros((1, 5)), actions=["a b", "a_b", "a:b", "7", "#"])
    assert reread(model).source.actions == ("a_b_2", "a_b", "a_b_3", "x7", "x")


@pytest.mark.parametrize(
    ("problem", "message"),
    [
        (lambda: up.Model.from_arrays(P, R, allowed=[[1, 1], [1, 0]]), "state 1 forbids action 1"),
        (lambda: up.Model.from_arrays(P, R, durations=[1, 2]), "durations"),
        (lambda: Corridor(starts=2), "no observation before the first action"),
    ],
)
def test_a_refusal_leaves_the_old_file(tmp_path, problem, message):
    (path := tmp_path / "old.pomdp").write_text("old")
    with pytest.raises(up.InputError, match=message):
        up.write_pomdp(problem(), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_file_too_long_to_read_is_not_written(tmp_path, monkeypatch):
    monkeypatch.setattr("upslope.formats.pomdp.writer.MAX_BYTES", 200)
    with pytest.raises(up.TooLargeError, match="read back"):
        up.write_pomdp(TIGER, tmp_path / "long.pomdp")
    assert not list(tmp_path.iterdir())
