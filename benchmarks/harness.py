"""Timing, and the one way that figures are printed."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).parent
SHARED = HERE.parent.parent / "shared"
UPSLOPE = [sys.executable, "-m", "upslope"]


def report(what, ours, peer="", ratio=None):
    print(f"{what:<66} {ours:<26} {peer:<30} {'' if ratio is None else f'{ratio:.2f}x'}".rstrip(), flush=True)


def timed(call, repeats=3):
    """The least time of several calls, and the last result."""
    best = float("inf")
    for _ in range(repeats):
        began = time.perf_counter()
        result = call()
        best = min(best, time.perf_counter() - began)
    return best, result


def run(command, **environment):
    return subprocess.run(command, env=os.environ | environment, check=True, capture_output=True, text=True).stdout


def script(name, *arguments):
    """Run a neighbouring script in its own process, and read the JSON on its last line."""
    return json.loads(run([sys.executable, str(HERE / name), *map(str, arguments)]).splitlines()[-1])


def peak_megabytes(command):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return usage.ru_maxrss / 1024


def run_parts(*parts):
    """All of a section's parts, or those that the variable PARTS lists."""
    for part in parts:
        if part.__name__ in os.environ.get("PARTS", part.__name__).split(","):
            part()
