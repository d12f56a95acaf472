"""The default trainer beside CONJPOMDP, with gaps by exact evaluation. SEEDS is the count of seeds."""

import os
import statistics
import warnings

import testbed
import testbed_held_out
import testbed_large
from harness import UPSLOPE, report, run, timed

import upslope as up

SEEDS = range(int(os.environ.get("SEEDS", 10)))


def gaps(module):
    for name, problem in module.PROBLEMS.items():
        best, model = module.best_reward(name), up.build_model(problem)

        def gap(method, seed, problem=problem, best=best, model=model):
            policy = up.train(problem, method, seconds=5, seed=seed).policy
            return (best - up.evaluate(model, policy, exact=True).reward) / abs(best)

        found = [gap("auto", seed) for seed in SEEDS]
        ours = f"median {statistics.median(found):.2%}, worst {max(found):.2%}"
        report(
            f"{name}, 5 s: {sum(g < 0.01 for g in found)} of {len(found)} within 1%",
            ours,
            f"CONJPOMDP, one seed: {gap('conjpomdp', 0):.2%}",
        )


def built_in():
    best = up.solve("lost-sales")
    for steps in (3e6, 3e7):
        policies = [up.train("lost-sales", steps=steps, seed=seed).policy for seed in SEEDS]
        found = [up.evaluate(best.model, policy, exact=True).reward / best.reward - 1 for policy in policies]
        seconds = timed(lambda steps=steps: run([*UPSLOPE, "train", "lost-sales", "--steps", str(steps)]), 1)[0]
        report(
            f"lost-sales, {steps:.0e} steps, whole process {seconds:.1f} s",
            f"median {statistics.median(found):.2%}, worst {max(found):.2%}",
        )
    for name, steps in (("call-admission", 1e7), ("puck-flat", 1e7), ("puck-mountain", 5e6)):
        report(
            f"{name}, {steps:.0e} steps",
            f"worst {min(up.train(name, steps=steps, seed=seed).reward for seed in SEEDS):.4f}",
        )


def large(seconds=60):
    stock_rule = testbed_large.capped_base_stock(*testbed_large.best_capped_base_stock())
    for problem, rule in ((testbed_large.LOST_SALES, stock_rule), (testbed_large.CALL_CENTRE, testbed_large.priority)):
        result = up.train(problem, seconds=seconds, baseline=rule)
        low, high = (gain / abs(result.baseline.reward) for gain in result.gain_interval)
        report(f"{type(problem).__name__}, {seconds} s: gain over its rule", f"{low:+.2%} to {high:+.2%}")


def main():
    warnings.simplefilter("ignore", up.UpslopeWarning)
    gaps(testbed)
    print("written without sight of the trainer, and first run after its defaults were frozen:")
    gaps(testbed_held_out)
    built_in()
    large()
