"""Approximators as mappings: regression can exaggerate a difference between targets, and an averager cannot."""

import itertools
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import upslope as up
from upslope.core.arrays import Floats
from upslope.experiments.finding import Check, Finding
from upslope.experiments.gordon._regressors import Interpolation, Neighbours, Polynomial, fitted
from upslope.report.style import BLUE, GREEN, GREY, INK, VERMILION

CENTRE = np.array([3.4, 0.6])
CORNERS = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])  # of the max-norm ball
FEATURES = {"v(x) = v(y) = w": (1.0, 1.0), "v(x) = w, v(y) = 2w": (1.0, 2.0)}
POINTS, PLACES = np.arange(3.0)[:, None], np.linspace(0, 2, 201)[:, None]
TARGETS = np.array([[0.0, 0.0, 0.0], [-1.0, 1.0, 1.0]])
AVERAGERS = {"nearest neighbour": Neighbours(1), "2 neighbours": Neighbours(2), "interpolation": Interpolation()}
REGRESSIONS = {"least-squares line": Polynomial(1), "least-squares parabola": Polynomial(2)}


def _mapped(values: Floats, feature: Any) -> Floats:
    """The nearest value function that the feature can represent. At discount 0, values are just rewards."""
    model = up.Model.from_arrays([np.eye(2)], values[:, None], discount=0)
    return up.value_regression(model, "uniform", np.transpose([feature]), weighting="uniform").values


def run(seed: int) -> Finding:
    targets = np.vstack([CENTRE, CENTRE + CORNERS])
    images = {name: np.array([_mapped(v, feature) for v in targets]) for name, feature in FEATURES.items()}
    mean, slanted = (np.abs(image - image[0]).max() for image in images.values())
    regressors = AVERAGERS | REGRESSIONS
    expansions = {name: up.max_norm_expansion(each, POINTS, at=PLACES) for name, each in regressors.items()}
    fits = {name: np.array([fitted(each, POINTS, v, PLACES) for v in TARGETS]) for name, each in regressors.items()}
    # A linear fit moves most when every target moves by the whole ±1.
    extremes = np.array(list(itertools.product((-1.0, 1.0), repeat=len(POINTS))))
    worst = {n: max(np.abs(fitted(r, POINTS, v, PLACES)).max() for v in extremes) for n, r in regressors.items()}
    miss = max(abs(worst[name] - expansions[name]) for name in regressors)

    def listed(names: Any) -> str:
        return ", ".join(f"{name} {expansions[name]:.3f}" for name in names)

    checks = [
        Check(
            "On two states, fitting (w, w) does not expand in max norm, and fitting (w, 2w) expands by 6/5",
            mean <= 1 + 1e-6 and abs(slanted - 6 / 5) < 1e-6,
            f"{mean:.4f} and {slanted:.4f}",
        ),
        Check(
            "On three points, least squares exaggerates by over 1.2",
            all(expansions[name] > 1.2 for name in REGRESSIONS),
            listed(REGRESSIONS),
        ),
        Check("No averager exaggerates", all(expansions[name] <= 1 + 1e-9 for name in AVERAGERS), listed(AVERAGERS)),
        Check(
            "Trying every extreme change of the targets gives the same figures",
            miss < 1e-9,
            f"they differ by {miss:.1g}",
        ),
    ]
    data = {"two_state_targets": targets, "two_state_fits": images, "expansions": expansions}
    data |= {"points": POINTS[:, 0], "targets": TARGETS, "places": PLACES[:, 0], "fits": fits}
    return Finding("Approximators as mappings, and exaggeration", checks, data, partial(_draw, data))


def _draw_mapping(ax: Axes, name: str, targets: Floats, images: Floats) -> None:
    ax.axline((0, 0), FEATURES[name], color=GREY, linewidth=1, label="what can be represented")
    ax.fill(*targets[1:].T, color=BLUE, alpha=0.25, label="targets within 1 of ●")
    ax.fill(*(images[0] + CORNERS).T, fill=False, edgecolor=INK, linestyle=":", label="within 1 of ●'s fit")
    ax.plot(*images.T, color=VERMILION, linewidth=4, solid_capstyle="butt", label="the fits of all those targets")
    for target, image in zip(targets, images, strict=True):
        ax.annotate("", image, target, arrowprops={"arrowstyle": "->", "color": GREY, "linewidth": 0.7})
    ax.plot(*targets[0], "o", *images[0], "o", color=INK, fillstyle="full", markersize=5)
    ax.set(xlim=(-0.5, 4.8), ylim=(-0.7, 4.6), aspect="equal", xlabel="v(x)", ylabel="v(y)", title=f"Fit {name}")


def _draw_fits(ax: Axes, name: str, fits: Floats) -> None:
    for number, (targets, fit, colour) in enumerate(zip(TARGETS, fits, (BLUE, VERMILION), strict=True), 1):
        ax.plot(POINTS, targets, "o", color=colour, label=f"targets {number}")
        ax.plot(PLACES, fit, color=colour, label=f"fit {number}")
    gaps = np.abs(fits[1] - fits[0])
    at = np.flatnonzero(np.isclose(gaps, gaps.max()))[-1]
    place, (low, high) = PLACES[at, 0], fits[:, at]
    ax.annotate("", (place, high), (place, low), arrowprops={"arrowstyle": "<->", "color": INK})
    ax.text(place - 0.04, (low + high) / 2, f"{gaps.max():.2f} apart", ha="right")
    ax.set(xlabel="state", ylabel="value", ylim=(-1.2, 1.5), title=f"Targets 1 apart: {name}")
    ax.legend(loc="lower right", ncols=2)


def _draw(data: dict[str, Any], figure: Figure) -> None:
    figure.set_size_inches(13, 8.2)
    top, bottom = figure.subplots(2, 3)
    for ax, (name, images) in zip(top, data["two_state_fits"].items(), strict=False):
        _draw_mapping(ax, name, data["two_state_targets"], images)
    top[2].legend(*top[0].get_legend_handles_labels(), loc="center left", fontsize=11)
    top[2].set_axis_off()
    for ax, name in zip(bottom, ("interpolation", "least-squares line"), strict=False):
        _draw_fits(ax, name, data["fits"][name])
    ax, expansions = bottom[2], data["expansions"]
    colours = [GREEN if name in AVERAGERS else VERMILION for name in expansions]
    bars = ax.barh([name.replace("squares ", "squares\n") for name in expansions], expansions.values(), color=colours)
    ax.bar_label(bars, fmt="%.2f", padding=3)
    ax.axvline(1, color=INK, linestyle=":")
    ax.invert_yaxis()
    ax.set(xlabel="expansion in max norm", xlim=(0, 1.6), title="Above 1, iteration may diverge")
