"""Controllers on the public POMDP files, beside SARSOP's recorded bounds; and learning them by simulation."""

import csv
import os

from harness import SHARED, report

import upslope as up

FILES, SEEDS = SHARED / "pomdp", range(int(os.environ.get("SEEDS", 10)))


def main():
    for row in csv.DictReader((FILES / "bounds.tsv").read_text().splitlines(), delimiter="\t"):
        if row["lower"]:
            result, low = up.train(FILES / row["file"], seconds=10), float(row["lower"])
            ours = f"{result.reward:.6g} ({(result.reward - low) / (abs(low) or 1):+.2%}), {result.nodes} nodes"
            peer = f"SARSOP {row['lower']} to {row['upper']}, {row['alpha_vectors']} vectors"
            report(f"{row['file']}, {row['status']}; our bound {result.optimum:.6g}", ours, peer)
    for name, bar, seconds in (("loadunload", 0.245, 1), ("heavenhell", 0.085, 10)):
        model = up.load_problem(FILES / f"{name}.pomdp").with_objective(average=True)
        results = [up.train(model, "istate-gpomdp", seconds=seconds, seed=seed) for seed in SEEDS]
        rewards = [up.evaluate(model, result.policy, exact=True).reward for result in results]
        reached = f"{sum(reward >= bar for reward in rewards)} of {len(rewards)} reach {bar}"
        report(f"{name}, IState-GPOMDP, {seconds} s", reached, f"worst {min(rewards):.4f}")
