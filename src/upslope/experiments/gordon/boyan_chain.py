"""TD(λ) across λ on Boyan's chain."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

import upslope as up
from upslope.experiments.finding import Check, Finding
from upslope.experiments.gordon._runs import expecting_failure
from upslope.report.style import BLUE, GREEN, INK, plain_log_ticks

TOP, PEAKS = 12, (12, 8, 4, 0)
STATES = np.arange(TOP + 1)
HATS = np.maximum(0, 1 - np.abs(STATES[:, None] - PEAKS) / 4)
PUBLISHED = (-24, -16, -8, 0)
LAMBDAS, STEP_SIZES = (0.0, 0.25, 0.5, 0.75, 1.0), np.geomspace(0.05, 0.8, 9)
EPISODES, LOGS, LONG_RUN = 20, 40, 100_000

ODDS = (np.eye(TOP + 1, k=-1) + np.eye(TOP + 1, k=-2)) / 2
ODDS[:2, 0] = 1
REWARDS = np.array([0, -2] + [-3] * (TOP - 1))


def _log(generator: np.random.Generator) -> up.Transitions:
    steps = []
    for _ in range(EPISODES):
        state = TOP
        while state:
            steps.append((state, state := generator.choice(STATES, p=ODDS[state])))
    here, there = np.transpose(steps)
    return up.Transitions(here, REWARDS[here], there, terminated=there == 0)


def run(seed: int) -> Finding:
    model = up.Model.from_arrays([ODDS], REWARDS[:, None], start=TOP, terminal=[0])
    exact, generator = up.solve(model).values, np.random.default_rng(seed)
    settled = np.array([up.td(model, features=HATS, lam=lam, steps=LONG_RUN, seed=seed).weights for lam in LAMBDAS])
    logs = [_log(generator) for _ in range(LOGS)]

    def error(method: Any, **settings: float) -> float:
        """Root mean square over states and logs, after one pass."""
        weights = [method(log, features=HATS, steps=len(log.rewards), **settings).weights for log in logs]
        return float(np.sqrt(np.mean((weights @ HATS.T - exact)[:, 1:] ** 2)))

    with expecting_failure():  # One pass is too short to settle, which is the point.
        errors = np.array([[error(up.td, lam=lam, step_size=size) for size in STEP_SIZES] for lam in LAMBDAS])
    batch, tuned = np.array([error(up.lstd, lam=lam) for lam in LAMBDAS]), errors.min(axis=1)
    miss, timid, bold = np.abs(settled - PUBLISHED).max(), errors[:, 0], errors[:, -1]
    checks = [
        Check(
            f"At every λ, TD ends within 0.3 of the weights {PUBLISHED}",
            miss < 0.3,
            f"the largest miss is {miss:.3f} after {LONG_RUN:,} steps",
        ),
        Check(
            f"After {EPISODES} episodes of small steps, each larger λ has less error: its traces carry rewards further",
            bool((np.diff(timid) < 0).all()),
            f"from {timid[0]:.2f} at λ = 0 to {timid[-1]:.2f} at 1, with step size {STEP_SIZES[0]:g}",
        ),
        Check(
            "With large steps, TD(1) has over 1.25 times the error of TD(0): its targets are noisier",
            bold[-1] > 1.25 * bold[0],
            f"{bold[-1]:.2f} against {bold[0]:.2f}, with step size {STEP_SIZES[-1]:g}",
        ),
        Check(
            "On the same episodes, LSTD has less error at every λ than TD at its best step size",
            bool((batch < tuned).all()),
            f"from {batch.min():.2f} to {batch.max():.2f}, against {tuned.min():.2f} to {tuned.max():.2f}",
        ),
    ]
    data = {"lambdas": LAMBDAS, "step_sizes": STEP_SIZES, "td_errors": errors, "lstd_errors": batch}
    data |= {"exact": exact, "weights": settled}
    return Finding("TD(λ) on Boyan's chain", checks, data, partial(_draw, data))


def _draw(data: dict[str, Any], figure: Figure) -> None:

    figure.set_size_inches(13, 4.6)
    values, sizes, lambdas = figure.subplots(1, 3)
    values.plot(STATES, data["exact"], color=INK, label="exact", zorder=1)
    for lam, weights, errors in zip(LAMBDAS, data["weights"], data["td_errors"], strict=True):
        colour = colormaps["viridis"](0.9 * lam)
        values.plot(PEAKS, weights, "o", color=colour, fillstyle="none", markersize=5 + 10 * lam, label=f"λ = {lam:g}")
        sizes.plot(STEP_SIZES, errors, ".-", color=colour, label=f"λ = {lam:g}")
    values.set(xlabel="state", ylabel="value", xticks=PEAKS, title="Every λ ends at the exact weights")
    values.legend(labelspacing=0.8)
    sizes.set(xscale="log", yscale="log", xlabel="step size", ylabel="root mean square error")
    sizes.set(title=f"TD(λ) after {EPISODES} episodes", xticks=STEP_SIZES[::2], yticks=(0.5, 1, 2, 4, 8))
    plain_log_ticks(sizes.xaxis, sizes.yaxis)
    sizes.legend(loc="upper right")
    lambdas.plot(LAMBDAS, data["td_errors"].min(axis=1), "o-", color=BLUE, label="TD(λ) at its best step size")
    lambdas.plot(LAMBDAS, data["lstd_errors"], "s-", color=GREEN, label="LSTD(λ)")
    lambdas.set(
        xlabel="λ",
        ylabel="root mean square error",
        ylim=(0, 1),
        xticks=LAMBDAS,
        title=f"Once tuned, λ matters little ({LOGS} runs)",
    )
    lambdas.legend(loc="lower left")
