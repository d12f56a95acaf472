"""`reproduce`: the runner, on experiments made up here, and the verdicts of the real ones."""

import json
import signal
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from typer.testing import CliRunner

import upslope as up
from upslope.cli.main import app
from upslope.experiments.finding import Check, Finding
from upslope.experiments.listing import GROUPS, select

NAMES = [experiment.name for experiment in select()]


def reproduce(*arguments):
    return CliRunner().invoke(app, ["reproduce", *map(str, arguments)], catch_exceptions=False)


def saved(folder, name):
    return json.loads((folder / f"{name}.json").read_bytes())


def finding(holds=True, title="A title", draw=lambda figure: figure.set_size_inches(1, 1), **data):
    return Finding(title, [Check("a claim", np.bool_(holds), "the figures")], data, draw)


def broken(_):
    raise RuntimeError("out of <chalk>")


@pytest.fixture
def invent(monkeypatch):
    """Puts these functions in place of all the experiments."""

    def install(**runs):
        monkeypatch.setitem(GROUPS, "baxter", dict.fromkeys(runs, "A summary"))
        monkeypatch.setitem(GROUPS, "gordon", {})
        for experiment in select():
            monkeypatch.setitem(sys.modules, experiment.module, SimpleNamespace(run=runs[experiment.name]))

    return install


def test_an_experiment_leaves_its_picture_data_and_verdict(tmp_path):
    folder = tmp_path / "new" / "figures"
    done = reproduce("greedy-step", "--out", folder, "--seed", 4, "--json")
    answer, record = json.loads(done.stdout), saved(folder, "greedy-step")
    assert done.exit_code == 0 and answer["holds"] and answer["experiments"] == [record]
    assert (record["verdict"], record["seed"]) == ("positive", 4)
    assert record["data"]["after_greedy_step"] == pytest.approx(0.2)
    assert (folder / "greedy-step.png").read_bytes().startswith(b"\x89PNG")
    assert 'src="greedy-step.png"' in Path(answer["index"]).read_text("utf-8")


def test_a_verdict_turns_negative_when_the_algorithm_is_wrong(monkeypatch):
    from upslope.experiments.baxter import greedy_step

    gpomdp = up.gpomdp
    monkeypatch.setattr(up, "gpomdp", lambda *given, **how: SimpleNamespace(gradient=-gpomdp(*given, **how).gradient))
    assert [check.holds for check in greedy_step.run(0).checks] == [True, True, False]


def test_failures_lose_nothing_else_and_exit_with_1(invent, tmp_path):
    invent(
        raises=broken,
        undrawable=lambda seed: finding(draw=broken),
        refuted=lambda seed: finding(False),
        sound=lambda seed: finding(numbers=np.array([seed, np.inf])),
    )
    (tmp_path / "raises.png").write_text("an earlier run's")
    done = reproduce("--out", tmp_path, "--seed", 7)
    verdicts = [saved(tmp_path, name)["verdict"] for name in GROUPS["baxter"]]
    assert done.exit_code == 1 and verdicts == ["failed", "failed", "negative", "positive"]
    assert "RuntimeError: out of <chalk>" in done.stdout and "a claim (the figures)" in done.stdout
    assert sorted(path.stem for path in tmp_path.glob("*.png")) == ["refuted", "sound"]
    assert saved(tmp_path, "sound")["data"] == {"numbers": [7, None]}
    assert [reproduce(name, "--out", tmp_path).exit_code for name in ("refuted", "sound")] == [1, 0]


def test_the_index_keeps_earlier_findings_as_text_and_skips_damaged_files(invent, tmp_path):
    invent(early=lambda seed: finding(title="<b>x</b>"), late=broken, cut=broken, foreign=broken)
    (tmp_path / "cut.json").write_text('{"name": "cut", "che')
    (tmp_path / "foreign.json").write_text("[1, 2]")
    up.reproduce("early", out=tmp_path)
    page = up.reproduce("late", out=tmp_path).index.read_text("utf-8")
    assert "&lt;b&gt;x" in page and "&lt;chalk&gt;" in page and "<b>" not in page
    assert "1 of 2" in page


def test_ctrl_c_keeps_what_is_finished_even_if_training_swallows_it(invent, tmp_path):
    def cut_short(seed):
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            return finding(False)

    invent(first=lambda seed: finding(), second=cut_short, third=broken)
    finished, usual = [], signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            up.reproduce(out=tmp_path, progress=finished.append)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, usual)
    assert [outcome.name for outcome in finished] == ["first"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["first.json", "first.png", "index.html"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["sound", "suond", "--out", "figures"], "Did you mean 'sound'?"),
        (["sound"], "give --out DIR"),
        (["--out", "taken"], "a file has that name"),
        (["--out", "taken/below"], "cannot make the folder"),
        (["--out", "."], "sound.png: it is not a regular file"),
    ],
)
def test_bad_input_is_refused_before_any_work(invent, tmp_path, monkeypatch, arguments, cause):
    ran = []
    invent(sound=ran.append)
    monkeypatch.chdir(tmp_path)
    Path("taken").touch()
    Path("sound.png").mkdir()
    done = reproduce(*arguments)
    assert done.exit_code == 2 and cause in done.stderr
    assert not ran and not Path("figures").exists()


def test_python_callers_get_the_cause_too(tmp_path):
    with pytest.raises(up.InputError, match="separate string"):
        up.reproduce(["greedy-step"], out=tmp_path)
    with pytest.raises(up.InputError, match="seed must be"):
        up.reproduce(out=tmp_path, seed=-1)


def test_names_and_groups_select_each_experiment_once():
    listed = json.loads(reproduce("Puck_Flat", "gordon", "line-fit", "--list", "--json").stdout)["experiments"]
    assert [experiment["name"] for experiment in listed] == ["puck-flat", *GROUPS["gordon"]]


def test_every_experiment_has_its_own_name_a_module_and_a_row_in_the_docs():
    page = (Path(__file__).parent.parent / "docs" / "experiments.md").read_text("utf-8")
    assert len(set(NAMES)) == len(NAMES)
    assert [one.name for one in select() if not find_spec(one.module) or f"| `{one.name}` |" not in page] == []


def test_help_and_the_list_import_nothing_heavy():
    script = """
import sys
from upslope.cli.main import app
for option in ("--help", "--list"):
    app(["reproduce", option], standalone_mode=False)
sys.exit(bool({"matplotlib", "numba"} & sys.modules.keys()))
"""
    done = subprocess.run([sys.executable, "-X", "utf8", "-c", script], capture_output=True, timeout=60)
    assert done.returncode == 0 and b"--seed" in done.stdout and b"puck-flat" in done.stdout


@pytest.mark.thorough
@pytest.mark.parametrize("name", NAMES)
def test_every_verdict_is_positive(name, tmp_path):
    outcome = up.reproduce(name, out=tmp_path).experiments[name]
    assert outcome.verdict == "positive", outcome.error or [check for check in outcome.checks if not check.holds]
    assert outcome.checks and outcome.data
