"""Loading a table of a million rows, and how time and memory grow at ten times that."""

import json
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import report, script

import upslope as up


def write(path, rows, separator=",", mark="."):
    """Four actions a state and four outcomes an action, to random states, with hardly a reward repeated."""
    rng, states = np.random.default_rng(0), rows // 16
    with open(path, "w") as file:
        print("state,action,next_state,probability,reward".replace(",", separator), file=file)
        for first in range(0, rows, 10_000):
            targets, rewards = rng.integers(states, size=10_000).tolist(), rng.normal(0, 100, 10_000).tolist()
            text = "".join(
                f"stock {row // 16},order {row // 4 % 4},stock {target},0.{row % 4 + 1},{reward:.4f}\n"
                for row, target, reward in zip(range(first, rows), targets, rewards, strict=False)
            )
            file.write(text.replace(",", separator).replace(".", mark))


def load(path):
    """Runs in a process of its own, so that the peak is this file's."""
    up.load_problem(Path(__file__).parent.parent / "examples/machine.csv")
    before, began, used = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter(), time.process_time()
    up.load_problem(path)
    grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    return time.perf_counter() - began, time.process_time() - used, grown / 1024


def main():
    figures = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for rows, separator, mark in ((10**6, ";", ","), (10**6, ",", "."), (10**7, ",", ".")):
            write(path, rows, separator, mark)
            figures.append(np.array(script("bench_tables.py", path)))
            what = f"load {rows:,} rows, {path.stat().st_size / 1e6:.0f} MB{', decimal commas' * (mark == ',')}"
            report(what, "{:.2f} s, CPU {:.2f} s, peak {:.0f} MB".format(*figures[-1]))
    report("growth at 10x: time, CPU, memory", "{:.1f}x, {:.1f}x, {:.1f}x".format(*figures[2] / figures[1]))


if __name__ == "__main__":
    print(json.dumps(load(sys.argv[1])))
