import csv
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from problems import near
from test_bounds import run_checked
from typer.testing import CliRunner

import upslope as up
from upslope.auto import pace
from upslope.cli.main import app

ROOT = Path(__file__).parent.parent
TIGER, PUBLIC = ROOT / "examples" / "tiger.pomdp", ROOT.parent / "shared" / "pomdp"
public = pytest.mark.skipif(not PUBLIC.is_dir(), reason="the public POMDP files are absent")


class Place(NamedTuple):
    step: int
    prize: int


class Corridor(up.Problem):
    """A sign at the entrance names the door with the prize, three steps on. Without memory, half the prizes are won."""

    blurred: bool = False
    actions = ("left", "right", "rest")

    def start(self, rng):
        return Place(0, rng.integers(0, 2))

    def observe(self, place, rng):
        sign = 1 + place.prize if place.step == 0 else 3 * (place.step == 3)
        return sign + (rng.normal(0, 0.05) if self.blurred else 0.0)

    def allowed(self, place, action):
        return action < 2 or place.step < 3

    def step(self, place, action, rng):
        return Place(place.step + 1, place.prize), float(place.step == 3 and action == place.prize), 1.0 + place.prize

    def is_terminal(self, place):
        return place.step == 4


def rows_of(name):
    return list(csv.DictReader((PUBLIC / name).read_text().splitlines(), delimiter="\t")) if PUBLIC.is_dir() else []


def shaken(problem, nodes):
    controller = up.make_controller(problem, nodes)
    noise = np.random.default_rng(1).normal(size=len(controller.parameters))
    return controller.with_parameters(controller.parameters + 1.5 * noise * (controller.parameters == 0))


@public
@pytest.mark.parametrize(
    "row", [r for r in rows_of("reference.tsv") if r["two_node_test_value"]], ids=lambda r: r["file"]
)
def test_a_two_node_controller_has_the_reference_value(row):
    model = up.load_problem(PUBLIC / row["file"])
    seen, count = model.seen.observations, len(model.spaces.actions)
    edges = np.tile(np.maximum(seen[:, 0], 0) % 2, (2, 1)).astype(np.int32)[:, :, None]
    parameters = np.append(np.zeros(edges.size), np.eye(count)[[0, -1]])
    controller = up.ControllerPolicy(model.spaces, parameters, seen, edges, False, deterministic=True)
    slack = 2e-3 if float(row["max_row_sum_error"]) > 1e-9 else 1e-8
    expected = pytest.approx(float(row["two_node_test_value"]), rel=slack, abs=1e-6)
    assert up.evaluate(model, controller, exact=True).reward == expected


@public
@pytest.mark.parametrize(
    "row", [r for r in rows_of("bounds.tsv") if r["status"] == "converged"], ids=lambda r: r["file"]
)
def test_controllers_reach_the_optimum_where_it_is_known(row):
    result, (low, high) = up.train(PUBLIC / row["file"]), (float(row[key]) for key in ("lower", "upper"))
    assert low - 5e-3 * abs(low) <= result.reward <= high + 1e-4 * abs(high) + 1e-9 and result.nodes <= 20
    assert result.optimum >= low - 1e-4 * abs(low) - 1e-9 and result.status == "converged"


@pytest.mark.parametrize("options", [{}, {"average": True}, {"discount": 0.9}])
def test_exact_figures_and_gradients_agree_with_simulation_and_differences(options):
    controller = shaken(Corridor(), 3)

    def exact(parameters):
        return up.evaluate(world, controller.with_parameters(parameters), exact=True).reward

    world = up.prepare(Corridor(), **options)
    assert near(up.evaluate(world, controller, steps=400_000), exact(controller.parameters))
    gradient = up.exact_gradient(world, controller).gradient
    direction = np.random.default_rng(0).normal(size=len(gradient))
    rise = exact(controller.parameters + 1e-3 * direction) - exact(controller.parameters - 1e-3 * direction)
    assert gradient @ direction == pytest.approx(rise / 2e-3, rel=2e-3)
    errors = []
    for filtered in (False, True):
        found = up.istate_gpomdp(
            world, controller, 0.995 if not options.get("average") else 0.98, 4e6, rao_blackwell=filtered
        )
        assert np.linalg.norm(found.gradient - gradient) < 0.06 * np.linalg.norm(gradient) + 2 * np.linalg.norm(
            found.standard_error
        )
        assert np.linalg.norm(found.standard_error) < 0.2 * np.linalg.norm(gradient)
        errors.append(np.linalg.norm(found.standard_error))
    assert errors[1] < errors[0]


def test_a_symmetric_controller_has_no_memory_gradient():
    controller = up.make_controller(Corridor(), 3)
    gradient = up.exact_gradient(Corridor(), controller).gradient
    assert np.abs(gradient[: controller.successors.size]).max() < 1e-9 < 1e-2 < np.abs(gradient).max()


@pytest.mark.parametrize("options", [{}, {"average": True}, {"discount": 0.9}])
def test_auto_finds_that_memory_pays(options):
    seeing = up.build_model(Corridor(), **options)
    with_memory, without = (up.train(Corridor(), memory=memory, **options) for memory in (None, 1))
    best = up.solve(seeing).reward
    assert with_memory.reward == pytest.approx(best, rel=1e-6) and with_memory.nodes <= 3
    assert without.nodes == 1 and without.reward < 0.65 * best and with_memory.optimum >= best - 1e-6


def test_auto_finds_that_memory_does_not_pay():
    class Signed(Corridor):
        def observe(self, place):
            return place.prize

    result = up.train(Signed())
    assert result.nodes == 1 and result.reward == pytest.approx(1.0)
    assert result.policy.probabilities(1, allowed=[True, True, False])[1] == 1


@pytest.mark.parametrize("method", ["istate-gpomdp", "exp-gpomdp", "gamp"])
def test_each_learner_remembers_the_sign(method):
    budget = {} if method == "gamp" else {"steps": 4e6}
    assert up.evaluate(Corridor(), up.train(Corridor(), method, memory=4, **budget).policy, exact=True).reward > 0.99


@pytest.mark.thorough
def test_auto_finds_memory_without_a_model_and_on_continuous_observations(monkeypatch):
    monkeypatch.setattr(pace, "_COMPILED", pace._COMPILED._replace(unit=1 << 17))
    result = up.train(Corridor(blurred=True), steps=8e6)
    assert result.nodes > 1 and result.reward > 0.98


def test_memory_is_capped():
    results = [up.train(TIGER, memory=nodes) for nodes in (3, 5)]
    assert results[0].nodes <= 3 and results[0].reward < results[1].reward - 1


def test_an_agents_memory_survives_a_restart(tmp_path):
    up.train(TIGER).policy.save(tmp_path / "tiger.npz")
    policy = up.load_policy(tmp_path / "tiger.npz")
    heard, agent = policy.spaces.labels[0], policy.start()
    listen = agent.act(None)
    assert policy.action_names[listen] == "listen" and agent.act(heard) == listen
    later = policy.start(memory=json.loads(json.dumps(agent.memory)))
    assert later.act(heard) == agent.act(0) != listen
    later.reset()
    assert later.act() == listen
    with pytest.raises(up.PolicyError, match="a node from 0 to"):
        policy.start(memory=99)


def test_the_commands_show_draw_and_analyse_a_controller(tmp_path):
    saved, drawn, names = tmp_path / "c.npz", tmp_path / "c.dot", up.load_problem(TIGER).spaces
    shown = CliRunner().invoke(app, ["train", str(TIGER), "--out", str(saved), "--graph", str(drawn)]).stdout
    assert "A controller of 5 nodes" in shown
    assert all(name in shown and name in drawn.read_text() for name in (*names.labels, *names.actions.names))
    exact, simulated = up.evaluate(TIGER, saved, exact=True), up.evaluate(TIGER, saved, steps=1e6)
    assert near(simulated, exact.reward) and up.analyze(TIGER, saved).reward == pytest.approx(exact.reward)
    assert CliRunner().invoke(app, ["analyze", str(TIGER), str(saved)]).exit_code == 0
    with pytest.raises(up.InputError, match="memory"):
        up.write_table(up.load_policy(saved), tmp_path / "c.csv", TIGER)


def test_names_stay_text_in_a_graph(tmp_path):
    class Quoting(Corridor):
        actions = ('a"]; x [y="', "b\\", "<c>&amp;")

    up.write_graph(up.make_controller(Quoting(), 2), tmp_path / "c.dot")
    text = (tmp_path / "c.dot").read_text()
    assert 'a\\"]; x [y=\\"' in text and "b\\\\" in text and "&amp;amp;" in text


@pytest.mark.thorough
def test_its_kernels_stay_in_bounds():
    run_checked(
        "import upslope as up, numpy as np; from test_controllers import TIGER\n"
        "from upslope.gradient.memory import growing, hidden\n"
        "model = up.load_problem(TIGER); found = hidden.discounted(model)[0]\n"
        "hopes = hidden.informed_bound(found, False, int)[1]\n"
        "list(growing.Grower(found, hopes, 4, np.random.default_rng(0), int).round())\n"
        "for both in (False, True):\n"
        "    up.istate_gpomdp(model, up.make_controller(model, 4), 0.9, 9000, rao_blackwell=both)\n"
    )


def test_outputs_never_land_on_inputs_or_on_each_other(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for source in (TIGER, ROOT / "examples" / "machine.csv"):
        Path(source.name).write_bytes(source.read_bytes())
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for command in (
        "solve machine.csv --out ./machine.csv",
        "train three-state --set rates=@machine.csv:cost --out machine.csv",
        "train tiger.pomdp --graph tiger.pomdp",
        "train tiger.pomdp --out tiger.pomdp",
        "train tiger.pomdp --out same.npz --graph same.npz",
    ):
        shown = CliRunner().invoke(app, command.split())
        assert shown.exit_code == 2 and "cannot write" in shown.stderr
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}
