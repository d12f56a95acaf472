"""What `--report` adds to a command, as whole processes."""

import resource
import tempfile
from pathlib import Path

from harness import HERE, UPSLOPE, report, run, timed

EXAMPLES = HERE.parent / "examples"
PUMP, TIGER, MACHINE = (str(EXAMPLES / name) for name in ("pump.py", "tiger.pomdp", "machine.csv"))
CASES = {
    "train: pump, with a baseline": ["train", PUMP, "--steps", "2e5", "--baseline", "weekly"],
    "train: tiger, a controller": ["train", TIGER, "--seconds", "0.2"],
    "train: puck-flat, 6 fields": ["train", "puck-flat", "--steps", "2e5"],
    "train: gym:Pendulum-v1": ["train", "gym:Pendulum-v1", "--steps", "1e4"],
    "solve: a table of 3 states": ["solve", MACHINE],
    "solve: tandem-queue, 90,000 states": ["solve", "tandem-queue", "--discount", "0.99"],
    "solve: hill-car, fitted": ["solve", "hill-car", "--method", "fitted", "--points", "900"],
    "evaluate: pump, 4 policies": ["evaluate", PUMP, "weekly", "uniform", "linear", "network", "--steps", "1e5"],
    "evaluate: tandem-queue, exactly": ["evaluate", "tandem-queue", "uniform", "--exact", "--discount", "0.99"],
    "analyze: three-state": ["analyze", "three-state", "linear"],
    "analyze: tandem-queue, 10,000 states": ["analyze", "tandem-queue", "--set", "capacity=99"],
}


def seconds(command):
    """Wall and CPU time."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    wall, _ = timed(lambda: run(command), 1)
    return wall, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main(repeats=3):
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder, "page.html")
        for name, arguments in CASES.items():
            plain = [*UPSLOPE, *arguments]
            full = [*plain, "--report", str(page)]
            run(full)  # Compiles.
            times = [(*seconds(plain), *seconds(full)) for _ in range(repeats)]
            wall, cpu, full_wall, full_cpu = map(min, zip(*times, strict=True))
            added = f"adds {full_wall - wall:.2f} s, CPU {full_cpu - cpu:.2f} s"
            report(name, added, f"{wall:.2f} s without, {full_wall:.2f} s with; {page.stat().st_size / 1000:.0f} KB")
