"""Moves as people make and write them: a checker at a time, in standard notation."""

import copy
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from upslope.backgammon import rules
from upslope.backgammon.dice import checked_dice
from upslope.backgammon.positions import board_of, id_of, is_over, turned
from upslope.backgammon.rules import BAR, CELLS, MOST_RESULTS, MOST_STEPS, OFF, THEIRS
from upslope.core.arrays import Array
from upslope.core.errors import InputError, require

_NAMES = {BAR: "bar", OFF: "off"}


class Step(NamedTuple):
    source: int
    target: int
    die: int
    hit: bool


def results_of(board: Array, die1: int, die2: int) -> Array:
    """The distinct boards after each legal move, still seen by the mover."""
    results, trail = np.empty((MOST_RESULTS, CELLS), np.int8), np.empty((MOST_STEPS + 1, CELLS), np.int8)
    count = rules.list_results(board, *checked_dice(die1, die2), results, trail, np.empty(MOST_STEPS, np.int64))
    return results[: 0 if is_over(board) else count]


def legal_moves(position_id: str, die1: int, die2: int) -> list[str]:
    """The distinct Position IDs after each legal move, with the turn passed. Empty when there is no move."""
    return [id_of(result) for result in turned(results_of(board_of(position_id), die1, die2))]


class Turn:
    """A roll, partly played. Each step makes a new one."""

    def __init__(self, board: Array, die1: int, die2: int) -> None:
        self._results = frozenset(result.tobytes() for result in results_of(board, die1, die2))
        self.board = board
        self.dice = (die1,) * MOST_STEPS if die1 == die2 else (max(die1, die2), min(die1, die2))  # not yet used
        self.steps: tuple[Step, ...] = ()

    @property
    def result_id(self) -> str:
        return id_of(turned(self.board))

    def options(self) -> list[Step]:
        """The steps that can still lead to a legal move. Empty when the move is complete."""
        return [turn.steps[-1] for turn in self._next(BAR) if any(turn.completions())]

    def after(self, step: Step) -> "Turn":
        for turn in self._next(BAR):
            if turn.steps[-1] == step and any(turn.completions()):
                return turn
        raise InputError(f"{notation([step])} is not a legal move with these dice")

    def completed_to(self, result_id: str) -> "Turn":
        result = turned(board_of(result_id)).tobytes()
        for turn in self.completions() if self._results else [self]:
            if turn.board.tobytes() == result:
                return turn
        raise InputError(f"no legal move leads to {result_id}")

    def completions(self, rearmost: int = BAR) -> Iterator["Turn"]:
        """The ways to go on to a legal move, from the back forwards."""
        if self.board.tobytes() in self._results:
            yield self
        for turn in self._next(rearmost):
            yield from turn.completions(turn.steps[-1].source)

    def _next(self, rearmost: int) -> Iterator["Turn"]:
        for die in dict.fromkeys(self.dice):
            movable, used = rules.sources(self.board, die), self.dice.index(die)
            for source in (cell for cell in range(rearmost, OFF, -1) if movable >> cell & 1):
                turn = copy.copy(self)
                turn.board, turn.dice = self.board.copy(), self.dice[:used] + self.dice[used + 1 :]
                rules.move_checker(turn.board, source, die)
                hit = bool(turn.board[THEIRS + BAR] > self.board[THEIRS + BAR])
                turn.steps += (Step(source, max(source - die, OFF), die, hit),)
                yield turn


def play_move(position_id: str, die1: int, die2: int, move: str) -> str:
    """The Position ID, with the turn passed, after a move in standard notation. Hits need marking only on the way."""
    board, legal = board_of(position_id).copy(), legal_moves(position_id, die1, die2)
    illegal = f"{move!r} is not a legal move with {die1}-{die2} in {position_id}"
    for source, target in sorted(hops_of(move), reverse=True):
        require(board[source], f"{illegal}: there is no checker on {_NAMES.get(source, source)}")
        require(target == OFF or board[THEIRS + BAR - target] < 2, f"{illegal}: the opponent holds point {target}")
        rules.move_checker(board, source, source - target)
    if (result := id_of(turned(board))) in (legal or [id_of(turned(board_of(position_id)))]):
        return result
    # The only way there may hit in passing.
    own = [found for found in legal if np.array_equal(board_of(found)[THEIRS:], board[:THEIRS])]
    hitting = [found for found in own if np.all(board_of(found)[1:BAR] <= board[THEIRS + 1 : THEIRS + BAR])]
    require(hitting, f"{illegal}" + ": there is none" * (not legal))
    require(len(hitting) == 1, f"{move!r} can hit on the way in more than one place: name the point, as in 24/18*/13")
    return hitting[0]


def hops_of(move: str) -> list[tuple[int, int]]:
    """The source and target of each hop in a written move."""
    hops, cells = [], {name: cell for cell, name in _NAMES.items()}
    for word in re.sub(r"\s+(?=\()", "", move.lower().replace("*", "").replace(",", " ")).split():
        found = re.fullmatch(r"((?:bar|\d\d?)(?:/(?:off|\d\d?))+)(?:\(([1-4])\))?", word, re.ASCII)
        route = [cells[stop] if stop in cells else int(stop) for stop in found[1].split("/")] if found else []
        descends = route and all(BAR >= source > target for source, target in itertools.pairwise(route))
        if not found or not descends:
            raise InputError(f"{word!r} is not a move: write, from high points to low, such as bar/22, 8/5(2) or 6/off")
        hops += list(itertools.pairwise(route)) * int(found[2] or 1)
    return hops


def notation(steps: Iterable[Step]) -> str:
    """For example `bar/22 13/7*/4` or `8/4(2) 6/off`. One checker's steps are joined, naming only where it hits."""
    paths: list[list[tuple[int, bool]]] = []
    for step in sorted(steps, key=lambda step: (-step.source, -step.target)):
        arrived = [path for path in paths if path[-1][0] == step.source]
        path = min(arrived, key=lambda path: path[-1][1]) if arrived else [(step.source, False)]
        if not arrived:
            paths.append(path)
        elif not path[-1][1]:
            path.pop()
        path.append((step.target, step.hit))
    hits = {point for path in paths for point, hit in path if hit}
    words = []
    for route, repeats in Counter(tuple(point for point, _ in path) for path in paths).items():
        stops = [f"{_NAMES.get(point, point)}{'*' * (point in hits and at > 0)}" for at, point in enumerate(route)]
        hits -= set(route[1:])
        words.append("/".join(stops) + f"({repeats})" * (repeats > 1))
    return " ".join(words)
