"""A 6-8-4 network learns to steer a puck to its target on a flat arena."""

from functools import partial
from typing import Any

import numpy as np

import upslope as up
from upslope.experiments.baxter import pucks
from upslope.experiments.baxter.measuring import seeds_from
from upslope.experiments.finding import Check, Finding
from upslope.report.style import INK, PALETTE

HIDDEN, BETA, STEPS = 8, 0.95, 50_000_000
ROUNDS, ROUNDS_DRAWN = 20, 4


def aim_and_brake(seen: Any) -> int:
    """Thrust towards the target from where the puck will be in 1.5 s."""
    return int(seen.dx > 1.5 * seen.vx) + 2 * int(seen.dy > 1.5 * seen.vy)


def _rounds(arena: Any, policy: up.Policy, seed: int) -> tuple[list[dict[str, Any]], float]:
    """Paths to draw, and the median distance left when a round ends."""
    rounds = [pucks.follow(arena, policy.start(own).act, own) for own in seeds_from(seed, ROUNDS)]
    paths: list[dict[str, Any]] = [
        {"path": pucks.positions(states), "target": (states[0].target_x, states[0].target_y)} for states in rounds
    ]
    return paths[:ROUNDS_DRAWN], float(np.median([np.linalg.norm(one["path"][-1] - one["target"]) for one in paths]))


def run(seed: int) -> Finding:
    arena = up.load_problem("puck-flat")
    rules = {"random play": "uniform", "aim and brake": aim_and_brake}
    policy, data = pucks.train(up.prepare(arena), HIDDEN, BETA, STEPS, rules, seed)
    data["untrained"], far = _rounds(arena, up.make_policy(arena, up.Network(HIDDEN), seed=seed), seed)
    data["trained"], near = _rounds(arena, policy, seed)
    firsts = [curve["reward"][0] for curve in data["curves"]]
    checks = [
        Check(
            "Every run starts over 45 from the target on average.",
            max(firsts) < -45,
            ", ".join(f"{reward:.1f}" for reward in firsts),
        ),
        Check(
            f"Every run passes a reward of −10 within {STEPS:,} steps. The published run nears it after twice as many.",
            min(data["rewards"]) > -10,
            ", ".join(f"{reward:.2f}" for reward in data["rewards"]),
        ),
        Check(
            f"In the median of {ROUNDS} rounds, the puck ends within 5 of its target; untrained, beyond 20.",
            near < 5 and far > 20,
            f"{near:.1f} and {far:.1f}",
        ),
    ]
    return Finding("The flat puck world: a network learns to steer", checks, data, partial(_draw, data))


def _draw(data: dict[str, Any], figure: Any) -> None:
    figure.set_size_inches(13, 4.8)
    climb, *arenas = figure.subplots(1, 3)
    pucks.draw_learning(climb, data, "reward: minus the distance to the target")
    for axes, name in zip(arenas, ("untrained", "trained"), strict=True):
        for one, colour in zip(data[name], PALETTE, strict=False):
            axes.plot(*one["path"].T, "o-", markevery=[0], color=colour, linewidth=1.3, clip_on=False)
            axes.plot(*one["target"], "*", color=colour, markeredgecolor=INK, markersize=15, zorder=3, clip_on=False)
        axes.set(title=f"{name.capitalize()}: rounds of 30 s", xlabel="x", ylabel="y", xlim=(0, 100), ylim=(0, 100))
        axes.set_aspect("equal")
        axes.spines[:].set_visible(True)
    marks = [arenas[0].plot([], [], mark, color=INK, markersize=size)[0] for mark, size in (("o", 6), ("*", 11))]
    figure.legend(marks, ("start", "target"), loc="upper right", ncols=2)
