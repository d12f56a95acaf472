"""Pages, figures and notebook displays."""

import gc
import html
import io
import json
import pickle
import re
import shlex
import subprocess
import sys
import weakref
from pathlib import Path
from typing import NamedTuple

import matplotlib
import numpy as np
import pytest
from browser import chromium, console_errors, resize
from matplotlib.colors import to_rgb
from typer.testing import CliRunner

import upslope as up
from upslope.cli.main import app
from upslope.report.fields import telling_columns
from upslope.report.placing import place_nodes
from upslope.report.style import BLUE, VERMILION

EXAMPLES = Path(__file__).parent.parent / "examples"
PUMP, TIGER, MACHINE = (str(EXAMPLES / name) for name in ("pump.py", "tiger.pomdp", "machine.csv"))
NAMES = ("<script>alert(1)</script>", "$x$ \\frac{", "_a", "保守 ремонт")


def invoke(*arguments):
    return CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)


def page_of(result, folder):
    result.report(folder / "page.html")
    return (folder / "page.html").read_text("utf-8")


def words(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


def plots(result):
    """The first axes of each panel, by its title."""
    return {part.get_suptitle(): part.axes[0] for part in result.plot().subfigs}


@pytest.fixture
def odd_table(tmp_path):
    rows = [f"{name},{name},{following},1,1" for name, following in zip(NAMES, NAMES[1:] + NAMES[:1], strict=True)]
    path = tmp_path / "<b>it's.csv"
    path.write_text("\n".join(["state,action,next_state,probability,reward", *rows]), "utf-8")
    return path


@pytest.fixture(scope="module")
def pump():
    return up.train(PUMP, steps=1e5, baseline="weekly")


def test_a_rule_is_mapped_over_the_fields_that_it_sees(pump):
    found = plots(pump)
    assert [*found] == ["Learning curve", "Comparison", "learned policy", "weekly", "Where time is spent"]
    assert (found["weekly"].get_xlabel(), found["Where time is spent"].get_xlabel()) == ("vibration", "wear")
    [image] = found["weekly"].images
    colours = np.asarray(image.get_array())[:, :, :3]
    assert image.get_extent()[2:] == [-0.5, len(colours) - 0.5]
    assert np.allclose(colours[:7], to_rgb(BLUE)) and np.allclose(colours[7:], to_rgb(VERMILION))
    assert found["Learning curve"].lines[0].get_ydata().tolist() == [at.reward for at in pump.history]


@pytest.mark.parametrize("call", [up.analyze, up.evaluate])
@pytest.mark.parametrize(("discount", "first"), [(None, 1 / 4), (0.5, 1 / (1 + 0.5 * 3))])
def test_time_counts_durations_and_the_discount(call, discount, first):
    swing = up.Model.from_arrays([[[0, 1], [1, 0]]], [[1], [0]], durations=[[1], [3]], discount=discount)
    [steps] = plots(call(swing, "uniform"))["Where time is spent"].patches
    assert steps.get_data().values == pytest.approx([first, 1 - first], abs=0.01)


def test_the_two_fields_that_decide_are_found_among_many():
    rows = np.random.default_rng(0).normal(size=(20_000, 12))
    assert telling_columns([*range(12)], [(rows, (rows[:, 3] + 0.4 * rows[:, 10] > 0).astype(int))]) == [3, 10]


def test_no_two_nodes_overlap():
    spots = place_nodes(np.random.default_rng(0).random((60, 60)) < 0.03, 11)
    assert np.linalg.norm(spots[:, None] - spots, axis=2)[np.triu_indices(60, 1)].min() > 0.99


def test_a_controller_is_a_graph(tmp_path):
    result = up.train(TIGER, steps=1e5)
    graph = plots(result)[f"learned policy: {result.nodes} nodes"]
    assert {"start", "listen", "open-left", "hear-left"} <= {text.get_text() for text in graph.texts}


def test_names_stay_text_and_the_command_repeats_the_run(odd_table, tmp_path):
    settings, path = dict(matplotlib.rcParams.copy().find_all("^(?!backend)")), tmp_path / "a b.html"
    done = invoke("solve", odd_table, "--set", f"start={NAMES[1]}", "--discount", "0.5", "--report", path)
    page = path.read_text("utf-8")
    assert "<script" not in page and "<b>it" not in page
    assert set(NAMES[1:]) <= set(map(html.unescape, re.findall(r">([^<]*)</text>", page)))
    for line in done.stdout.splitlines()[:4]:
        assert " ".join(line.split()) in words(page)
    command = shlex.split(html.unescape(re.search(r'id="command">(.*)</pre>', page)[1]))
    assert command[0] == "upslope" and "--seed" in command and up.__version__ in page
    assert invoke(*command[1:]).stdout.splitlines()[:4] == done.stdout.splitlines()[:4]
    assert settings == dict(matplotlib.rcParams.copy().find_all("^(?!backend)"))


def test_a_notebook_gets_escaped_tables_and_pictures(odd_table):
    result = up.solve(odd_table)
    assert html.escape(NAMES[0]) in result._repr_html_()
    figure = result.plot()
    assert figure._repr_png_().startswith(b"\x89PNG") and NAMES[3] in figure._repr_svg_()


def test_costs_are_shown_as_costs(tmp_path):
    path = tmp_path / "bills.csv"
    path.write_text("state,action,next_state,probability,cost\na,dear,a,1,5\na,cheap,a,1,3\n")
    result = up.compare(path, "uniform", up.solve(path).policy, exact=True)
    assert "saving over uniform +1" in words(page_of(result, tmp_path))
    assert 2.5 < plots(result)["Comparison"].get_xlim()[0] < 3


def test_an_untrustworthy_result_says_so_first(tmp_path):
    with pytest.warns(up.UpslopeWarning):
        result = up.solve(MACHINE, "value", max_iterations=1)
    page = page_of(result, tmp_path)
    assert page.index("Not to be trusted") < page.index('class="headlines"')
    assert "Not to be trusted" in result.plot().get_suptitle() and "Not to be trusted" in result._repr_html_()
    assert "Not to be trusted" not in up.solve(MACHINE)._repr_html_()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["train", PUMP, "--report", "page.npz"], "saved as .html"),
        (["train", PUMP, "--report", "missing/page.html"], "cannot write"),
        (["train", PUMP, "--report", "new.html", "--out", "./new.html"], "--out names the same file"),
        (["train", PUMP, "--report", "kept.html", "--baseline", "kept.html"], "it is an input"),
        (["solve", PUMP, "--report", "kept.html", "--set", "noise=@kept.html:a"], "it is an input"),
        (["evaluate", PUMP, "uniform", "kept.html", "--report", "link.html"], "it is an input"),
        (["analyze", PUMP, "--theta", "@kept.html", "--report", "kept.html"], "it is an input"),
    ],
)
def test_a_bad_path_is_refused_before_any_work(arguments, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("kept.html").write_text("mine")
    Path("link.html").symlink_to("kept.html")
    done = invoke(*arguments)
    assert done.exit_code == 2 and cause in done.stderr and Path("kept.html").read_text() == "mine"


def fail(*arguments):
    raise RuntimeError("out of ink")


def test_a_fault_in_the_report_loses_neither_policy_nor_answer(tmp_path, monkeypatch):
    monkeypatch.setattr("upslope.report.page.write_page", fail)
    done = invoke(
        "train", MACHINE, "--steps", 1e4, "--out", tmp_path / "p.npz", "--report", tmp_path / "p.html", "--json"
    )
    assert done.exit_code == 0 and "out of ink" in done.stderr and json.loads(done.stdout)["report"] is None
    assert up.load_policy(tmp_path / "p.npz").action_names == ("run", "service", "repair")


def test_a_fault_in_one_panel_spares_the_others(tmp_path, monkeypatch):
    monkeypatch.setattr("upslope.report.panels.map_panels", fail)
    with pytest.warns(up.UpslopeWarning, match="out of ink"):
        page = page_of(up.solve(MACHINE), tmp_path)
    assert "out of ink" in page and page.count("<svg") == 1


def test_results_pickle_whatever_their_rules_and_let_go_of_their_world(tmp_path):
    world = up.prepare(MACHINE)
    kept, lost = (up.evaluate(world, rule, exact=True) for rule in ("uniform", lambda state, allowed: allowed.argmax()))
    watcher = weakref.ref(world)
    del world
    gc.collect()
    assert watcher() is None
    assert "origin" not in repr(kept) + json.dumps(kept.to_json())
    kept_copy, lost_copy = pickle.loads(pickle.dumps((kept, lost)))
    assert (kept_copy, lost_copy) == (kept, lost)
    assert "uniform" in plots(kept_copy) and "did not survive pickling" in page_of(lost_copy, tmp_path)


@pytest.mark.thorough
def test_only_drawing_imports_matplotlib_and_nothing_imports_pyplot(tmp_path):
    script = f"""
import sys, upslope as up
from upslope.cli.main import app
for command in (["train", "--steps", "1e4"], ["solve"], ["evaluate", "uniform", "--exact"], ["analyze"]):
    assert app([command[0], {MACHINE!r}, *command[1:]], standalone_mode=False) == 0
result = up.solve({MACHINE!r})
result._repr_html_()
assert "matplotlib" not in sys.modules
result.report("page.html")
assert "matplotlib" in sys.modules and "matplotlib.pyplot" not in sys.modules
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


class Shelf(NamedTuple):
    noise: float
    stock: int
    price: int


class Store(up.Problem):
    actions = up.Choices(order=150, sign=("open", "shut"))

    def start(self, rng):
        return Shelf(0.0, 0, 0)

    def step(self, shelf, action, rng):
        return Shelf(rng.normal(0.0, 1.0), rng.integers(0, 100), rng.integers(0, 5)), -abs(action.order - shelf.stock)


class Alternating:
    def reset(self):
        self.count = 0

    def act(self, shelf):
        self.count += 1
        return shelf.stock + shelf.price, self.count % 2


def many_names():
    moves = np.tile(np.roll(np.eye(40), 1, axis=1), (200, 1, 1))
    return up.Model.from_arrays(moves, np.eye(200)[::5], actions=[f"plan {k}" for k in range(200)])


KINDS = {
    "choices": (
        lambda: up.compare(Store, "uniform", Alternating(), steps=2048),
        ["Alternating: order", "stock", "noise varied"],
    ),
    "interpreted": (
        lambda: up.evaluate(up.prepare(PUMP, compiled=False), "weekly", steps=2048),
        ["vibration", "service"],
    ),
    "many names": (lambda: up.solve(many_names()), ["plan 1"]),
    "masks": (lambda: up.analyze("call-admission"), ["asking", "exact share", "Mixing"]),
    "episodes": (lambda: up.train(EXAMPLES / "fares.py", steps=1e5), ["seats", "an episode's time"]),
    "large": (lambda: up.solve("tandem-queue", discount=0.99), ["90,000 states", "left out", "discounted time"]),
    "fitted": (lambda: up.solve("hill-car", "fitted"), ["velocity", "Refining the sample"]),
    "hidden state": (lambda: up.solve(TIGER), ["tiger-left", "upper bound"]),
    "no memory": (lambda: up.train(TIGER, memory=1, seconds=0.2), ["hear-left", "each observation"]),
    "stochastic controller": (lambda: up.evaluate(TIGER, up.make_controller(TIGER, 70), steps=4096), ["64 of its"]),
    "exact gradients": (lambda: up.conjpomdp("three-state", "classic", exact=True), ["iterations on exact gradients"]),
    "lookahead": (lambda: up.train("mountain-car", "lookahead", steps=1e5), ["position"]),
    "continuous actions": (lambda: up.train("gym:Pendulum-v1", steps=1e4), ["mean action"]),
    "flows": (lambda: up.flows(MACHINE), ["exact share", "worn"]),
}


@pytest.mark.thorough
@pytest.mark.filterwarnings("ignore:.*not to be trusted")
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_result_is_drawn(kind, tmp_path):
    make, expected = KINDS[kind]
    result = make()
    text = words(page_of(result, tmp_path))
    assert [phrase for phrase in [*expected, "Where time is spent"] if phrase not in text] == []
    result.plot().savefig(io.BytesIO(), dpi=30)


@pytest.mark.thorough
def test_a_browser_fetches_nothing_and_needs_no_sideways_scrolling(pump, odd_table, tmp_path):
    with chromium() as driver:
        for result, shown in ((pump, "vibration"), (up.solve(odd_table), NAMES[0])):
            result.report(tmp_path / "page.html")
            driver.get((tmp_path / "page.html").as_uri())
            assert shown in driver.execute_script("return document.body.textContent")
            assert (
                driver.execute_script(
                    "return document.scripts.length + performance.getEntriesByType('resource').length"
                )
                == 0
            )
            for width in (1280, 360):
                resize(driver, width, 800)
                assert driver.execute_script("return document.documentElement.scrollWidth") <= width
            assert console_errors(driver) == []
