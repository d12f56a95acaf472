"""A policy that oscillates for ever: each is greedy on the values that TD fits to the other."""

from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import upslope as up
from upslope.core.arrays import Floats
from upslope.experiments.finding import Check, Finding
from upslope.report.style import GREEN, GREY, INK, VERMILION

DISCOUNT, ROUNDS = 0.9, 12
ACTIONS = ("stay", "leave")
FEATURE = np.array([[1.0], [2.0]])


def _iterate(model: up.Model, features: Floats) -> dict[str, Any]:
    """Approximate policy iteration, from the uniform policy."""
    policy: Any = "uniform"
    rounds = []
    for _ in range(ROUNDS):
        fit = up.td_fixed_point(model, policy, features)
        policy = fit.policy
        rounds.append((fit.weights[0], ACTIONS[fit.policy.probabilities(0).argmax()], fit.greedy_reward))
    return dict(zip(("weights", "actions", "rewards"), zip(*rounds, strict=True), strict=True))


def run(seed: int) -> Finding:
    # At home, staying pays 1 and leaving pays nothing. From away, the only way is home.
    P, R = [[[1, 0], [1, 0]], [[0, 1], [1, 0]]], [[1, 0], [0, 0]]
    model = up.Model.from_arrays(P, R, actions=ACTIONS, discount=DISCOUNT)
    best, shared, table = up.solve(model).reward, _iterate(model, FEATURE), _iterate(model, np.eye(2))
    actions, last_weights = shared["actions"], sorted(shared["weights"][-2:])
    checks = [
        Check(
            "With one shared weight the policy changes every round. Each round depends only on the last, so it never "
            "stops",
            all(one != other for one, other in pairwise(actions)),
            ", ".join(actions[:6]) + ", ...",
        ),
        Check(
            "The weight alternates between the two policies' fixed points, 0 and 1 / (1 − γ)",
            np.allclose(last_weights, (0, 1 / (1 - DISCOUNT))),
            f"{abs(last_weights[0]):.4g} and {last_weights[1]:.4g}",
        ),
        Check(
            "With a table, the same iteration stays at the optimum",
            np.allclose(table["rewards"][1:], best),
            f"reward {table['rewards'][-1]:.4g}, of {best:.4g}",
        ),
    ]
    # Leaving looks better once 0 + γ · 2w exceeds 1 + γ · w.
    data = {"optimum": best, "switching_weight": 1 / DISCOUNT, "shared": shared, "table": table}
    return Finding("A policy that oscillates for ever", checks, data, partial(_draw, data))


def _draw_problem(ax: Axes) -> None:
    for x, label in enumerate(("home\nv = w", "away\nv = 2w")):
        ax.text(x, 0, label, ha="center", va="center", bbox={"boxstyle": "circle,pad=0.6", "fc": "white", "ec": INK})
    for start, end, bend, label, label_at in (
        ((0.17, 0.15), (0.83, 0.15), -0.3, "leave: 0", (0.5, 0.3)),
        ((0.83, -0.15), (0.17, -0.15), -0.3, "0", (0.5, -0.37)),
        ((-0.12, 0.2), (0.08, 0.22), -2.5, "stay: +1", (-0.03, 0.53)),
    ):
        ax.annotate(
            "", end, start, arrowprops={"arrowstyle": "-|>", "color": INK, "connectionstyle": f"arc3,rad={bend}"}
        )
        ax.text(*label_at, label, ha="center")
    ax.set(xlim=(-0.35, 1.35), ylim=(-0.9, 1.1), title=f"Two states, one weight, γ = {DISCOUNT}")
    ax.set_axis_off()


def _draw(data: dict[str, Any], figure: Figure) -> None:
    figure.set_size_inches(13, 4.6)
    problem, weights, rewards = figure.subplots(1, 3, width_ratios=(3, 4, 4))
    rounds = np.arange(1, ROUNDS + 1)
    _draw_problem(problem)
    weights.plot(rounds, data["shared"]["weights"], "o-", color=VERMILION, label="TD's fixed point")
    weights.axhline(data["switching_weight"], color=GREY, linestyle="--", label="above this, leaving looks better")
    weights.set(xlabel="round", ylabel="w", title="Staying makes the unvisited state look good")
    rewards.axhline(data["optimum"], color=INK, linestyle=":", label="optimum")
    rewards.plot(rounds, data["table"]["rewards"], "s", color=GREEN, markersize=10, fillstyle="none", label="table")
    rewards.plot(rounds, data["shared"]["rewards"], "o-", color=VERMILION, label="one weight")
    rewards.set(xlabel="round", ylabel="exact reward of the greedy policy", title="Best and worst, in turn")
    for ax in (weights, rewards):
        ax.set_ylim(-0.5, 12.5)
        ax.legend(loc="upper left", ncols=3, columnspacing=1)
