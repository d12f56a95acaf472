"""The hill-car's values: exact, and by fitted value iteration with nearest neighbours."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import upslope as up
from upslope.experiments.finding import Check, Finding
from upslope.experiments.gordon import _car
from upslope.report.style import BLUE, GREY, INK, VERMILION

POINTS, NEIGHBOURS = 2000, 4


def run(seed: int) -> Finding:
    reference = _car.Reference()
    fit = up.fitted_value_iteration(_car.CAR, "neighbours", points=POINTS, neighbours=NEIGHBOURS, seed=seed)
    act, exact, forward = fit.policy.start().act, reference.map(), _car.drive(lambda _: 1)
    approximate = {"states": fit.points, "steps_to_go": -fit.values, "drive": _car.drive(act)}
    error = np.abs(fit.values + reference.steps_to_go(fit.points)).mean()
    steps, best_steps = _car.mean_steps(act), _car.mean_steps(reference.act)
    checks = [
        Check(
            "Driving forward never reaches the summit",
            forward[:, 0].max() < 0,
            f"in {_car.PATIENCE} steps it gets no further than {forward[:, 0].max():.2f}",
        ),
        Check(
            f"The fine grid that stands for the exact values arrives in the fewest steps, {_car.FEWEST_STEPS}",
            len(exact["drive"]) - 1 == _car.FEWEST_STEPS,
            f"{len(exact['drive']) - 1} steps, backing up to {exact['drive'][:, 0].min():.2f}",
        ),
        Check(
            f"Nearest neighbours on {POINTS:,} points converge, to within 1 step of those values on average",
            fit.status == "converged" and error < 1,
            f"{error:.2f} steps off, where values reach {exact['steps_to_go'].max():.0f}",
        ),
        Check(
            "From rest, anywhere on the hill, their policy takes under 15% more steps on average",
            steps < 1.15 * best_steps,
            f"{steps:.1f} against {best_steps:.1f}",
        ),
    ]
    data = {"exact": exact, "approximate": approximate, "forward": forward}
    return Finding("The hill-car, exact and approximate", checks, data, partial(_draw, data))


def _draw(data: dict[str, Any], figure: Figure) -> None:
    figure.set_size_inches(13, 4.6)
    hill, exact, approximate = figure.subplots(1, 3)
    ground = np.linspace(-1, 1.2, 200)
    hill.fill_between(ground, -0.35, _car.height(ground), color=GREY, alpha=0.25, linewidth=0)
    for positions, lift, marker, colour, label in (
        (data["exact"]["drive"][:, 0], 0.02, "o", BLUE, "the best drive, each 0.1 s"),
        (data["forward"][:, 0].max(), 0.06, "v", VERMILION, "the furthest without backing up"),
        (data["forward"][0, 0], 0.06, "v", INK, "start"),
    ):
        hill.plot(positions, _car.height(positions) + lift, marker, color=colour, label=label)
    hill.set(xlim=(-1, 1.2), ylim=(-0.35, 0.7), xlabel="position", ylabel="height", title="The engine is weak")
    hill.legend(loc="upper left")
    _car.draw_map(exact, data["exact"], f"Nearly exact: a {_car.FINE_SIDE} × {_car.FINE_SIDE} grid")
    shades = _car.draw_map(approximate, data["approximate"], f"{NEIGHBOURS} nearest of {POINTS:,} points")
    figure.colorbar(shades, ax=approximate, label="steps to the summit", ticks=_car.STEP_TICKS)
