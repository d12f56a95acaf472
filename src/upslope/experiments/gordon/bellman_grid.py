"""Least Bellman error on a 3 × 100 grid with a line a row, unweighted and weighted by flows."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import upslope as up
from upslope.core.arrays import Floats
from upslope.experiments.finding import Check, Finding
from upslope.report.style import BLUE, INK, VERMILION

ROWS, COLUMNS, ROAD = ("Upper ditch", "Road", "Lower ditch"), 100, 1
COSTS, SKID, RAMP_SPACING = (4.0, 1.0, 7.0), 0.005, 10
CELLS, START = len(ROWS) * COLUMNS, ROAD * COLUMNS
FITS = {"uniform": ("unweighted", VERMILION), "flows": ("weighted by flows", BLUE)}


def road() -> tuple[Floats, Floats]:
    """Each step goes one column right. The car skids into either ditch, and stays there until the next ramp."""
    P = np.zeros((CELLS + 1, CELLS + 1))
    for row, column in np.ndindex(len(ROWS), COLUMNS - 1):
        next_column = P[row * COLUMNS + column, column + 1 : CELLS : COLUMNS]
        if row == ROAD:
            next_column[:] = SKID, 1 - 2 * SKID, SKID
        else:
            next_column[row if (column + 1) % RAMP_SPACING else ROAD] = 1
    P[COLUMNS - 1 :: COLUMNS, CELLS] = P[CELLS, CELLS] = 1
    return P, np.append(-np.repeat(COSTS, COLUMNS), 0)


def run(seed: int) -> Finding:
    P, rewards = road()
    model = up.Model.from_arrays([P], rewards[:, None], start=START, terminal=[CELLS])
    lines = np.kron(np.eye(len(ROWS)), np.vander(np.arange(COLUMNS), 2))
    lines = np.pad(lines, ((0, 1), (0, 0)))
    exact, flows = up.solve(model).values, up.flows(model, "uniform").state_flows
    values = {name: up.bellman_minimum(model, "uniform", lines, weighting=name).values for name in FITS}

    def residual(fit: str, weights: Floats | None = None) -> float:
        squares = (rewards + P @ values[fit] - values[fit])[:CELLS] ** 2
        return float(np.sqrt(np.average(squares, weights=None if weights is None else weights[:CELLS])))

    misses = {name: abs(values[name][START] / exact[START] - 1) for name in FITS}
    evidence = {name: f"{values[name][START]:.1f} against {exact[START]:.1f}: {misses[name]:.1%} off" for name in FITS}
    checks = [
        Check(
            "Each fit has the lesser Bellman error under its own weighting",
            residual("uniform") < residual("flows") and residual("flows", flows) < residual("uniform", flows),
            f"unweighted, {residual('uniform'):.2f} against {residual('flows'):.2f}; "
            f"by flows, {residual('flows', flows):.2f} against {residual('uniform', flows):.2f}",
        ),
        Check(
            "Unweighted, the rarely visited ditches put the start's value over 100% off",
            misses["uniform"] > 1,
            evidence["uniform"],
        ),
        Check("Weighted by flows, it is within 5%", misses["flows"] < 0.05, evidence["flows"]),
    ]
    grids = {"exact": exact, "visits": flows, **values}
    data = {name: array[:CELLS].reshape(len(ROWS), COLUMNS) for name, array in grids.items()}
    return Finding("Least Bellman error needs the right weights", checks, data, partial(_draw, data))


def _draw(data: dict[str, Any], figure: Figure) -> None:
    figure.set_size_inches(11, 6)
    panels = figure.subplot_mosaic([["grid"] * len(ROWS), list(ROWS)], height_ratios=(1, 3))
    grid = panels["grid"]
    image = grid.imshow(data["visits"], aspect="auto", norm="log", vmin=1e-3, vmax=1, cmap="Blues")
    bar = figure.colorbar(image, ax=grid, label="flow", pad=0.01, aspect=8)
    bar.set_ticks([0.001, 0.01, 0.1, 1], labels=["0.001", "0.01", "0.1", "1"])
    grid.set_yticks(range(len(ROWS)), ROWS)
    grid.set(xlabel="column", title=f"Drive right: {2 * SKID:.0%} of steps skid into a ditch, until the next ramp")
    grid.grid(False)
    for row, name in enumerate(ROWS):
        ax = panels[name]
        ax.plot(data["exact"][row], color=INK, linewidth=2.6, label="exact")
        for fit, (label, colour) in FITS.items():
            ax.plot(data[fit][row], color=colour, linestyle="--", label=label)
        ax.set(xlabel="column", ylabel="value", title=f"{name}: cost {COSTS[row]:g} a step")
        ax.sharey(panels[ROWS[0]])
    panels[ROWS[ROAD]].legend(loc="lower right")
