"""CONJPOMDP learns which calls to turn away, if β is large enough."""

from functools import partial
from typing import Any

import numpy as np

import upslope as up
from upslope.experiments.baxter.measuring import exact_reward, learning_curve, seeds_from
from upslope.experiments.finding import Check, Finding
from upslope.report.style import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, VERMILION, plain_log_ticks

TRAINED_BETAS, TRAINING_STEPS = (0.0, 0.99), 60_000_000
ESTIMATED_BETAS, ESTIMATE_STEPS = np.array([0, 0.6, 0.8, 0.9, 0.96, 0.98, 0.99]), 1 << 23


def _trained(link: Any, beta: float, seed: int) -> dict[str, Any]:
    training = up.conjpomdp(link, "classic", beta=beta, steps=TRAINING_STEPS, seed=seed)
    policy = training.policy
    # An observation is the calls in progress of each type, then the type that asks.
    accepted = [[policy.probabilities([used, 0, 0, kind], [True, True])[1] for used in range(10)] for kind in range(3)]
    return {
        "beta": beta,
        "curve": learning_curve(training),
        "reward": exact_reward(link, policy),
        "thresholds": policy.parameters,
        "accepted": np.array(accepted),
    }


def _first_slopes(link: Any, seed: int) -> dict[str, Any]:
    """∂η/∂θ₁ at the start, which says whether to accept more of the cheapest calls."""
    betas = 1 - np.geomspace(1, 1e-3, 40)
    estimates = [
        up.gpomdp(link, "classic", beta=beta, steps=ESTIMATE_STEPS, seed=own)
        for beta, own in zip(ESTIMATED_BETAS, seeds_from(seed, len(ESTIMATED_BETAS)), strict=True)
    ]
    exact, limits = (
        np.array([up.exact_gradient(link, "classic", beta=beta).gradient[0] for beta in chosen])
        for chosen in (betas, ESTIMATED_BETAS)
    )
    return {
        "true": up.exact_gradient(link, "classic").gradient[0],
        "betas": betas,
        "exact": exact,
        "estimated_betas": ESTIMATED_BETAS,
        "limits": limits,
        "estimates": np.array([estimate.gradient[0] for estimate in estimates]),
        "errors": np.array([estimate.standard_error[0] for estimate in estimates]),
    }


def run(seed: int) -> Finding:
    link = up.prepare("call-admission")
    references = {
        "optimum": up.solve(link).reward,
        "best thresholds": up.conjpomdp(link, "classic", exact=True).reward,
        "always accept": exact_reward(link, "always_accept"),
        "start": exact_reward(link, "classic"),
    }
    myopic, farsighted = runs = [_trained(link, beta, seed) for beta in TRAINED_BETAS]
    slopes = _first_slopes(link, seed)
    best, always = references["best thresholds"], references["always accept"]
    miss = max(abs(slopes["estimates"] - slopes["limits"]) / slopes["errors"])
    turn = np.interp(0, -slopes["exact"], slopes["betas"])
    cheap, *dear = farsighted["accepted"][:, -1]
    checks = [
        Check(
            "With β = 0.99, CONJPOMDP closes over 80% of the gap from always accepting to the best thresholds.",
            farsighted["reward"] > always + 0.8 * (best - always),
            f"exactly {farsighted['reward']:.5f}, between {always:.5f} and {best:.5f}",
        ),
        Check(
            "The last free line goes to over 90% of the calls of each dearer type, and to under 50% of cheap ones.",
            cheap < 0.5 and min(dear) > 0.9,
            f"{dear[0]:.0%} and {dear[1]:.0%}, against {cheap:.0%}",
        ),
        Check(
            "With β = 0 it sees only the immediate fee, and ends within 0.002 of always accepting.",
            abs(myopic["reward"] - always) < 0.002,
            f"exactly {myopic['reward']:.5f}",
        ),
        Check(
            "At the start ∇_βη moves the cheap calls' threshold the wrong way until β is 0.94, give or take 0.01.",
            slopes["true"] < 0 < slopes["exact"][0] and 0.93 < turn < 0.95,
            f"the sign changes at β = {turn:.3f}",
        ),
        Check("GPOMDP agrees with that exact curve within 4.5 standard errors.", miss < 4.5, f"at most {miss:.1f}"),
    ]
    data = {"references": references, "runs": runs, "first_slopes": slopes}
    return Finding("Call admission: learning to turn cheap calls away", checks, data, partial(_draw, data))


def _draw(data: dict[str, Any], figure: Any) -> None:
    figure.set_size_inches(13, 4.6)
    climb, sign, rule = figure.subplots(1, 3, width_ratios=(5, 4, 3.4))
    for trained, colour in zip(data["runs"], (VERMILION, BLUE), strict=True):
        steps, rewards, errors = trained["curve"].values()
        label = f"β = {trained['beta']:g}, ending at exactly {trained['reward']:.4f}"
        climb.errorbar(steps, rewards, 2 * np.array(errors), color=colour, elinewidth=0.7, marker=".", label=label)
    for (name, reward), dashes in zip(data["references"].items(), ("-", "--", "-.", ":"), strict=True):
        climb.axhline(reward, color=GREY, linestyle=dashes, linewidth=1, label=f"{name}, {reward:.4f}")
    climb.set(title="CONJPOMDP", xscale="log", xlabel="steps simulated", ylabel="reward a step, ± 2 standard errors")
    climb.legend(loc="lower right", bbox_to_anchor=(1, 0.14))

    slopes = data["first_slopes"]
    sign.semilogx(1 / (1 - slopes["betas"]), slopes["exact"], color=INK, linewidth=1.2, label="exact ∇ᵦη")
    horizons, label = 1 / (1 - slopes["estimated_betas"]), "GPOMDP, ± 2 standard errors"
    sign.errorbar(horizons, slopes["estimates"], 2 * slopes["errors"], fmt="o", markersize=4, color=BLUE, label=label)
    sign.axhline(slopes["true"], color=INK, linestyle="--", linewidth=1, label="exact ∇η")
    top = sign.get_ylim()[1]
    sign.set_ylim(top=top)
    sign.axhspan(0, top, color=VERMILION, alpha=0.08, linewidth=0, label="the wrong sign")
    sign.set(title="The cheap calls' slope at the start", xlabel="horizon 1/(1 − β)", ylabel="∂η/∂θ₁")
    sign.legend()
    plain_log_ticks(climb.xaxis, sign.xaxis)

    last = data["runs"][-1]
    for kind, (chances, colour) in enumerate(zip(last["accepted"], (ORANGE, GREEN, PURPLE), strict=True)):
        label = f"type {kind + 1}: θ = {last['thresholds'][kind]:.1f}"
        rule.plot(chances, marker="os^"[kind], markersize=7 - 1.5 * kind, color=colour, label=label)
    rule.set(title=f"The policy at β = {last['beta']:g}", xlabel="lines in use", ylabel="chance of accepting")
    rule.set_ylim(0, 1.04)
    rule.legend(loc="lower left")
