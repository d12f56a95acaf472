"""Self-play speed beside bgsage's trainer, and strength against GNU Backgammon."""

import json
import sys
import tempfile
import time

import numpy as np
from harness import UPSLOPE, report, run, run_parts, timed

from upslope import backgammon as bg


def bgsage_rate(folder, games=4000):
    """TD(0) with 80 hidden units and five outputs, past its first long games."""

    def train(count):
        call = f"td_train({count}, n_hidden=80, benchmark_interval=10**9, models_dir={folder!r})"
        return timed(lambda: run([sys.executable, "-c", f"import bgbot_cpp; bgbot_cpp.{call}"]), 1)[0]

    return games / (train(2 * games) - train(games))


def one_ply_times(games=40):
    player, generator, times = bg.Player.load(), np.random.default_rng(0), []
    player.choose(bg.START_ID, 3, 1, plies=1)
    for _ in range(games):
        position = bg.START_ID
        while not bg.is_over(position):
            began = time.perf_counter()
            position = player.choose(position, *generator.integers(1, 7, 2).tolist(), plies=1)
            times.append(1000 * (time.perf_counter() - began))
    return np.array(times)


def against_gnubg(what, side, plies=0):
    found = bg.match(side, "gnubg", 20_000, plies=plies, seed=1)
    report(
        f"{what} against gnubg at 0 plies, 20,000 games",
        f"{found.reward:+.3f} ± {found.interval[1] - found.reward:.3f}",
    )


def speed():
    with tempfile.TemporaryDirectory() as folder:
        peer, one = bgsage_rate(folder), 100_000 / bg.train(100_000, threads=1).seconds
        two = 100_000 / bg.train(100_000, threads=2).seconds
        report("self-play, raw inputs, 80 units, one core", f"{one:,.0f} games/s", f"bgsage {peer:,.0f}", one / peer)
        report("two cores", f"{two:,.0f} games/s", "one core", two / one)


def strength():
    with tempfile.TemporaryDirectory() as folder:
        command = [*UPSLOPE, "backgammon", "train", "--games", "1.5e6", "--out", f"{folder}/raw.npz", "--json"]
        seconds, printed = timed(lambda: run(command), 1)
        report(
            "1.5 million games, whole process", f"{seconds:.0f} s", f"{json.loads(printed)['seconds']:.0f} s training"
        )
        against_gnubg("that net", f"{folder}/raw.npz")
    against_gnubg("the shipped net", "default")
    against_gnubg("the shipped net at 1 ply", "default", 1)


def latency():
    times = one_ply_times()
    report(f"a 1-ply move, of {len(times):,}", f"mean {times.mean():.2f} ms", f"slowest {times.max():.1f} ms")
    report("hint, whole process", f"{timed(lambda: run([*UPSLOPE, 'backgammon', 'hint', 'start', '31']))[0]:.2f} s")


def main():
    run_parts(speed, latency, strength)
