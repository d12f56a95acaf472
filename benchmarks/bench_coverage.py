"""How often the 95% intervals hold the true value, over 1,000 seeds."""

import warnings

from harness import report

import upslope as up


class MM1(up.Problem):
    """A queue at load 0.9, started empty. The time-average number in the system is 9."""

    actions = 1

    def start(self, rng):
        return 0

    def step(self, jobs, action, rng):
        rate = 0.9 + (jobs > 0)
        duration = rng.exponential(1 / rate)
        return jobs + (1 if rng.bernoulli(0.9 / rate) else -1), jobs * duration, duration


def main(seeds=1000):
    warnings.simplefilter("ignore", up.UpslopeWarning)
    for name, problem, form, truth in (
        ("call-admission", "call-admission", "classic", 0.691563),
        ("M/M/1", MM1(), "uniform", 9),
    ):
        world = up.prepare(problem)
        policy = up.make_policy(world, form)
        for label, steps, count in (("4M steps", 1 << 22, seeds), ("own run length", None, seeds // 5)):
            results = [up.evaluate(world, policy, seed=seed, steps=steps) for seed in range(count)]
            covered = sum(r.status == "ok" and r.interval[0] <= truth <= r.interval[1] for r in results)
            report(f"{name}, {label}, {count} seeds", f"{covered / count:.1%} covered")
