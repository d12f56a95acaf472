"""Boyan and Moore's grid: fitted value iteration diverges with quadratic regression, which could be exact."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import upslope as up
from upslope.experiments.finding import Check, Finding
from upslope.experiments.gordon._regressors import Interpolation, Polynomial, fitted, watched_iteration
from upslope.experiments.gordon._runs import expecting_failure
from upslope.report.style import GREEN, VERMILION, plain_log_ticks

SIDE, MOVE, COST = 16, 0.05, 0.5
Place = tuple[float, float]


class Square(up.Problem):
    """Walk across the unit square to (1, 1)."""

    actions = ("left", "right", "down", "up")
    bounds = ((0, 1), (0, 1))

    def start(self, rng: up.Rng) -> Place:
        return 0.0, 0.0

    def step(self, place: Place, move: int, rng: up.Rng) -> tuple[Place, float]:
        moved = place[move // 2] + MOVE * (2 * (move % 2) - 1)
        return up.put(place, move // 2, min(1.0, max(0.0, moved))), -COST

    def is_terminal(self, place: Place) -> bool:
        return min(place[0], place[1]) > 0.999


def run(seed: int) -> Finding:
    square = up.prepare(Square())
    with expecting_failure():
        quadratic, runaway = watched_iteration(square, Polynomial(2), points=(SIDE, SIDE), seed=seed)
    averager, settling = watched_iteration(square, Interpolation(), points=(SIDE, SIDE), seed=seed)
    points = averager.points
    exact = -COST / MOVE * (1 - points).sum(axis=1)
    best_miss = np.abs(fitted(Polynomial(2), points, exact, points) - exact).max()
    errors = {"quadratic": np.abs(runaway - exact).max(axis=1), "averager": np.abs(settling - exact).max(axis=1)}
    checks = [
        Check("A quadratic can represent the true values", best_miss < 1e-9, f"to within {best_miss:.0e}"),
        Check(
            "Yet quadratic regression diverges, to over 10 times its first error",
            quadratic.status == "diverged" and errors["quadratic"][-1] > 10 * errors["quadratic"][0],
            f"from {errors['quadratic'][0]:.0f} to {errors['quadratic'][-1]:,.0f} in {quadratic.iterations} backups; "
            f"it exaggerates {quadratic.expansion:.2f} times",
        ),
        Check(
            "An averager ends within 0.001 of the cost to go 20 − 10x − 10y, and its policy pays that",
            errors["averager"][-1] < 1e-3 and abs(averager.reward - exact[0]) < 1e-9,
            f"within {errors['averager'][-1]:.0e}; from (0, 0) it pays {-averager.reward:g}",
        ),
    ]
    costs = {
        "Exact": -exact,
        f"Bilinear averager, backup {len(settling) - 1}": -settling[-1],
        **{
            f"Quadratic, backup {backup}": -fitted(Polynomial(2), points, runaway[backup], points)
            for backup in (len(runaway) // 8, len(runaway) - 1)
        },
    }
    data = {"points": points, "costs": costs, "errors": errors}
    return Finding("Boyan and Moore's grid: quadratic regression diverges", checks, data, partial(_draw, data))


def _draw(data: dict[str, Any], figure: Figure) -> None:
    figure.set_size_inches(13, 7)
    cells = figure.add_gridspec(2, 3)
    x, y = data["points"].T.reshape(2, SIDE, SIDE)
    for index, (title, costs) in enumerate(data["costs"].items()):
        ax: Any = figure.add_subplot(cells[divmod(index, 2)], projection="3d")
        ax.plot_surface(x, y, costs.reshape(x.shape), cmap="viridis", edgecolor="white", linewidth=0.2)
        ax.set(xlabel="x", ylabel="y", zlabel="cost to go", xticks=(0, 0.5, 1), yticks=(0, 0.5, 1), title=title)
        ax.view_init(22, -20)
        ax.set_box_aspect(None, zoom=0.88)
        ax.zaxis.labelpad = 9
        ax.locator_params(axis="z", nbins=4)
    ax = figure.add_subplot(cells[:, 2])
    ax.plot(data["errors"]["quadratic"], color=VERMILION, label="quadratic regression")
    ax.plot(data["errors"]["averager"], color=GREEN, label="bilinear averager")
    ax.set(yscale="log", xlabel="backups", ylabel="largest error at a sample point", title="Error")
    plain_log_ticks(ax.yaxis)
    ax.legend(loc="lower right")
