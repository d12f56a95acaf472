"""Van Roy's spiral: on the policy, TD(0) diverges with values that are not linear in their weight."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import upslope as up
from upslope.core.arrays import Array, Floats
from upslope.experiments.finding import Check, Finding
from upslope.experiments.gordon._runs import path_of
from upslope.report.style import BLUE, GREEN, INK, VERMILION, plain_log_ticks

DISCOUNT = 0.9
RING = (np.eye(3) + np.roll(np.eye(3), 1, axis=1)) / 2
AXES = np.array([[100, -70, -30], [23.094, 75.056, -98.15]])  # a and b
RATE = 0.05 + 0.866j
LEGS, LEG_STEPS, STEP_SIZE = 80, 4096, 0.0027


def _turned(t: Any) -> Array:
    """Its real part is v(t) = e^(0.05t) (a cos 0.866t − b sin 0.866t), for each state."""
    return np.exp(RATE * t) * (AXES[0] + 1j * AXES[1])


def _step_size(t: Any) -> float:
    """Falls as the values grow, so that a fixed step's overshooting is not what diverges."""
    return STEP_SIZE / float(np.sum(np.abs(_turned(t)) ** 2))


def _expected_leg(t: float, parts: int = 16) -> float:
    """Where the mean update leads in a leg, with the three states equally likely."""
    stride = LEG_STEPS * _step_size(t) / parts
    for _ in range(parts):
        values, slopes = _turned(t).real, (RATE * _turned(t)).real
        t += stride * np.mean((DISCOUNT * RING @ values - values) * slopes)
    return t


def run(seed: int) -> Finding:
    ring = up.prepare(up.Model.from_arrays([RING], np.zeros((3, 1)), discount=DISCOUNT))
    spiral = up.Differentiable(
        value=lambda t, seen: _turned(t).real[seen.astype(int)[:, 0]],
        gradient=lambda t, seen: (RATE * _turned(t)).real[seen.astype(int)],
        weights=[0.0],
    )
    generator = np.random.default_rng(seed)

    def leg(method: Any, features: Any, weights: Floats, step_size: float) -> Any:
        own_seed = int(generator.integers(2**31))
        return method(ring, None, features, weights=weights, steps=LEG_STEPS, step_size=step_size, seed=own_seed)

    def along_spiral(method: Any) -> Floats:
        return path_of(lambda t: leg(method, spiral, t, _step_size(t)), [0.0], LEGS)

    expected = np.zeros((LEGS + 1, 1))
    for index in range(LEGS):
        expected[index + 1] = _expected_leg(expected[index, 0])
    turns = {"td": along_spiral(up.td), "expected": expected, "residual_gradient": along_spiral(up.residual_gradient)}
    values = {name: _turned(path).real for name, path in turns.items()}
    values["linear"] = path_of(lambda w: leg(up.td, AXES.T, w, _step_size(0) / 15), [1, 0], LEGS) @ AXES
    errors = {name: np.linalg.norm(path, axis=1) for name, path in values.items()}  # Every true value is 0.
    growth = {name: sizes[-1] / sizes[0] for name, sizes in errors.items()}
    miss = abs(turns["td"][-1, 0] / expected[-1, 0] - 1)
    checks = [
        Check(
            "TD(0) spirals away from the true values, until its error has grown over 5 times",
            growth["td"] > 5,
            f"{growth['td']:.1f} times in {LEGS * LEG_STEPS:,} steps",
        ),
        Check(
            "Its weight ends within 5% of where the exact expected update leads",
            miss < 0.05,
            f"{turns['td'][-1, 0]:.2f} against {expected[-1, 0]:.2f}",
        ),
        Check(
            "With values linear in a and b, the same TD(0) removes 99% of the error",
            growth["linear"] < 0.01,
            f"{growth['linear']:.1e} of it is left",
        ),
        Check(
            "The residual gradient moves inwards along the spiral",
            growth["residual_gradient"] < 0.95,
            f"{growth['residual_gradient']:.2f} of the error is left",
        ),
    ]
    data = {"steps": LEG_STEPS * np.arange(LEGS + 1), "weights": turns, "values": values, "errors": errors}
    return Finding(
        "Van Roy's spiral: TD(0) diverges with values that are not linear", checks, data, partial(_draw, data)
    )


def _draw(data: dict[str, Any], figure: Figure) -> None:
    figure.set_size_inches(11, 5.2)
    plane, errors = figure.subplots(1, 2)
    onto_plane = np.linalg.pinv(AXES)
    curve = _turned(np.linspace(-60, data["weights"]["td"].max() + 1, 2000)[:, None]).real
    plane.plot(*(curve @ onto_plane).T, color=INK, linewidth=0.4, label="what can be represented")
    plane.plot(
        *(data["values"]["td"] @ onto_plane).T,
        ".",
        color=VERMILION,
        label=f"TD(0), each {LEG_STEPS:,} steps",
        markersize=8,
    )
    plane.plot(1, 0, "o", color=BLUE, label="start")
    plane.plot(0, 0, "*", color=GREEN, markersize=11, label="true values")
    plane.set(aspect="equal", xlabel="multiple of a", ylabel="multiple of b", title="The three values, in their plane")
    plane.legend(loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=2)
    for name, label, style in (
        ("td", "TD(0) on the spiral", {"color": VERMILION, "linewidth": 3}),
        ("expected", "its exact expected update", {"color": INK, "linestyle": "--", "linewidth": 1}),
        ("residual_gradient", "residual gradient on the spiral", {"color": BLUE}),
        ("linear", "TD(0), linear in a and b", {"color": GREEN}),
    ):
        errors.plot(data["steps"] / 1000, data["errors"][name], label=label, **style)
    errors.set(yscale="log", xlabel="thousands of steps", ylabel="distance from the true values", title="Error")
    plain_log_ticks(errors.yaxis)
    errors.legend(loc="lower left")
