import json
import os
import pickle
import shutil
import signal

import numpy as np
import pytest
from typer.testing import CliRunner

import upslope as up
from upslope import backgammon as bg
from upslope.backgammon import training
from upslope.backgammon.net import SHIPPED
from upslope.cli.main import app


@pytest.fixture(autouse=True)
def short_measurements(monkeypatch):
    monkeypatch.setattr(training, "_FINAL_GAMES", 100)
    monkeypatch.setattr(training, "_GAMES_A_LOOK", 100)


def same(first, second):
    return all(np.array_equal(a, b) for a, b in zip(first.net.layers, second.net.layers, strict=True))


def command(*arguments):
    return CliRunner().invoke(app, ["backgammon", *map(str, arguments)], catch_exceptions=False)


def interrupted_at(games):
    return lambda played, *_: played >= games and signal.raise_signal(signal.SIGINT)


@pytest.mark.parametrize("outputs", [1, 5])
def test_self_play_learns_from_nothing(outputs):
    untrained, trained = (bg.train(games, hidden=20, outputs=outputs) for games in (1, 4000))
    assert bg.match(trained.player, untrained.player, 200).win_rate > 0.9
    assert trained.history[-1].games == trained.games == 4000


def test_threads_and_interruptions_do_not_change_the_net(tmp_path):
    out, whole = tmp_path / "net.npz", bg.train(600, hidden=9, threads=1)
    stopped = bg.train(600, hidden=9, threads=3, out=out, progress=interrupted_at(200))
    assert stopped.status == "interrupted" and 200 <= stopped.games < 600
    assert same(bg.Player.load(out), stopped.player)
    bg.train(600, out=out, progress=interrupted_at(400))
    resumed = bg.train(600, hidden=9, out=out)
    assert resumed.resumed_from >= 400 and same(resumed.player, whole.player)
    assert not same(bg.train(600, hidden=9, seed=1).player, whole.player)


def test_a_crash_leaves_a_checkpoint_that_other_settings_cannot_overwrite(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "_CHECKPOINT_SECONDS", 0.0)
    out = tmp_path / "net.npz"
    with pytest.raises(ZeroDivisionError):
        bg.train(500, hidden=9, out=out, progress=lambda played, *_: 1 / (played < 50))
    kept = out.read_bytes()
    for games, settings, cause in ((500, {"hidden": 10}, "with hidden 9, not 10"), (300, {}, "--resume goes on")):
        with pytest.raises(up.InputError, match=cause):
            bg.train(games, out=out, **settings)
    assert out.read_bytes() == kept
    assert bg.train(100, out=out, resume=True).resumed_from >= 50
    assert bg.train(120, out=out, resume=True).resumed_from == 100
    assert bg.train(120, out=out).resumed_from == 0


def test_damaged_nets_are_refused_and_left_alone(tmp_path):
    with np.load(SHIPPED) as file:
        arrays = dict(file)
    header = json.loads(arrays["header"].tobytes())
    later = np.frombuffer(json.dumps(header | {"version": 2}).encode(), np.uint8)
    path = tmp_path / "net.npz"
    for changes, cause in (
        ({"hidden": arrays["hidden"][:-1]}, "wrong shape"),
        ({"output": arrays["output"] * np.float32("nan")}, "not finite"),
        ({"header": later}, "format version 2"),
    ):
        np.savez(path, **arrays | changes)
        with pytest.raises(up.PolicyError, match=cause):
            bg.Player.load(path)
    path.write_bytes(cut := SHIPPED.read_bytes()[:5000])
    with pytest.raises(up.PolicyError, match="left as it is"):
        bg.train(10, out=path)
    assert path.read_bytes() == cut


def test_an_empty_file_numpy_numbers_and_pickling_are_fine(tmp_path):
    (out := tmp_path / "net.npz").touch()
    result = bg.train(5e1, hidden=np.int64(9), seed=np.int64(1), out=out)
    assert same(pickle.loads(pickle.dumps(result)).player, bg.Player.load(out))
    assert "total" in result._repr_html_()


def test_the_shipped_net_is_small_and_knows_the_openings():
    assert SHIPPED.stat().st_size < 1_000_000
    book = {(3, 1): "8/5 6/5", (4, 2): "8/4 6/4", (6, 1): "13/7 8/7", (5, 3): "8/3 6/3", (6, 5): "24/13"}
    assert {roll: bg.Player.load().rank(bg.START_ID, *roll, plies=1)[0].notation for roll in book} == book


def test_paired_dice_cancel_between_equals_and_matches_are_antisymmetric():
    assert bg.match("default", SHIPPED, 100).interval == (0, 0)
    one, other = bg.match("default", "random", 601, threads=1), bg.match("random", "default", 601, threads=2)
    assert one.games == 602 and one.reward == -other.reward > 2
    assert one.reward == pytest.approx(sum(points * count for points, count in one.outcomes.items()) / one.games)
    assert bg.match("default", "random", 2).interval == (-3, 3)


def test_gnubg_plays_legally_and_well():
    if not shutil.which("gnubg", path=os.environ["PATH"] + os.pathsep + "/usr/games"):
        assert not os.environ.get("CI"), "CI must have gnubg"
        pytest.skip("gnubg is not installed")
    assert bg.match("gnubg", "random", 60).reward > 2
    assert abs(bg.match("default", "gnubg", 200).reward) < 0.35


def test_commands(tmp_path):
    out = tmp_path / "net.npz"
    trained = json.loads(command("train", "--games", "1e2", "--inputs", "Expert", "--out", out, "--json").stdout)
    assert (trained["games"], trained["settings"]["inputs"]) == (100, "expert") and trained["seconds"] > 0
    played = json.loads(command("match", "default", out, "--games", 100, "--json").stdout)
    assert 0 < played["interval"][0] < played["reward"]
    hinted = json.loads(command("hint", "start", "3", "1", "--move", "24/20", "--json").stdout)
    assert hinted["moves"][0]["notation"] == "8/5 6/5" and 0.1 < hinted["lost"] < 0.3
    assert "8/5 6/5" in command("hint", bg.START_ID, "1-3").stdout.splitlines()[1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["hint", "start", "71"], "from 1 to 6"),
        (["hint", "start", "311"], "not a roll"),
        (["match", "default", "nothing.npz"], "cannot read nothing.npz"),
        (["match", "default", "random", "--games", 0], "games must be"),
        (["train", "--games", 5, "--out", "x.npz", "--hidden", 10**6], "hidden must be"),
        (["train", "--games", 5, "--out", "x.npz", "--lambda", 2], "lambda must be"),
    ],
)
def test_bad_arguments_exit_with_the_cause(arguments, cause):
    finished = command(*arguments)
    assert finished.exit_code == 2 and cause in finished.stderr
