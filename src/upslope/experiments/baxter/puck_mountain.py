"""A 9-5-4 network learns to swing a puck, too weak to climb straight out, from a valley on to a plateau."""

from functools import partial
from typing import Any

import numpy as np

import upslope as up
from upslope.experiments.baxter import pucks
from upslope.experiments.baxter.measuring import seeds_from
from upslope.experiments.finding import Check, Finding
from upslope.report.style import BLUE, GREEN, GREY, INK, VERMILION

HIDDEN, BETA, STEPS = 5, 0.98, 10_000_000
FLOOR, PLATEAU = 50, 75  # values of y
ROUNDS, SECONDS_DRAWN = 20, 40


def push_north(seen: Any) -> int:
    """North-east in the western half of the arena, and north-west in the eastern."""
    return 2 + int(seen.x < 50)


def _run_up(path: np.ndarray) -> float:
    """How far up the southern slope the puck backs before it first reaches the plateau; 0 if it never does."""
    north = path[:, 1]
    return FLOOR - north[: np.argmax(north > PLATEAU) + 1].min()


def run(seed: int) -> Finding:
    valley = up.load_problem("puck-mountain")
    rules = {"random play": "uniform", "push north": push_north}
    policy, data = pucks.train(up.prepare(valley), HIDDEN, BETA, STEPS, rules, seed)
    seeds = seeds_from(seed, ROUNDS)
    trained = [pucks.positions(pucks.follow(valley, policy.start(own).act, own)) for own in seeds]
    uniform = up.make_policy(valley, "uniform").start(seed)
    data["paths"] = {
        "random play": pucks.positions(pucks.follow(valley, uniform.act, seeds[0])),
        "push north": pucks.positions(pucks.follow(valley, push_north, seeds[0])),
        "trained": trained[0],
    }
    puck, north = valley.start(up.Rng(seed)), np.linspace(0, 100, 101)
    data["terrain"] = {"y": north, "height": [valley.observe(puck._replace(y=y)).z for y in north]}
    random, pushing = data["references"].values()
    swung = sum(_run_up(path) > 3 for path in trained)
    checks = [
        Check(
            "Pushing straight uphill never reaches the plateau, and random play earns under 15 of the possible 100.",
            pushing == 0 and random < 15,
            f"{pushing:g}, peaking at y = {data['paths']['push north'][:, 1].max():.1f}; and {random:.1f}",
        ),
        Check(
            f"After {STEPS:,} steps, every run's puck spends over 75% of its time on the plateau.",
            min(data["rewards"]) > 75,
            ", ".join(f"{reward:.1f}%" for reward in data["rewards"]),
        ),
        Check(
            "It swings: in over 75% of rounds it arrives after backing more than 3 up the opposite slope.",
            swung > 0.75 * ROUNDS,
            f"{swung} of {ROUNDS} rounds, by a median of {np.median([_run_up(path) for path in trained]):.1f}",
        ),
    ]
    return Finding("The mountain puck world: a network learns to swing", checks, data, partial(_draw, data))


def _draw(data: dict[str, Any], figure: Any) -> None:
    figure.set_size_inches(13, 4.8)
    climb, above, swings, side = figure.subplots(1, 4, width_ratios=(4, 4, 4, 1))
    pucks.draw_learning(climb, data, "reward: % of the time on the plateau")
    for (name, path), colour in zip(data["paths"].items(), (GREY, VERMILION, BLUE), strict=True):
        shown = path[: SECONDS_DRAWN + 1]
        style = {"color": colour, "linewidth": 2 if name == "trained" else 1}
        above.plot(*shown.T, **style)
        swings.plot(shown[:, 1], **style, label=name)
    above.plot(*data["paths"]["trained"][0], "o", color=INK, label="start")
    side.fill_betweenx(data["terrain"]["y"], data["terrain"]["height"], color=GREY, alpha=0.5, linewidth=0)
    for axes in (above, swings, side):
        axes.axhspan(PLATEAU, 100, color=GREEN, alpha=0.12, linewidth=0, label="plateau" if axes is above else None)
        axes.set_ylim(0, 100)
    above.set(title=f"The first {SECONDS_DRAWN} s from above", xlabel="x", ylabel="y", xlim=(0, 100))
    swings.set(title="The same paths in time", xlabel="seconds", ylabel="y", xlim=(0, SECONDS_DRAWN))
    side.set(title="Terrain", xlabel="height", yticklabels=[])
    above.legend(loc="lower left")
    swings.legend(loc="lower left")
