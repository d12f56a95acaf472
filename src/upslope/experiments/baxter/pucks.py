"""What the two puck experiments share: training, following a policy, and drawing the learning curves."""

from collections.abc import Callable
from typing import Any

import numpy as np

import upslope as up
from upslope.experiments.baxter.measuring import learning_curve, seeds_from
from upslope.report.style import BLUE, GREY, INK, plain_log_ticks

RUNS, SCORING_STEPS = 3, 1 << 21


def train(
    problem: Any, hidden: int, beta: float, steps: int, rules: dict[str, Any], seed: int
) -> tuple[up.Policy, dict[str, Any]]:
    """The first run's policy; and the curves and rewards of all runs, with those of the rules to judge them by."""
    runs = [
        up.conjpomdp(problem, up.Network(hidden), beta=beta, steps=steps, seed=own) for own in seeds_from(seed, RUNS)
    ]
    references = {
        name: up.evaluate(problem, rule, steps=SCORING_STEPS, seed=seed).reward for name, rule in rules.items()
    }
    return runs[0].policy, {
        "beta": beta,
        "curves": [learning_curve(training) for training in runs],
        "rewards": [training.reward for training in runs],
        "references": references,
    }


def follow(problem: Any, act: Callable[[Any], int], seed: int) -> list[Any]:
    """The states of one round, from where the puck is put down until just before it is put down again."""
    rng = up.Rng(seed)
    states = [problem.start(rng)]
    while True:
        state, _ = problem.step(states[-1], act(problem.observe(states[-1])), rng)
        if state.steps == 0:
            return states
        states.append(state)


def positions(states: list[Any]) -> np.ndarray:
    return np.array([(state.x, state.y) for state in states])


def draw_learning(axes: Any, data: dict[str, Any], quantity: str) -> None:
    for curve in data["curves"]:
        [line] = axes.semilogx(curve["steps"], curve["reward"], ".-", color=BLUE, linewidth=1.2, alpha=0.8)
    line.set_label(f"{len(data['curves'])} runs")
    for (name, reward), style in zip(data["references"].items(), ((GREY, ":"), (INK, "--")), strict=True):
        axes.axhline(
            reward, color=style[0], linestyle=style[1], linewidth=1.2, label=f"{name}, {reward:.1f}".replace("-", "−")
        )
    axes.set(title=f"CONJPOMDP, β = {data['beta']}", xlabel="steps simulated", ylabel=quantity)
    axes.set_xlim(left=1.2e4)
    plain_log_ticks(axes.xaxis)
    axes.legend(loc="upper left", bbox_to_anchor=(0, 0.94))
