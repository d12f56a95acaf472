"""Baird's star: TD(0) diverges when states are not updated as often as the policy visits them."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.linalg import expm

import upslope as up
from upslope.core.arrays import Floats
from upslope.experiments.finding import Check, Finding
from upslope.experiments.gordon._runs import path_of
from upslope.report.style import BLUE, GREEN, INK, VERMILION, plain_log_ticks

DISCOUNT, STATES, HUB = 0.99, 7, 6
FEATURES = np.column_stack([np.diag([2] * 6 + [1]), [1] * 6 + [2]])
START = [1] * 6 + [10, 1]
LEGS = 20
# Steps a leg, and step size. The residual gradient's slowest error falls at a rate of the order of (1 − γ)².
TD_PACE, RESIDUAL_PACE = (490, 0.002), (77_000, 0.2)


def run(seed: int) -> Finding:
    generator = np.random.default_rng(seed)

    def follow(method: Any, states: Any, steps: int, step_size: float) -> dict[str, Any]:
        def learn(weights: Floats) -> Any:
            updated = generator.permutation(np.resize(states, steps))
            log = up.Transitions(updated, np.zeros(steps), np.full(steps, HUB))
            return method(log, None, FEATURES, discount=DISCOUNT, weights=weights, steps=steps, step_size=step_size)

        weights = path_of(learn, START, LEGS)
        errors = np.abs(weights @ FEATURES.T).max(axis=1)  # Nothing pays, so every true value is 0.
        return {"steps": steps * np.arange(LEGS + 1), "weights": weights, "errors": errors}

    td = follow(up.td, range(STATES), *TD_PACE)
    residual = follow(up.residual_gradient, range(STATES), *RESIDUAL_PACE)
    star = up.Model.from_arrays([np.eye(STATES)[[HUB] * STATES]], np.zeros((STATES, 1)), discount=DISCOUNT)
    uniform, on_policy = (up.expected_update(star, "uniform", FEATURES, weighting=d) for d in ("uniform", "stationary"))
    expected = np.array([expm(TD_PACE[1] * steps * uniform.matrix) @ START for steps in td["steps"]])
    miss = np.abs(td["weights"] - expected).max() / np.abs(expected).max()
    checks = [
        Check(
            "With every state updated equally often, TD(0)'s error grows over 100 times",
            td["errors"][-1] > 100 * td["errors"][0],
            f"from {td['errors'][0]:.3g} to {td['errors'][-1]:,.0f} in {td['steps'][-1]:,} steps",
        ),
        Check("Its weights follow the exact expected update to within 10%", miss < 0.1, f"within {miss:.1%}"),
        Check(
            "That update is unstable at any step size, and on the policy it is stable",
            not uniform.stable and on_policy.stable,
            f"the leading eigenvalues are {uniform.eigenvalues[0].real:.3g} and {on_policy.eigenvalues[0].real:.3g}",
        ),
        Check(
            "The residual gradient brings every value within 0.01 of the truth",
            residual["errors"][-1] < 0.01,
            f"within {residual['errors'][-1]:.1e} after {residual['steps'][-1]:,} steps",
        ),
    ]
    data = {"td": td, "expected_weights": expected, "residual_gradient": residual}
    return Finding("Baird's star: TD(0) diverges off the policy", checks, data, partial(_draw, data))


def _draw(data: dict[str, Any], figure: Figure) -> None:
    figure.set_size_inches(13, 4.6)
    star, weights, errors = figure.subplots(1, 3, width_ratios=(4, 4, 4))
    box = {"boxstyle": "round,pad=0.5", "fc": "white", "ec": INK}
    for digit, angle in zip("₁₂₃₄₅₆", np.radians(120 - 60 * np.arange(6)), strict=True):
        arrow = {"arrowstyle": "-|>", "color": INK, "shrinkB": 30}
        place = np.cos(angle), np.sin(angle)
        star.annotate(f"2w{digit} + w₈", (0, 0), place, ha="center", va="center", bbox=box, arrowprops=arrow)
    star.text(0, 0, "w₇ + 2w₈\n↻", ha="center", va="center", bbox=box)
    star.set(xlim=(-1.3, 1.3), ylim=(-1.3, 1.3), title=f"Seven states, no rewards, γ = {DISCOUNT}")
    star.set_axis_off()
    td, residual = data["td"], data["residual_gradient"]
    for columns, label, colour in (
        (slice(7, 8), "w₈", VERMILION),
        (slice(6), "w₁ to w₆", BLUE),
        (slice(6, 7), "w₇", GREEN),
    ):
        weights.plot(td["steps"], td["weights"][:, columns], color=colour, linewidth=3, alpha=0.7)[0].set_label(label)
    exact = weights.plot(td["steps"], data["expected_weights"], "--", color=INK, linewidth=0.9)
    exact[0].set_label("exact expected update")
    weights.set(xlabel="steps", ylabel="weight", title="TD(0), with states updated uniformly")
    weights.legend()
    for found, label, colour in ((td, "TD(0)", VERMILION), (residual, "residual gradient", BLUE)):
        errors.plot(
            found["steps"] / found["steps"][-1],
            found["errors"],
            color=colour,
            label=f"{label}, {found['steps'][-1]:,} steps",
        )
    errors.set(yscale="log", xlabel="share of the run", ylabel="largest error of a value")
    errors.set_title("The residual gradient converges, slowly")
    plain_log_ticks(errors.yaxis)
    errors.legend(loc="lower left")
