"""Gordon's three states: fitted value iteration with a least-squares line diverges from a discount of 6/7."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

import upslope as up
from upslope.experiments.finding import Check, Finding
from upslope.experiments.gordon._regressors import Interpolation, Polynomial, fitted, watched_iteration
from upslope.experiments.gordon._runs import expecting_failure
from upslope.report.style import BLUE, GREEN, GREY, INK, ORANGE, VERMILION, plain_log_ticks

DISCOUNTS = {"0.6": 0.6, "0.7": 0.7, "0.8": 0.8, "6/7": 6 / 7, "0.9": 0.9, "0.95": 0.95}
DRAWN, SHOWN_BACKUPS = {"0.8": BLUE, "6/7": ORANGE, "0.9": VERMILION}, 100
POINTS = np.arange(3.0)[:, None]


class Three(up.Problem):
    """State 0 is terminal. The others pay 1 and move to state 2."""

    actions = 1
    bounds = (0, 2)

    def start(self, rng: up.Rng) -> int:
        return 1

    def step(self, state: int, action: int, rng: up.Rng) -> tuple[int, float]:
        return 2, 1.0

    def is_terminal(self, state: int) -> bool:
        return state == 0


def _iterate(regressor: Any, discount: float) -> dict[str, Any]:
    with expecting_failure():
        fit, values = watched_iteration(Three(), regressor, points=3, discount=discount)
    changes = np.diff(values[:, 2])
    return {"status": fit.status, "values": values, "growth": changes[10] / changes[9]}


def run(seed: int) -> Finding:
    line = {name: _iterate(Polynomial(1), discount) for name, discount in DISCOUNTS.items()}
    averager = {name: _iterate(Interpolation(), discount) for name, discount in DISCOUNTS.items()}
    backups = line["0.9"]["values"][1:6]
    lines = np.array([fitted(Polynomial(1), POINTS, values, POINTS) for values in backups])
    growth_miss = max(abs(line[name]["growth"] - 7 * discount / 6) for name, discount in DISCOUNTS.items())
    value_miss = max(abs(averager[n]["values"][-1, 2] - 1 / (1 - discount)) for n, discount in DISCOUNTS.items())
    checks = [
        Check(
            "The first backup is (0, 1, 1), and its line is (1/6, 2/3, 7/6)",
            np.allclose(backups[0], (0, 1, 1)) and np.allclose(lines[0], (1 / 6, 2 / 3, 7 / 6)),
            "the line is ({:.4f}, {:.4f}, {:.4f})".format(*lines[0]),
        ),
        Check("Each change of the values is 7γ/6 times the last", growth_miss < 1e-6, f"within {growth_miss:.0e}"),
        Check(
            "The line converges below γ = 6/7, and diverges from there on",
            all(line[n]["status"] == ("converged" if g < 6 / 7 else "diverged") for n, g in DISCOUNTS.items()),
            ", ".join(f"{name} {found['status']}" for name, found in line.items()),
        ),
        Check(
            "An averager ends within 0.001 of the true value, 1 / (1 − γ), at every discount",
            value_miss < 1e-3,
            f"the largest miss is {value_miss:.0e}",
        ),
    ]
    data = {"discounts": DISCOUNTS, "line": line, "averager": averager, "backups": backups, "lines": lines}
    return Finding("Fitting a line makes value iteration diverge", checks, data, partial(_draw, data))


def _draw(data: dict[str, Any], figure: Figure) -> None:
    figure.set_size_inches(13, 4.6)
    first, paths, growth = figure.subplots(1, 3)
    for number, (backup, line) in enumerate(zip(data["backups"], data["lines"], strict=True), 1):
        shade = colormaps["viridis"](0.2 * (number - 1))
        first.plot(POINTS, backup, "o", color=shade, label=f"backup {number}")
        first.plot(POINTS, line, color=shade)
    first.set(xticks=range(3), xlabel="state", ylabel="value", title="Each line overshoots at state 2 (γ = 0.9)")
    first.legend()
    for name, colour in DRAWN.items():
        for kind, style in (("line", "-"), ("averager", "--")):
            values = data[kind][name]["values"][1:SHOWN_BACKUPS, 2]
            paths.plot(np.arange(len(values)) + 1, values, style, color=colour, label=f"{kind}, γ = {name}")
        paths.plot(SHOWN_BACKUPS + 2, 1 / (1 - DISCOUNTS[name]), "<", color=colour)
    paths.plot([], "<", color=GREY, label="exact")
    paths.set(yscale="log", ylim=(1, 2000), xlabel="backups", ylabel="value of state 2", title="The values")
    plain_log_ticks(paths.yaxis)
    paths.legend(loc="upper left")
    discounts = np.array(list(DISCOUNTS.values()))
    for kind, slope, formula, colour in (("line", 7 / 6, "7γ/6", VERMILION), ("averager", 1, "γ", GREEN)):
        growth.plot(discounts, [run["growth"] for run in data[kind].values()], "o", color=colour, label=kind)
        growth.plot(discounts, slope * discounts, color=colour, linewidth=1, label=formula)
    growth.axhline(1, color=INK, linestyle=":")
    growth.set_xticks(discounts, DISCOUNTS)
    growth.set(xlabel="discount γ", ylabel="each change over the last", title="Divergence begins at 6/7")
    growth.legend(loc="lower right")
