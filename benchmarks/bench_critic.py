"""The steps that a given gradient error takes on call-admission at θ = (8, 8, 8), with a critic and without."""

import math
from functools import cache

import numpy as np
from harness import report

import upslope as up

SEEDS, TARGETS = 20, (0.2, 0.1)
BETAS = (0.9, 0.95, 0.97, 0.98, 0.985, 0.99, 0.993, 0.995, 0.998)
PILOT = 1 << 20

WORLD = up.prepare("call-admission")
POLICY = up.make_policy(WORLD, "classic", parameters=(8, 8, 8))
TRUTH = up.exact_gradient(WORLD, POLICY).gradient


def relative(gradients):
    return math.sqrt(np.mean([np.sum((gradient - TRUTH) ** 2) for gradient in gradients]) / (TRUTH @ TRUTH))


@cache
def critic_error(steps):
    return relative(up.critic_gradient(WORLD, POLICY, steps=steps, seed=s, threads=1).gradient for s in range(SEEDS))


@cache
def gpomdp_runs(baseline, beta, steps):
    # Few lanes and a short warm-up, so that next to none of its steps are lost.
    settings = {"beta": beta, "baseline": baseline, "lanes": 16, "warm_up": min(0.1, 3200 / steps), "threads": 1}
    return [up.gpomdp(WORLD, POLICY, steps=steps, seed=seed, **settings) for seed in range(SEEDS)]


def steps_for(error, target, steps):
    """Halve or double the run until two lengths bracket the target, and interpolate on logarithmic scales."""
    while error(steps) <= target:
        steps //= 2
    while error(2 * steps) > target:
        steps *= 2
    return steps * 2 ** (math.log(error(steps) / target) / math.log(error(steps) / error(2 * steps)))


def forecast(baseline, beta, target):
    """The steps at which the exact bias and the variance of pilot runs add up to the target."""
    room = target**2 - relative([up.exact_gradient(WORLD, POLICY, beta).gradient]) ** 2
    pilots = [run.gradient for run in gpomdp_runs(baseline, beta, PILOT)]
    variance = np.var(pilots, axis=0, ddof=1).sum() / (TRUTH @ TRUTH)
    return PILOT * variance / room if room > 0 else math.inf


def at_best_beta(baseline, target):
    """Full runs at every β would take hours, so the forecast picks β, and the steps are then measured."""
    guess, beta = min((forecast(baseline, beta, target), beta) for beta in BETAS)

    def error(steps):
        return relative(run.gradient for run in gpomdp_runs(baseline, beta, steps))

    return steps_for(error, target, int(0.7 * guess)), beta


def main():
    for target in TARGETS:
        ours = steps_for(critic_error, target, 1 << 10)
        for name, baseline in (("plain GPOMDP", False), ("GPOMDP with a baseline", True)):
            steps, beta = at_best_beta(baseline, target)
            what = f"{target:.0%} root mean square error, against {name}"
            report(what, f"{ours:,.0f} steps", f"{steps:,.0f} at β = {beta}", steps / ours)
    for steps in (10**4, 10**5, 10**6):
        report(f"the critic's error after {steps:,} steps", f"{critic_error(steps):.1%}")
