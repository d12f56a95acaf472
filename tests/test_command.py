import functools
import signal
import subprocess
import sys

import numpy as np
import pytest
from command import COMMAND, answer, run

import upslope as up
from upslope.core.cache import cache_root

PROBLEM = """
import numpy as np
import upslope as up
import prices

print("noise on standard output")

class Sale(up.Problem):
    bonus: float = 0.0
    extra: np.ndarray = np.zeros(2)
    actions = ("hold", "sell")

    def start(self, rng):
        return 0

    def step(self, state, action, rng):
        return 0, action * prices.price() + self.bonus + self.extra[action]

def sell(state):
    return "sell"
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "queue.py").write_text(PROBLEM)
    (tmp_path / "prices.py").write_text("BASE = 2\ndef price():\n    return BASE + 1\n")
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


def test_train_saves_what_it_reports_with_the_same_bits_in_a_new_process(tmp_path):
    trained = answer("train", "lost-sales", "--steps", "2e6", "--seed", 3, "--threads", 1, "--out", tmp_path / "p.npz")
    assert {"objective", "reward", "interval", "status", "seconds", "steps"} <= trained.keys()
    here = up.train("lost-sales", steps=2e6, seed=3, threads=2)
    assert np.array_equal(up.load_policy(tmp_path / "p.npz").parameters, here.policy.parameters)
    assert trained["reward"] == here.reward
    scored = answer("evaluate", "lost-sales", "uniform", tmp_path / "p.npz", "--steps", "1e6")
    assert scored["reward"] == pytest.approx(trained["reward"], rel=0.02) and scored["gain_interval"][0] > 0


@pytest.mark.thorough
def test_an_edited_helper_is_never_stale_and_unchanged_runs_add_no_cache_files(folder, monkeypatch):
    cache = folder / "cache"
    cache.mkdir()
    (cache / "code").mkdir()
    up.evaluate("three-state", lambda seen: 0, steps=4096)
    for entry in cache_root().iterdir():  # Borrow the library's kernels, so that only the problem compiles.
        if not entry.name.startswith("user-"):
            (cache / "code" / entry.name).symlink_to(entry)

    def reward(*more):
        options = {"cwd": folder, "UPSLOPE_CACHE_DIR": str(cache), "PYTHONDONTWRITEBYTECODE": "1"}
        return answer("evaluate", "../queue.py", "sell", "--steps", 4096, *more, **options)["reward"]

    assert reward() == 3
    files = set(cache.glob("code/user-*/*/*"))
    (folder / "extra.csv").write_text("Extra\n\n1\n20.0\n")
    assert reward("--set", "bonus=100", "--set", "extra=@extra.csv") == 123
    assert files and set(cache.glob("code/user-*/*/*")) == files
    (folder / "../prices.py").write_text("BASE = 5\ndef price():\n    return BASE + 1\n")
    assert reward() == 6
    (folder / "../prices.py").write_text("BASE = 5\ndef price():\n    return BASE * 2\n")
    assert reward() == 10


@pytest.mark.thorough
def test_it_runs_with_nowhere_to_cache(folder):
    (folder / "file").touch()
    assert answer("evaluate", "../queue.py", "sell", cwd=folder, UPSLOPE_CACHE_DIR=str(folder / "file"))["reward"] == 3


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["train", "lost-sale"], "Did you mean 'lost-sales'"),
        (["train", "missing.py"], "cannot read missing.py"),
        (["train", "../queue.py", "--set", "bonsu=1"], "Did you mean 'bonus'"),
        (["train", "../queue.py", "--out", "nowhere/p.npz"], "cannot write nowhere/p.npz"),
        (["train", "../queue.py", "--method", "ppo"], "unknown method"),
        (["evaluate", "../queue.py", "../queue.py:sel"], "Did you mean 'sell'"),
        (["evaluate", "../queue.py", "uniform", "--discount", "1.5"], "from 0 to 1"),
        (["check", "../prices.py"], "no subclass"),
    ],
)
def test_bad_input_exits_with_2_and_no_traceback(folder, arguments, words):
    finished = run(*arguments, cwd=folder)
    assert (finished.returncode, finished.stdout) == (2, "")
    assert words in finished.stderr and "Traceback" not in finished.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_saves_the_best_so_far(tmp_path):
    arguments = [*COMMAND, "train", "puck-flat", "--seconds", "600", "--out", str(tmp_path / "p.npz")]
    heeding = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # A background job ignores it.
    with subprocess.Popen(
        arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, preexec_fn=heeding
    ) as process:
        next(line for line in process.stderr if "steps" in line)
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=60)
    assert up.load_policy(tmp_path / "p.npz").observation_names[0] == "x"


def test_help_and_list_import_nothing_heavy():
    for arguments in (["--help"], ["list"]):
        finished = run(*arguments, PYTHONPROFILEIMPORTTIME="1")
        assert finished.returncode == 0 and "numpy" not in finished.stderr
    assert "puck-mountain" in finished.stdout
