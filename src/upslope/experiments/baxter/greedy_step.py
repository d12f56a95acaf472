"""A greedy step on fitted values degrades a policy of the three-state chain, while gradient ascent improves it."""

from functools import partial
from typing import Any

import numpy as np

import upslope as up
from upslope.experiments.baxter.measuring import exact_reward, seeds_from
from upslope.experiments.finding import Check, Finding
from upslope.report.style import BLUE, GREEN, GREY, INK, VERMILION

DISCOUNT, ITERATIONS = 0.9, 10
START, STEP_SIZE, BETA, RUN_LENGTH = (-1, -1), 25.0, 0.8, 1 << 15


def _fit(chain: Any, policy: Any, features: Any = lambda seen: seen) -> Any:
    return up.td_fixed_point(chain, policy, features, lam=1, discount=DISCOUNT)


def run(seed: int) -> Finding:
    chain = up.prepare("three-state")
    best = up.solve(chain)
    fit = _fit(chain, best.policy)
    start = up.make_policy(chain, "classic", parameters=START)
    iterates = {"fitted": [start], "tabular": [start], "gradient": [start]}
    for run_seed in seeds_from(seed, ITERATIONS):
        iterates["fitted"].append(_fit(chain, iterates["fitted"][-1]).policy)
        iterates["tabular"].append(_fit(chain, iterates["tabular"][-1], np.eye(3)).policy)
        policy = iterates["gradient"][-1]
        gradient = up.gpomdp(chain, policy, beta=BETA, steps=RUN_LENGTH, seed=run_seed).gradient
        iterates["gradient"].append(policy.with_parameters(policy.parameters + STEP_SIZE * gradient))
    rewards = {method: [exact_reward(chain, policy) for policy in policies] for method, policies in iterates.items()}
    fitted, tabular, climbed = rewards.values()
    after = exact_reward(chain, fit.policy)
    checks = [
        Check(
            "A greedy step on the TD(1) fit to the optimal policy takes the reward from 0.8 to 0.2, to within 10⁻⁶.",
            abs(best.reward - 0.8) < 1e-6 and abs(after - 0.2) < 1e-6,
            f"{best.reward:.6f} to {after:.6f}",
        ),
        Check(
            "From a middling policy that step loses over 0.2, while on true values it reaches the optimum.",
            fitted[1] < fitted[0] - 0.2 and tabular[1] > best.reward - 1e-6,
            f"from {fitted[0]:.3f} to {fitted[1]:.3f} on fitted values, and to {tabular[1]:.3f} on true ones",
        ),
        Check(
            "From that policy, on the same two features, every GPOMDP step gains, ending within 0.05 of the optimum.",
            np.diff(climbed).min() > 0 and climbed[-1] > best.reward - 0.05,
            f"the least gain is {np.diff(climbed).min():.4f}, and the reward ends at {climbed[-1]:.3f}",
        ),
    ]
    data = {
        "optimum": best.reward,
        "after_greedy_step": after,
        "true_values": fit.true_values,
        "fitted_values": fit.values,
        "weighting": fit.weighting,
        "rewards": rewards,
    }
    return Finding(
        "A greedy step can degrade a policy; a gradient step improves it", checks, data, partial(_draw, data)
    )


def _draw(data: dict[str, Any], figure: Any) -> None:
    values, climb = figure.subplots(1, 2, width_ratios=(2, 3))
    states = np.arange(3)
    for shift, name, colour, label in ((-0.2, "true", GREY, "true"), (0.2, "fitted", VERMILION, "TD(1), two features")):
        bars = values.bar(states + shift, data[f"{name}_values"], 0.38, color=colour, label=label)
        values.bar_label(bars, fmt="%.1f")
    values.set_xticks(states, [f"state {i + 1}\n{share:.0%} of visits" for i, share in enumerate(data["weighting"])])
    values.set(
        title=f"The optimal policy's values: the fit ranks\nthe paying state 3 last, so η falls to "
        f"{data['after_greedy_step']:.1f}",
        ylabel=f"value at discount {DISCOUNT}",
    )
    values.margins(y=0.1)
    values.grid(axis="x", visible=False)
    values.legend()

    for method, style, colour, label in (
        ("tabular", "^-", GREEN, "greedy steps on true values"),
        ("gradient", "o-", BLUE, "GPOMDP steps"),
        ("fitted", "s-", VERMILION, "greedy steps on the TD(1) fit"),
    ):
        climb.plot(data["rewards"][method], style, color=colour, label=label)
    climb.axhline(data["optimum"], color=INK, linestyle="--", linewidth=1, label="optimum")
    climb.set(
        title=f"Three ways on from the policy θ = {START}".replace("-", "−"),
        xlabel="iteration",
        ylabel="average reward η, exact",
        ylim=(0, 0.86),
    )
    climb.legend(loc="lower center", ncols=2)
