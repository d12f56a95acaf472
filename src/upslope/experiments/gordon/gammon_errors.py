"""TD-Gammon's absolute against its relative error: a position's moves share much of their error, which cancels."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import upslope as up
from upslope.experiments.finding import Check, Finding
from upslope.report.style import BLUE, GREY, INK, VERMILION

GAMES, POSITIONS, SHARE_KEPT = 8000, 500, 0.2
REFERENCE = "the shipped net at 1 ply"


def _decisions(player: up.backgammon.Player, generator: np.random.Generator) -> Iterator[tuple[str, int, int]]:
    """Some of the positions and rolls of endless self-play that leave a choice. Doubles are slow to rank."""
    while True:
        position = up.backgammon.START_ID
        while not up.backgammon.is_over(position):
            turn = position, int(generator.integers(1, 7)), int(generator.integers(1, 7))
            if turn[1] != turn[2] and generator.random() < SHARE_KEPT and len(up.backgammon.legal_moves(*turn)) > 1:
                yield turn
            position = player.choose(*turn)


def run(seed: int) -> Finding:
    learner, judge = up.backgammon.train(GAMES, inputs="raw", seed=seed).player, up.backgammon.Player.load()
    duel = up.backgammon.match(judge, learner, 2000, seed=seed)
    generator = np.random.default_rng(seed)
    decisions = _decisions(learner, generator)
    believed, judged = np.empty((2, POSITIONS, 2))
    for row in range(POSITIONS):
        turn = next(decisions)
        searched: dict[str, float] = {}
        for column, move in enumerate(learner.rank(*turn)[:2]):
            if move.position_id not in searched:
                ranked = judge.rank(*turn, plies=1, include=move.position_id)
                searched = {each.position_id: each.win for each in ranked if each.plies}
            believed[row, column], judged[row, column] = 100 * move.win, 100 * searched[move.position_id]
    errors = believed - judged
    absolute, relative = errors[:, 0], errors[:, 0] - errors[:, 1]
    unrelated = errors[:, 0] - generator.permutation(errors[:, 1])
    sizes = [np.abs(each).mean() for each in (absolute, relative, unrelated)]
    checks = [
        Check(
            "The reference is clearly better: even without its search, it wins by over 0.1 points a game",
            duel.interval[0] > 0.1,
            "{:+.2f} ({:+.2f} to {:+.2f})".format(duel.reward, *duel.interval),
        ),
        Check(
            f"Against {REFERENCE}, a net trained for {GAMES:,} games misjudges the chance of winning by 2 to 12 "
            "percentage points",
            2 < sizes[0] < 12,
            f"{sizes[0]:.2f} on average, over {POSITIONS:,} positions",
        ),
        Check(
            "Its error in the difference between its two best moves is under two thirds of that",
            sizes[1] < sizes[0] * 2 / 3,
            f"{sizes[1]:.2f}; between moves from unrelated positions it is {sizes[2]:.2f}",
        ),
    ]
    data = {"believed": believed, "judged": judged}
    data |= {"absolute_errors": absolute, "relative_errors": relative, "unrelated_errors": unrelated}
    return Finding("TD-Gammon's relative errors are smaller than its absolute ones", checks, data, partial(_draw, data))


def _draw(data: dict[str, Any], figure: Figure) -> None:
    figure.set_size_inches(13, 4.6)
    chances, shared, sizes = figure.subplots(1, 3)
    dots = {"linestyle": "none", "marker": ".", "markersize": 4, "alpha": 0.5}
    chances.plot(data["judged"][:, 0], data["believed"][:, 0], color=VERMILION, **dots)
    chances.set(xlabel=f"by {REFERENCE} (%)", ylabel=f"by a net trained for {GAMES:,} games (%)")
    chances.set_title("The chance of winning is often off")
    shared.plot(*(data["believed"] - data["judged"]).T, color=BLUE, **dots)
    shared.set(xlabel="error for its best move (percentage points)", ylabel="error for its second-best move")
    shared.set_title("But rival moves are off alike")
    for ax, label in ((chances, "no error"), (shared, "no relative error")):
        ax.axline((0, 0), slope=1, color=INK, linewidth=1, label=label)
        ax.legend(loc="upper left")
    for name, label, colour in (
        ("relative_errors", "between rival moves", BLUE),
        ("absolute_errors", "absolute", VERMILION),
        ("unrelated_errors", "between unrelated positions", GREY),
    ):
        errors = np.abs(data[name])
        sizes.ecdf(errors, color=colour, label=f"{label}: mean {errors.mean():.1f}")
    sizes.set(xlim=(0, 20), xlabel="error (percentage points)", ylabel="share of positions within it")
    sizes.set_title("So much of the error cancels")
    sizes.legend(loc="lower right")
