"""Loading the public .pomdp files, and how time and memory grow beyond the largest."""

import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
from harness import SHARED, report, timed

import upslope as up


def ring(states):
    """A file with a line for each probability, as the largest public ones have."""
    rng = np.random.default_rng(0)
    yield f"discount: 0.95\nvalues: reward\nstates: {states}\nactions: 4\nobservations: 28"
    for action, state in np.ndindex(4, states):
        for step in range(4):
            yield f"T: {action} : {state} : {(state + action + step) % states} 0.250000"
        for seen in rng.choice(28, 5, replace=False):
            yield f"O: {action} : {state} : {seen} 0.200000"
        yield f"R: {action} : {state} : * : * {rng.normal():.6f}"


def measured(path):
    seconds = timed(lambda: up.load_problem(path))[0]
    tracemalloc.start()
    up.load_problem(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return np.array([path.stat().st_size / 1e6, seconds, peak / 1e6])


def main():
    files = [path for path in (SHARED / "pomdp").glob("*") if path.suffix.lower() in (".pomdp", ".mdp")]
    times = {path.name: timed(lambda path=path: up.load_problem(path))[0] for path in files}
    for name in sorted(times, key=times.get)[-3:]:
        report(f"load {name}", f"{times[name]:.3f} s")
    report(f"load all {len(files)} public files", f"{sum(times.values()):.2f} s")
    with tempfile.TemporaryDirectory() as folder:
        figures = []
        for states in (600, 6000):
            path = Path(folder, "ring.pomdp")
            path.write_text("\n".join(ring(states)))
            figures.append(measured(path))
            report(f"load a file of {figures[-1][0]:.2f} MB", "{:.2f} s, peak {:.1f} MB".format(*figures[-1][1:]))
        report("growth: size, time, memory", "{:.1f}x, {:.1f}x, {:.1f}x".format(*figures[1] / figures[0]))
