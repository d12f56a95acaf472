"""The default trainer, with gaps by exact evaluation. SEEDS is the count of seeds, and PARTS picks among the parts."""

import os
import statistics
import sys
import tempfile
import warnings

import testbed
import testbed_held_out
import testbed_large
import testbed_more
from harness import HERE, UPSLOPE, report, run, timed

import upslope as up

SEEDS = range(int(os.environ.get("SEEDS", 10)))


def summary(gaps, bar):
    within = f"{sum(gap < bar for gap in gaps)} of {len(gaps)} within {bar:.2%}"
    return f"{within}, median {statistics.median(gaps):.3%}, worst {max(gaps):.3%}"


def on_test_bed(seeds=SEEDS, **options):
    for module in (testbed, testbed_more, testbed_held_out):
        for name, problem in module.PROBLEMS.items():
            best, model = module.best_reward(name), up.build_model(problem)
            results = [up.train(problem, seed=seed, **options) for seed in seeds]
            gaps = [(best - up.evaluate(model, found.policy, exact=True).reward) / abs(best) for found in results]
            held = " (held out)" if module is testbed_held_out else ""
            report(f"{name}{held}, {options}", summary(gaps, 0.01), f"longest {max(r.seconds for r in results):.1f} s")


def budgeted():
    on_test_bed(seconds=5)


def unbudgeted():
    on_test_bed()


def network_alone():
    on_test_bed(SEEDS[:1], seconds=5, amend=False)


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
                "4.5e6",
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
    report("lost-sales, 4.5e6 steps, whole process", f"{own:.2f} s", f"DynaPlex DCL {peer:.2f} s", peer / own)
    report("  its gaps", summary(gaps[1:], 0.0035))
    results = [up.train("lost-sales", seed=seed) for seed in SEEDS]
    longest = f"longest {max(result.seconds for result in results):.1f} s"
    report("lost-sales, no budget", summary([gap(result.policy) for result in results], 0.001), longest)


def built_in():
    for name, options in (
        ("call-admission", {"seconds": 2}),
        ("puck-flat", {"steps": 10**7}),
        ("puck-mountain", {"seconds": 5}),
    ):
        rewards = [up.train(name, seed=seed, **options) for seed in SEEDS]
        figures = [result.exact_reward or result.reward for result in rewards]
        report(f"{name}, {options}", f"median {statistics.median(figures):.4f}, worst {min(figures):.4f}")


def large(seconds=15):
    stock_rule = testbed_large.capped_base_stock(*testbed_large.best_capped_base_stock())
    for problem, rule in ((testbed_large.LOST_SALES, stock_rule), (testbed_large.CALL_CENTRE, testbed_large.priority)):
        results = [up.train(problem, seconds=seconds, seed=seed, baseline=rule) for seed in SEEDS]
        lows = [result.gain_interval[0] / abs(result.baseline.reward) for result in results]
        what = f"{type(problem).__name__}, {seconds} s: least gain over its rule, at 95%"
        report(what, f"median {statistics.median(lows):+.2%}, worst {min(lows):+.2%}")


def main():
    warnings.simplefilter("ignore", up.UpslopeWarning)
    for part in (lost_sales, budgeted, built_in, large, unbudgeted, network_alone):
        if part.__name__ in os.environ.get("PARTS", part.__name__).split(","):
            part()
