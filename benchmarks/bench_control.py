"""Mountain car against MushroomRL, which pins old packages: MUSHROOM_PYTHON names the Python of its own environment."""

import json
import os
import statistics

from harness import HERE, report, run

import upslope as up


def main():
    rate, seconds = json.loads(run([os.environ["MUSHROOM_PYTHON"], str(HERE / "mushroom_peer.py")]).splitlines()[-1])
    results = [up.sarsa("mountain-car", up.Tiles(10, 10), steps=3e6, seed=seed) for seed in range(5)]
    ours, rewards = statistics.median(r.steps / r.seconds for r in results), [r.reward for r in results]
    report("SARSA(λ), scoring runs included", f"{ours:,.0f} steps/s", f"{rate:,.0f}", ours / rate)
    report(
        "  mean return after 3M steps, 5 seeds", f"median {statistics.median(rewards):.1f}", f"worst {min(rewards):.1f}"
    )
    result = up.lspi("mountain-car", up.Tiles(10, 10), samples=10_000)
    each = result.seconds / result.settings["rounds"]
    report("LSPI on 10,000 samples, a round", f"{each:.3f} s", f"{seconds:.2f} s", seconds / each)
    report(
        f"  all {result.settings['rounds']} rounds, against the peer's one",
        f"{result.seconds:.2f} s",
        f"return {result.reward:.1f}",
        seconds / result.seconds,
    )
