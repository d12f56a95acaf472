"""A network as an opponent and as an adviser."""

import threading
from typing import NamedTuple

import numpy as np

from upslope.backgammon.dice import checked_dice
from upslope.backgammon.moves import Turn, notation
from upslope.backgammon.net import SHIPPED, Net, read_net
from upslope.backgammon.network import Desk, new_desk
from upslope.backgammon.positions import board_of, id_of, is_over, turned
from upslope.backgammon.search import choose_each, look_ahead, search
from upslope.core.arrays import Array
from upslope.core.errors import require
from upslope.core.files import PathLike
from upslope.core.pinned import Pinned


class Move(NamedTuple):
    """A move with the mover's chances after it. Wins include gammons, and gammons include backgammons."""

    notation: str
    position_id: str
    plies: int
    equity: float
    win: float
    win_gammon: float
    win_backgammon: float
    lose_gammon: float
    lose_backgammon: float


def check_plies(plies: int) -> int:
    require(plies in (0, 1), f"plies must be 0 or 1, not {plies!r}")
    return int(plies)


class Player:
    """Plays by a trained network. Several threads may use one player."""

    def __init__(self, net: Net) -> None:
        self.net, self._local = net, threading.local()

    def __reduce__(self) -> tuple[type, tuple[Net]]:
        return Player, (self.net,)

    @classmethod
    def load(cls, path: PathLike | None = None) -> "Player":
        """The net in a file; by default the one that comes with upslope."""
        return cls(read_net(SHIPPED if path is None else path)[0])

    def choose(self, position_id: str, die1: int, die2: int, plies: int = 0) -> str:
        """The Position ID after the best move, with the turn passed. With no legal move, only the turn passes."""
        boards = _unfinished(position_id)[None]
        self.move_each(boards, np.array([checked_dice(die1, die2)]), plies)
        return id_of(turned(boards[0]))

    def rank(self, position_id: str, die1: int, die2: int, plies: int = 0, include: str | None = None) -> list[Move]:
        """Every legal move, best first. At 1 ply the leading ones are searched, and the one to `include`."""
        board, (desk, addresses) = _unfinished(position_id), self._desks()
        turn = Turn(board, die1, die2)
        if include is not None:
            include = turn.completed_to(include).result_id
        ways = {way.board.tobytes(): way.steps for way in reversed(list(turn.completions()))}
        if not ways:
            return []
        best, count = search(*addresses, board, int(die1), int(die2), check_plies(plies))
        ids = [id_of(result) for result in turned(desk.results[:count])]
        for result in (best, ids.index(include or ids[best])):
            if desk.plies[result] < plies:
                look_ahead(*addresses, result)
        moves = []
        for result in np.lexsort((-desk.equities[:count], -desk.plies[:count])):
            words, chances = (
                notation(ways[desk.results[result].tobytes()]),
                _coherent(*desk.chances[:, result].tolist()),
            )
            moves.append(Move(words, ids[result], int(desk.plies[result]), float(desk.equities[result]), *chances))
        return moves

    def move_each(self, boards: Array, dice: Array, plies: int = 0) -> None:
        """Play a roll on each row of boards, in place."""
        choose_each(*self._desks()[1], boards, dice, check_plies(plies))

    def _desks(self) -> tuple[Desk, tuple[int, int, int]]:
        if not hasattr(self._local, "desks"):
            self._local.desks = new_desk(self.net.units), new_desk(self.net.units)
        desks: tuple[Pinned[Desk], ...] = self._local.desks
        return desks[0].record, (self.net.weights.address, desks[0].address, desks[1].address)


def _unfinished(position_id: str) -> Array:
    board = board_of(position_id)
    require(not is_over(board), f"the game is over in {position_id}: a side has borne off all its checkers")
    return board


def _coherent(win: float, gammon: float, backgammon: float, lose_gammon: float, lose_backgammon: float) -> list[float]:
    """The outputs are learnt apart, so a part can exceed its whole by a little."""
    gammon, lose_gammon = min(gammon, win), min(lose_gammon, 1 - win)
    chances = win, gammon, min(backgammon, gammon), lose_gammon, min(lose_backgammon, lose_gammon)
    return [min(max(round(chance, 6), 0.0), 1.0) for chance in chances]
