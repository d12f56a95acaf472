"""What CONJPOMDP reaches, over ten seeds."""

import statistics

from harness import SHARED, report

import upslope as up

CASES = [
    ("three-state", "classic", 1e7, 0.79),
    ("call-admission", "classic", 1e8, 0.797),
    (SHARED / "examples" / "shop.py", "network", 4e7, -4.395 * 1.03),
    ("puck-flat", "network", 5e7, -11),
    ("puck-mountain", "network", 1e7, 70),
]


def main():
    for problem, policy, steps, target in CASES:
        results = [up.conjpomdp(problem, policy, steps=steps, seed=seed) for seed in range(10)]
        rewards, seconds = (
            [result.reward for result in results],
            statistics.median(result.seconds for result in results),
        )
        what = f"{getattr(problem, 'name', problem)}, {steps:.0e} steps, {seconds:.1f} s: seeds reaching {target:.4g}"
        spread = f"worst {min(rewards):.4g}, median {statistics.median(rewards):.4g}"
        report(what, f"{sum(reward >= target for reward in rewards)} of 10", spread)
