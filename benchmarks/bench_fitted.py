"""Fitted value iteration: the built-in cars, a stochastic reservoir, and a million points in four dimensions."""

import json
import math
from typing import NamedTuple

from harness import HERE, UPSLOPE, peak_megabytes, report, run, timed

import upslope as up


class Boat(NamedTuple):
    x: float
    y: float
    vx: float
    vy: float


class Docking(up.Problem):
    """Bring a boat to rest at the middle of a swirling pond. Each step of 0.1 s costs 1."""

    actions = ("west", "east", "south", "north")
    bounds = ((-1, 1),) * 4

    def start(self, rng):
        return Boat(rng.uniform(-1, 1), rng.uniform(-1, 1), 0.0, 0.0)

    def step(self, boat, action, rng):
        push = 2.0 * (action % 2) - 1
        vx = min(max(boat.vx + 0.1 * (push * (action < 2) - 0.3 * math.sin(2 * boat.y)), -1.0), 1.0)
        vy = min(max(boat.vy + 0.1 * (push * (action >= 2) + 0.3 * math.sin(2 * boat.x)), -1.0), 1.0)
        return Boat(min(max(boat.x + 0.1 * vx, -1.0), 1.0), min(max(boat.y + 0.1 * vy, -1.0), 1.0), vx, vy), -1.0

    def is_terminal(self, boat):
        return math.hypot(boat.x, boat.y) < 0.2 and math.hypot(boat.vx, boat.vy) < 0.25


class Lake(NamedTuple):
    level: float
    price: float
    month: int


class Reservoir(up.Problem):
    """Sell water at a wandering price, under seasonal, normal inflows. What overflows is lost."""

    actions = 5
    bounds = ((0, 20), (0, 3), (0, 11))

    def start(self, rng):
        return Lake(10.0, 1.5, 0)

    def allowed(self, lake, release):
        return release <= lake.level

    def step(self, lake, release, rng):
        inflow = max(0.0, rng.normal(1.5 + math.sin(lake.month * math.pi / 6), 1.0))
        price = min(max(1.5 + 0.8 * (lake.price - 1.5) + rng.normal(0.0, 0.3), 0.0), 3.0)
        following = Lake(min(lake.level - release + inflow, 20.0), price, (lake.month + 1) % 12)
        return following, lake.price * math.sqrt(release)


def command(problem, *options):
    return [*UPSLOPE, "solve", problem, "--method", "fitted", "--json", *options]


def whole_process(what, problem, *options, repeats=2):
    seconds, output = timed(lambda: run(command(problem, *options)), repeats)
    found = json.loads(output)
    report(f"{what}, whole process", f"{seconds:.2f} s", f"{found['reward']:.5g} on {found['states']:,} points")


def main():
    whole_process("hill-car", "hill-car")
    whole_process("hill-car by neighbours", "hill-car", "--averager", "neighbours", "--points", "1000")
    whole_process("mountain-car", "mountain-car")
    whole_process("reservoir", f"{HERE / 'bench_fitted.py'}:Reservoir")
    docking = f"{HERE / 'bench_fitted.py'}:Docking"
    run(command(docking, "--points", "10000"))  # compiles
    whole_process("docking in four dimensions", docking, "--points", "32,32,32,32", repeats=1)
    report("  its peak memory", f"{peak_megabytes(command(docking, '--points', '32,32,32,32')):.0f} MB")
