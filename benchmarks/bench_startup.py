"""Start-up and memory of the command."""

import random
import tempfile
from pathlib import Path

from harness import HERE, UPSLOPE, peak_megabytes, report, run, timed


def main():
    report("--help", f"{timed(lambda: run([*UPSLOPE, '--help']))[0]:.2f} s")
    with tempfile.TemporaryDirectory() as folder:
        problem, source = Path(folder, "new.py"), (HERE.parent / "examples" / "pump.py").read_text()
        command = [*UPSLOPE, "train", str(problem), "--steps", "1e4"]

        def train_new_problem():
            # A method that differs from any before it cannot be in the cache.
            problem.write_text(source.replace("rng):\n", f"rng):\n        _ = {random.random()}\n"))
            run(command, UPSLOPE_CACHE_DIR=folder)

        report("train, whole process: first run ever", f"{timed(train_new_problem, 1)[0]:.1f} s")
        report("train, whole process: a new problem file", f"{timed(train_new_problem)[0]:.2f} s")
        report(
            "train, whole process: the same file again",
            f"{timed(lambda: run(command, UPSLOPE_CACHE_DIR=folder))[0]:.2f} s",
        )
    run([*UPSLOPE, "train", "puck-flat", "--steps", "1e4"])
    for steps in ("1e7", "1e8"):
        report(
            f"peak memory, puck-flat, {steps} steps",
            f"{peak_megabytes([*UPSLOPE, 'train', 'puck-flat', '--steps', steps]):.0f} MB",
        )
