"""The default trainer, with gaps by exact evaluation. SEEDS is the count of seeds."""

import dataclasses
import os
import statistics
import sys
import tempfile
import warnings

import testbed
import testbed_held_out
import testbed_large
import testbed_more
from harness import HERE, UPSLOPE, report, run, run_parts, timed

import upslope as up

SEEDS = range(int(os.environ.get("SEEDS", 10)))


def summary(gaps, bar):
    within = f"{sum(gap < bar for gap in gaps)} of {len(gaps)} within {bar:.2%}"
    return f"{within}, median {statistics.median(gaps):.3%}, worst {max(gaps):.3%}"


def test_bed():
    """Each problem's name, and a function that trains on it and gives the gap and the seconds."""
    for module in (testbed, testbed_more, testbed_held_out):
        for name, problem in module.PROBLEMS.items():
            best, world, model = module.best_reward(name), up.prepare(problem), up.build_model(problem)

            def trained(finite=True, best=best, world=world, model=model, **options):
                result = up.train(dataclasses.replace(world, finite=finite), **options)
                return (best - up.evaluate(model, result.policy, exact=True).reward) / abs(best), result.seconds

            yield name + " (held out)" * (module is testbed_held_out and name != "fab"), trained


def default():
    for name, trained in test_bed():
        gaps, seconds = zip(*(trained(seed=seed) for seed in SEEDS), strict=True)
        report(f"{name}, no budget", summary(gaps, 0.01), f"longest {max(seconds):.1f} s")
        # No choice depends on a budget in seconds, so a run that stops sooner by itself need not be repeated.
        if max(seconds) > 5:
            report(f"{name}, 5 s", summary([trained(seed=seed, seconds=5)[0] for seed in SEEDS], 0.01))


def handicapped():
    """What is left when the draws cannot be listed, and when the states do not recur either."""
    for name, trained in test_bed():
        sampled = ", ".join(f"{trained(finite=False, seed=seed, seconds=5)[0]:.2%}" for seed in SEEDS[:2])
        report(f"{name}, 5 s", f"sampled {sampled}", f"network alone {trained(seconds=5, amend=False)[0]:.2%}")


def lost_sales():
    best, ours, theirs, gaps = up.solve("lost-sales"), [], [], []

    def gap(policy):
        return up.evaluate(best.model, policy, exact=True).reward / best.reward - 1

    with tempfile.TemporaryDirectory() as folder:
        for seed in [0, *SEEDS]:  # The first round only warms the caches.
            command = [
                *UPSLOPE,
                "train",
                "lost-sales",
                "--steps",
                "2.2e6",
                "--seed",
                str(seed),
                "--out",
                f"{folder}/p.npz",
            ]
            ours.append(timed(lambda command=command: run(command), 1)[0])
            gaps.append(gap(f"{folder}/p.npz"))
            if seed < 3:
                theirs.append(timed(lambda seed=seed: run([sys.executable, HERE / "dynaplex_dcl.py", str(seed)]), 1)[0])
    own, peer = statistics.median(ours[1:]), statistics.median(theirs[1:])
    report("lost-sales, 2.2e6 steps, whole process", f"{own:.2f} s", f"DynaPlex DCL {peer:.2f} s", peer / own)
    report("  its gaps", summary(gaps[1:], 0.0035))
    results = [up.train("lost-sales", seed=seed) for seed in SEEDS]
    longest = f"longest {max(result.seconds for result in results):.1f} s"
    report("lost-sales, no budget", summary([gap(result.policy) for result in results], 0.001), longest)


def built_in():
    for name, options in (
        ("call-admission", {}),
        ("puck-flat", {"steps": 10**7}),
        ("puck-mountain", {"seconds": 3}),
    ):
        rewards = [up.train(name, seed=seed, **options) for seed in SEEDS]
        figures = [result.exact_reward or result.reward for result in rewards]
        report(f"{name}, {options}", f"median {statistics.median(figures):.4f}, worst {min(figures):.4f}")


def large():
    stock_rule = testbed_large.capped_base_stock(*testbed_large.best_capped_base_stock())
    for problem, rule, seconds in (
        (testbed_large.LOST_SALES, stock_rule, 5),
        (testbed_large.CALL_CENTRE, testbed_large.priority, 20),
    ):
        results = [up.train(problem, seconds=seconds, seed=seed, baseline=rule) for seed in SEEDS]
        lows = [result.gain_interval[0] / abs(result.baseline.reward) for result in results]
        what = f"{type(problem).__name__}, {seconds} s: least gain over its rule, at 95%"
        report(what, f"median {statistics.median(lows):+.2%}, worst {min(lows):+.2%}")


def main():
    warnings.simplefilter("ignore", up.UpslopeWarning)
    run_parts(lost_sales, default, handicapped, built_in, large)
