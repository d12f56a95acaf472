"""Matches in pairs of games: the same dice twice, with the seats exchanged."""

import contextlib
import functools
import math
import numbers
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from upslope.backgammon.dice import roll
from upslope.backgammon.gnubg import running_gnubg
from upslope.backgammon.masks import copy_board
from upslope.backgammon.network import Desk, new_desk
from upslope.backgammon.player import Player, check_plies
from upslope.backgammon.positions import id_of, turned
from upslope.backgammon.rules import START, is_listed, list_results, points_won
from upslope.core import clock
from upslope.core.arrays import Array
from upslope.core.errors import NoAnswerError, require, unknown
from upslope.core.files import PathLike
from upslope.core.jit import kernel
from upslope.core.pinned import unpin
from upslope.core.streams import ACT, Word, lane_keys, mix, unit_of
from upslope.core.threads import core_count, share_out
from upslope.results.records import Evaluation
from upslope.results.status import Status
from upslope.simulation.intervals import COVERAGE, Estimate

Side = Player | PathLike
Mover = Callable[[Array, Array, Array], None]  # boards, dice, a random word for each

MOST_GAMES = 1_000_000_000
_PAIRS_AT_ONCE = 250
_FEWEST_PAIRS = 10


@dataclass(frozen=True, kw_only=True)
class Match(Evaluation):
    """`reward` is the first side's points a game. `outcomes` counts its games by the points won, from −3 to 3."""

    games: int
    win_rate: float
    outcomes: dict[int, int]


def match(
    first: Side,
    second: Side,
    games: int = 10_000,
    *,
    plies: int | tuple[int, int] = 0,
    seed: int = 0,
    threads: int | None = None,
    progress: Callable[[str], None] | None = None,
) -> Match:
    """A side is a player, a net's file, "default", "random" or "gnubg". An odd number of games is rounded up.

    `plies` is a pair, or one number for the first side alone.
    """
    games = checked_games(games)
    depths = [check_plies(depth) for depth in (plies if isinstance(plies, tuple | list) else (plies, 0))]
    require(len(depths) == 2, f"plies must be one number or a pair, not {plies!r}")
    sides = [side if side in ("random", "gnubg") else _player(side) for side in (first, second)]
    keys = lane_keys(math.ceil(games / 2), seed, "match")
    batches = np.array_split(keys, math.ceil(len(keys) / _PAIRS_AT_ONCE))
    width, began = min(check_threads(threads), len(batches)), clock.now()
    finished: list[int] = []

    def play(thread: int, batch: int) -> Array:
        movers, pairs = tables[thread], batches[batch]
        points = np.stack([_play_out(movers, pairs), -_play_out(movers[::-1], pairs)], axis=1)
        finished.append(points.size)
        if progress and not thread:
            progress(f"{sum(finished):,} of {2 * len(keys):,} games")
        return points

    with contextlib.ExitStack() as stack:
        seats = list(zip(sides, depths, strict=True))
        tables = [[stack.enter_context(_seated(*seat)) for seat in seats] for _ in range(width)]
        points = np.concatenate(share_out(play, len(batches), width))
    return _summary(points, clock.now() - began)


def checked_games(games: float) -> int:
    is_count = isinstance(games, numbers.Real) and 1 <= games <= MOST_GAMES and games == int(games)
    require(is_count, f"games must be a whole number from 1 to {MOST_GAMES:,}, not {games!r}")
    return int(games)


def check_threads(threads: int | None) -> int:
    require(threads is None or threads >= 1, f"threads must be at least 1, not {threads!r}")
    return threads or core_count()


def _player(side: Side) -> Player:
    if isinstance(side, Player):
        return side
    is_file = Path(side).suffix or Path(side).expanduser().exists()
    require(side == "default" or is_file, unknown("side", str(side), ("default", "random", "gnubg", "a net's file")))
    return Player.load(None if side == "default" else side)


@contextlib.contextmanager
def _seated(side: Any, plies: int) -> Iterator[Mover]:
    desk = new_desk(0)
    if side == "random":
        yield functools.partial(_move_at_random, desk.address)
    elif side == "gnubg":
        with running_gnubg(plies) as gnubg:
            yield functools.partial(_refereed, gnubg.move_each, desk.address)
    else:
        yield lambda boards, dice, words: side.move_each(boards, dice, plies)


def _refereed(
    move_each: Callable[[Array, Array], None], desk_at: int, boards: Array, dice: Array, words: Array
) -> None:
    before = boards.copy()
    move_each(boards, dice)
    if (game := _first_illegal(desk_at, before, dice, boards)) >= 0:
        raise NoAnswerError(f"GNU Backgammon made an illegal move with {dice[game]} in {id_of(before[game])}")


def _play_out(movers: list[Mover], keys: Array) -> Array:
    """Points for the side that moves first, in a game for each key. All games advance together."""
    points, games, boards, turn = np.zeros(len(keys), np.int8), np.arange(len(keys)), np.tile(START, (len(keys), 1)), 0
    while len(games):
        dice, words, won = np.empty((len(games), 2), np.int64), keys[games], np.empty(len(games), np.int8)
        _roll_each(words, turn, dice)
        movers[turn % 2](boards, dice, words)
        _score_each(boards, won)
        points[games] = -won if turn % 2 else won
        games, boards, turn = games[won == 0], turned(boards[won == 0]), turn + 1
    return points


def _summary(points: Array, seconds: float) -> Match:
    estimate = Estimate.ratio(points.sum(axis=1, dtype=float), np.full(len(points), 2.0))
    is_measured = len(points) >= _FEWEST_PAIRS  # With fewer, only the rules bound the result.
    return Match(
        objective="total",
        reward=estimate.value,
        interval=estimate.interval if is_measured else (-3.0, 3.0),
        coverage=COVERAGE if is_measured and estimate.error else None,
        status=Status.NO_VARIATION if is_measured and not estimate.error else Status.OK,
        seconds=seconds,
        games=points.size,
        win_rate=float(np.mean(points > 0)),
        outcomes={won: int(np.sum(points == won)) for won in (3, 2, 1, -1, -2, -3)},
    )


@kernel
def _roll_each(words: Array, turn: int, dice: Array) -> None:
    """Rolls from each game's key, and replaces the key by a random word for this turn."""
    for game in range(len(words)):
        dice[game, 0], dice[game, 1] = roll(words[game], turn)
        words[game] = mix(words[game] + ACT) + Word(turn)


@kernel
def _score_each(boards: Array, won: Array) -> None:
    for game in range(len(boards)):
        won[game] = points_won(boards[game])


@kernel
def _move_at_random(desk_at: int, boards: Array, dice: Array, words: Array) -> None:
    desk = unpin(Desk, desk_at)
    for game in range(len(boards)):
        count = list_results(boards[game], dice[game, 0], dice[game, 1], desk.results, desk.trail, desk.untried)
        copy_board(desk.results[int(unit_of(words[game]) * count)], boards[game])


@kernel
def _first_illegal(desk_at: int, before: Array, dice: Array, after: Array) -> int:
    desk = unpin(Desk, desk_at)
    for game in range(len(before)):
        count = list_results(before[game], dice[game, 0], dice[game, 1], desk.results, desk.trail, desk.untried)
        if not is_listed(after[game], desk.results, max(count, 1)):
            return game
    return -1
