"""GPOMDP's error on the three-state chain against the run length T, for several β."""

from functools import partial
from typing import Any

import numpy as np

import upslope as up
from upslope.experiments.baxter.measuring import growth_exponent, published_estimates, relative_error, seeds_from
from upslope.experiments.finding import Check, Finding
from upslope.report.style import INK, PALETTE, plain_log_ticks

THETA = (2, 2)  # At θ = 0 the bias vanishes, so that point would show nothing.
BETAS = (0.0, 0.4, 0.8, 0.95)
LENGTHS = 4 ** np.arange(3, 11)
RUNS = np.clip((1 << 22) // LENGTHS, 16, 32)


def _curve(chain: Any, policy: Any, truth: np.ndarray, beta: float, seed: int) -> dict[str, Any]:
    limit = up.exact_gradient(chain, policy, beta=beta).gradient
    estimates = [
        published_estimates(chain, policy, beta, int(length), int(runs), run_seed)
        for length, runs, run_seed in zip(LENGTHS, RUNS, seeds_from(seed, len(LENGTHS)), strict=True)
    ]
    return {
        "beta": beta,
        "limit": limit,
        "bias": relative_error(limit, truth),
        "errors": [relative_error(runs, truth) for runs in estimates],
        "noise": [relative_error(runs, limit) for runs in estimates],
        "longest_runs": estimates[-1],
    }


def _miss(curve: dict[str, Any], target: np.ndarray) -> float:
    """How many standard errors the mean of the longest runs is from the target, in its worse component."""
    runs = curve["longest_runs"]
    return float(np.max(abs(runs.mean(axis=0) - target) / runs.std(axis=0, ddof=1)) * np.sqrt(len(runs)))


def run(seed: int) -> Finding:
    chain = up.prepare("three-state")
    policy = up.make_policy(chain, "classic", parameters=THETA)
    truth = up.exact_gradient(chain, policy).gradient
    curves = [_curve(chain, policy, truth, beta, seed) for beta in BETAS]  # Every β sees the same paths.
    short, long = ([curve["errors"][end] for curve in curves] for end in (0, -1))
    miss, biased = max(_miss(curve, curve["limit"]) for curve in curves), _miss(curves[0], truth)
    exponents = [growth_exponent(LENGTHS, curve["noise"]) for curve in curves]
    spreads = [np.mean(curve["noise"] * np.sqrt(LENGTHS)) for curve in curves]
    checks = [
        Check(
            "The longest runs average to the exact ∇_βη within 5 standard errors; at β = 0 they are over 20 from ∇η.",
            miss < 5 and biased > 20,
            f"at most {miss:.1f} from ∇_βη, and {biased:.0f} from ∇η",
        ),
        Check(
            "The distance from ∇_βη falls as 1/√T: each fitted exponent is within 0.08 of −0.5.",
            all(abs(exponent + 0.5) < 0.08 for exponent in exponents),
            ", ".join(f"{exponent:.3f}" for exponent in exponents),
        ),
        Check(
            f"That distance rises with β through {BETAS}.",
            all(np.diff(spreads) > 0),
            ", ".join(f"{spread:.1f}/√T" for spread in spreads),
        ),
        Check(
            "In the shortest runs variance decides: the error at β = 0.95 is over twice that at 0.",
            short[-1] > 2 * short[0],
            ", ".join(f"{error:.0%}" for error in short),
        ),
        Check(
            "In the longest runs bias decides: the error falls with β up to 0.8, and at 0.95 is still below that at 0.",
            all(np.diff(long[:-1]) < 0) and long[-1] < long[0],
            ", ".join(f"{error:.2%}" for error in long),
        ),
    ]
    data = {"theta": THETA, "gradient": truth, "lengths": LENGTHS, "runs": RUNS, "curves": curves}
    return Finding("GPOMDP on the three-state chain: β trades bias for variance", checks, data, partial(_draw, data))


def _draw(data: dict[str, Any], figure: Any) -> None:
    errors, plane = figure.subplots(1, 2, width_ratios=(3, 2))
    for curve, colour in zip(data["curves"], PALETTE, strict=False):
        label = f"β = {curve['beta']:g}"
        errors.loglog(data["lengths"], curve["errors"], "o-", color=colour, markersize=4, label=label)
        errors.axhline(curve["bias"], color=colour, linestyle="--", linewidth=1)
        errors.text(data["lengths"][0], 1.08 * curve["bias"], f"{curve['bias']:.2%}", color=colour, fontsize=9)
        plane.plot(*curve["longest_runs"].T, ".", color=colour, alpha=0.6, label=label)
        plane.plot(*curve["limit"], "o", markersize=11, markerfacecolor="none", markeredgecolor=colour)
    errors.plot([], [], "--", color=INK, linewidth=1, label="exact bias of ∇ᵦη")
    errors.set(title=f"Error at θ = {THETA}", xlabel="run length T", ylabel="‖Δ − ∇η‖ / ‖∇η‖, root mean square of runs")
    plain_log_ticks(errors.xaxis, errors.yaxis)
    errors.legend()

    plane.plot([], [], "o", markersize=9, markerfacecolor="none", markeredgecolor=INK, label="exact ∇ᵦη")
    plane.plot(*data["gradient"], "*", color=INK, markersize=11, label="exact ∇η")
    plane.set(title=f"Single runs of {data['lengths'][-1]:,} steps", xlabel="∂η/∂θ₁", ylabel="∂η/∂θ₂")
    plane.locator_params(nbins=5)
    plane.legend()
