"""GPOMDP's bias, and the run length that it needs, against β and the mixing time."""

from functools import partial
from typing import Any

import numpy as np

import upslope as up
from upslope.experiments.baxter.measuring import growth_exponent, published_estimates, relative_error, seeds_from
from upslope.experiments.finding import Check, Finding
from upslope.report.style import INK, PALETTE, plain_log_ticks

PACES = (0.4, 0.2, 0.1, 0.05)
HORIZONS = 2 ** np.arange(0, 8.5, 0.5)  # 1 / (1 − β)
TOLERANCE = 0.25  # of the root mean square error, relative to ‖∇η‖
THETA = (2, 2)


class SlowChain(type(up.load_problem("three-state"))):  # type: ignore[misc]
    """The three-state chain, but it moves in only some steps. That slows its mixing, and leaves η and ∇η alone."""

    pace: float = 1.0

    def step(self, state: int, action: int, rng: up.Rng) -> tuple[int, float]:
        if rng.bernoulli(self.pace):
            state = super().step(state, action, rng)[0]
        return state, float(state == 2)


def _length_needed(chain: Any, policy: Any, horizon: float, room: float, seed: int) -> float:
    """The T at which the variance, which falls as 1/T, is down to `room`. A pilot run measures it."""
    lanes, length = 2048, int(16 * horizon)
    pilot = up.gpomdp(
        chain, policy, beta=1 - 1 / horizon, steps=lanes * length, lanes=lanes, baseline=False, warm_up=0, seed=seed
    )
    return pilot.steps * float(pilot.standard_error @ pilot.standard_error) / room


def _study(pace: float, policy: Any, seed: int) -> dict[str, Any]:
    chain = up.prepare(SlowChain(pace=pace))
    exact = up.analyze(chain, policy)
    truth, (pilot_seed, trial_seed) = exact.gradient, seeds_from(seed, 2)
    assert truth is not None
    biases = [relative_error(up.exact_gradient(chain, policy, beta=1 - 1 / h).gradient, truth) for h in HORIZONS]
    rooms = (TOLERANCE**2 - np.square(biases)) * (truth @ truth)
    lengths = [
        _length_needed(chain, policy, horizon, room, pilot_seed) if room > 0 else np.inf
        for horizon, room in zip(HORIZONS, rooms, strict=True)
    ]
    best = int(np.argmin(lengths))
    trial = published_estimates(chain, policy, 1 - 1 / HORIZONS[best], int(lengths[best]), 48, trial_seed)
    return {
        "pace": pace,
        "mixing_time": exact.mixing_time,
        "biases": np.array(biases),
        "lengths_needed": lengths,
        "best_horizon": HORIZONS[best],
        "least_length": lengths[best],
        "error_at_least_length": relative_error(trial, truth),
    }


def run(seed: int) -> Finding:
    policy = up.make_policy("three-state", "classic", parameters=THETA)
    chains = [_study(pace, policy, own) for pace, own in zip(PACES, seeds_from(seed, len(PACES)), strict=True)]
    times, horizons, lengths, errors = (
        np.array([chain[name] for chain in chains])
        for name in ("mixing_time", "best_horizon", "least_length", "error_at_least_length")
    )
    constants = [max(chain["biases"] * HORIZONS / chain["mixing_time"]) for chain in chains]
    horizon_growth, length_growth = growth_exponent(times, horizons), growth_exponent(times, lengths)
    checks = [
        Check(
            "The relative bias is at most C·τ*(1 − β), where C is below 1 and varies under twofold among the chains.",
            max(constants) < min(1, 2 * min(constants)),
            "; ".join(f"C = {constant:.2f} at τ* = {time:g}" for constant, time in zip(constants, times, strict=True)),
        ),
        Check(
            "The best horizon 1/(1 − β) grows like τ*: its exponent is between 0.7 and 1.5.",
            0.7 < horizon_growth < 1.5,
            f"exponent {horizon_growth:.2f}, from horizons {', '.join(f'{horizon:.0f}' for horizon in horizons)}",
        ),
        Check(
            f"Even at the best β, the run needed for {TOLERANCE:.0%} error grows faster than τ* to the power 1.5.",
            length_growth > 1.5,
            f"exponent {length_growth:.2f}, from {lengths[0]:,.0f} to {lengths[-1]:,.0f} steps",
        ),
        Check(
            f"Fresh runs of those lengths do have {TOLERANCE:.0%} error, give or take 9 points.",
            all(abs(errors - TOLERANCE) < 0.09),
            ", ".join(f"{error:.1%}" for error in errors),
        ),
    ]
    data = {"horizons": HORIZONS, "tolerance": TOLERANCE, "constant": max(constants), "chains": chains}
    return Finding("A chain that mixes slowly needs a large β, and so a long run", checks, data, partial(_draw, data))


def _draw(data: dict[str, Any], figure: Any) -> None:
    figure.set_size_inches(13, 4.6)
    bias, scaled, needed = figure.subplots(1, 3)
    horizons = data["horizons"]
    for chain, colour in zip(data["chains"], PALETTE, strict=False):
        style = {"color": colour, "label": f"τ* = {chain['mixing_time']:g}"}
        bias.loglog(horizons, chain["biases"], **style)
        scaled.loglog(chain["mixing_time"] / horizons, chain["biases"], **style)
        needed.loglog(horizons, chain["lengths_needed"], "o-", markersize=3, **style)
        needed.plot(chain["best_horizon"], chain["least_length"], "*", color=colour, markersize=14)
    reference = {"color": INK, "linestyle": "--", "linewidth": 1}
    bias.axhline(data["tolerance"], **reference, label=f"{data['tolerance']:.0%} error")
    ends = np.array([scaled.dataLim.xmin, 1 / data["constant"]])
    scaled.plot(ends, data["constant"] * ends, **reference, label=f"{data['constant']:.2f} τ*(1 − β)")
    needed.plot([], [], "*", color=INK, markersize=10, label="best β")
    horizon, relative = "horizon 1/(1 − β)", "‖∇η − ∇ᵦη‖ / ‖∇η‖"
    bias.set(title="Exact bias, by mixing time τ*", xlabel=horizon, ylabel=relative)
    scaled.set(title="It depends on τ*(1 − β)", xlabel="τ*(1 − β)", ylabel=relative)
    needed.set(title=f"Run needed for {data['tolerance']:.0%} error", xlabel=horizon, ylabel="run length T")
    for axes in (bias, scaled, needed):
        plain_log_ticks(axes.xaxis, axes.yaxis)
        axes.legend()
