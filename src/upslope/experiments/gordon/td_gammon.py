"""TD-Gammon's learning curve from self-play, with raw and with expert inputs."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import upslope as up
from upslope.experiments.finding import Check, Finding
from upslope.report.style import BLUE, GREY, INK, VERMILION, plain_log_ticks

# The step size falls over a run's planned games, so each point is a run of its own.
GAMES = {"raw": (250, 1000, 2000, 4000, 8000, 24_000), "expert": (250, 500, 1000, 3000, 8000)}
MATCH_GAMES = 4000


def run(seed: int) -> Finding:
    runs = {
        inputs: {games: up.backgammon.train(games, inputs=inputs, seed=seed) for games in lengths}
        for inputs, lengths in GAMES.items()
    }
    equal = GAMES["expert"][-1]
    duel = up.backgammon.match(runs["expert"][equal].player, runs["raw"][equal].player, MATCH_GAMES, seed=seed)
    chance = up.backgammon.match("random", "default", MATCH_GAMES, seed=seed)
    checks = []
    for inputs, lengths in GAMES.items():
        last = runs[inputs][lengths[-1]]
        checks.append(
            Check(
                f"From zero knowledge, {inputs} inputs come within 0.6 points a game of the shipped net",
                last.reward > -0.6,
                f"{last.reward:.2f} after {last.games:,} games, where random moves get {chance.reward:.2f}",
            )
        )
    checks.append(
        Check(
            f"After {equal:,} games each, expert inputs beat raw ones, by a 95% interval that leaves out 0",
            duel.interval[0] > 0,
            "{:+.2f} points a game ({:+.2f} to {:+.2f})".format(duel.reward, *duel.interval),
        )
    )
    curves = {
        inputs: {
            "games": list(trained),
            "points": [each.reward for each in trained.values()],
            "intervals": [each.interval for each in trained.values()],
            "win_rates": [each.win_rate for each in trained.values()],
        }
        for inputs, trained in runs.items()
    }
    data = {"curves": curves, "random": {"points": chance.reward, "win_rate": chance.win_rate}}
    return Finding("TD-Gammon learns from self-play", checks, data, partial(_draw, data))


def _draw(data: dict[str, Any], figure: Figure) -> None:
    points, wins = figure.subplots(1, 2)
    for inputs, label, colour in (("raw", "raw board", BLUE), ("expert", "raw board and expert features", VERMILION)):
        curve = data["curves"][inputs]
        points.plot(curve["games"], curve["points"], "o-", color=colour, label=label)
        points.fill_between(curve["games"], *np.transpose(curve["intervals"]), color=colour, alpha=0.25, linewidth=0)
        wins.plot(curve["games"], 100 * np.array(curve["win_rates"]), "o-", color=colour, label=label)
    for ax, even, chance in ((points, 0, data["random"]["points"]), (wins, 50, 100 * data["random"]["win_rate"])):
        ax.axhline(even, color=INK, linestyle="--", linewidth=1, label="the shipped net")
        ax.axhline(chance, color=GREY, linestyle=":", label="random moves")
        ax.set(xscale="log", xlabel="games of self-play, in a separate run for each point")
        plain_log_ticks(ax.xaxis)
    points.set(ylabel="points a game, with 95% intervals", title="Points against the shipped net")
    wins.set(ylabel="games won (%)", title="Wins against the shipped net")
    points.legend(loc="lower right", bbox_to_anchor=(1, 0.1))
