import socket
import sys

import numpy as np
import pytest

import upslope as up
from upslope.adapters import cluster
from upslope.cli.main import _with_ray_address
from upslope.simulation import processes

pytestmark = [
    pytest.mark.thorough,
    pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"),
]

PROBLEM = """
from typing import NamedTuple
import upslope as up
from tank_costs import cost

class Level(NamedTuple):
    litres: float

class Tank(up.Problem):
    actions = ("wait", "fill")

    def start(self, rng):
        return Level(5.0)

    def step(self, level, fill, rng):
        litres = min(max(level.litres + 2 * fill - rng.exponential(1.0), 0.0), 10.0)
        return Level(litres), -cost(litres)

def low(level):
    return level.litres < 4
"""


@pytest.fixture(scope="module")
def tank(tmp_path_factory):
    """A problem and a rule whose files are gone before any worker starts."""
    folder = tmp_path_factory.mktemp("gone")
    (folder / "tank.py").write_text(PROBLEM)
    (folder / "tank_costs.py").write_text("def cost(litres):\n    return (litres - 5) ** 2\n")
    problem = up.load_problem(folder / "tank.py")
    for file in folder.glob("*.py"):
        file.unlink()
    yield problem, sys.modules[type(problem).__module__].low
    if ray := sys.modules.get("ray"):
        ray.shutdown()


def test_ray_gives_the_same_bits_as_a_local_run(tank):
    problem, rule = tank
    local, remote = (up.train(problem, steps=2e5, baseline=rule, threads=2, ray=ray) for ray in (None, True))
    np.testing.assert_array_equal(local.policy.parameters, remote.policy.parameters)
    assert (local.reward, local.gain) == (remote.reward, remote.gain) and remote.settings["bytes_moved"] > 0
    assert sys.modules["ray"].nodes()[0]["NodeManagerAddress"] == "127.0.0.1"


def test_a_killed_worker_is_replaced_and_costs_no_iteration(tank, monkeypatch):
    world, send, sent = up.prepare(tank[0], compiled=False), cluster.Actors.send, []

    def killing(crew, worker, *message):
        send(crew, worker, *message)
        sent.append(worker)
        if len(sent) == 40:
            sys.modules["ray"].kill(crew.actors[worker])

    local = up.train(world, steps=3e4, threads=2)
    monkeypatch.setattr(cluster.Actors, "send", killing)
    remote = up.train(world, steps=3e4, threads=2, ray=True)
    assert remote.settings["workers_lost"] == 1 and remote.steps == local.steps
    assert [point.steps for point in remote.history] == [point.steps for point in local.history]
    assert remote.reward == pytest.approx(local.reward, rel=0.3)


@pytest.mark.parametrize("forks", [True, False])
def test_a_measurement_is_unchanged_by_a_lost_process(tank, monkeypatch, forks):
    world, send, sent = up.prepare(tank[0], compiled=False), processes.Processes.send, []

    def killing(crew, worker, *message):
        sent.append(worker)
        if len(sent) == 5:
            crew._workers[worker][0].terminate()
            crew._workers[worker][0].join()
        send(crew, worker, *message)

    alone = up.evaluate(world, tank[1], steps=1 << 14, threads=1)
    monkeypatch.setattr(processes.Processes, "send", killing)
    monkeypatch.setattr(processes, "FORKS", forks and processes.FORKS)
    assert up.evaluate(world, tank[1], steps=1 << 14, threads=2).interval == alone.interval and len(sent) > 5


def test_an_unreachable_cluster_is_named(monkeypatch):
    monkeypatch.setattr(pytest.importorskip("ray"), "is_initialized", lambda: False)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(up.InputError, match=r"cannot reach a Ray cluster at 127.0.0.1"):
            up.evaluate("three-state", "uniform", ray=f"127.0.0.1:{deaf.getsockname()[1]}")


def test_the_address_may_be_left_out():
    for following, expected in (("gym:A-v1", "--ray=local"), ("--json", "--ray=local"), ("head:6379", "--ray")):
        assert _with_ray_address(["--ray", following]) == [expected, following]
    assert _with_ray_address(["x", "--ray"]) == ["x", "--ray=local"]
