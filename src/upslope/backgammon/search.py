"""Choosing moves: by the network alone, or after averaging over the opponent's 21 rolls."""

import numpy as np

from upslope.backgammon.dice import ROLLS
from upslope.backgammon.masks import copy_board
from upslope.backgammon.network import CHANCES, Desk, for_the_other_side, score_roll
from upslope.backgammon.rules import pass_turn, points_won
from upslope.core.arrays import Array
from upslope.core.jit import inline, kernel
from upslope.core.pinned import unpin

# Only this many moves, and only those within this equity of the best, are searched.
_MOST_SEARCHED, _MARGIN = 8, 0.12


@kernel
def look_ahead(weights_at: int, desk_at: int, replies_at: int, result: int) -> None:
    """Replace a result's chances by their mean after the opponent's best reply to each roll."""
    desk, replies = unpin(Desk, desk_at), unpin(Desk, replies_at)
    if not points_won(desk.results[result]):
        on_roll, chances, equity = desk.trail[0], desk.chances[:, result], 0.0
        pass_turn(desk.results[result], on_roll)
        for chance in range(CHANCES):
            chances[chance] = 0.0
        for index in range(len(ROLLS)):
            best, _ = score_roll(weights_at, replies_at, on_roll, ROLLS[index, 0], ROLLS[index, 1])
            share = ROLLS[index, 2] / 36
            equity -= share * replies.equities[best]
            for chance in range(CHANCES):
                chances[chance] += share * replies.chances[chance, best]
        for_the_other_side(chances)
        desk.equities[result] = equity
    desk.plies[result] = 1


@inline
def _best_at(desk: Desk, count: int, plies: int, excluded: int) -> tuple[int, float]:
    best, most = -1, -np.inf
    for result in range(count):
        if desk.plies[result] == plies and result != excluded and desk.equities[result] > most:
            best, most = result, desk.equities[result]
    return best, most


@kernel
def search(
    weights_at: int, desk_at: int, replies_at: int, board: Array, die1: int, die2: int, plies: int
) -> tuple[int, int]:
    """Score a roll's moves on the desk, and return the best and their number. A clear favourite is not searched."""
    desk = unpin(Desk, desk_at)
    best, count = score_roll(weights_at, desk_at, board, die1, die2)
    contested = False
    for _ in range((_MOST_SEARCHED - 1) * plies):
        rival, equity = _best_at(desk, count, 0, best)
        if equity < desk.equities[best] - _MARGIN:
            break
        look_ahead(weights_at, desk_at, replies_at, rival)
        contested = True
    if contested:
        look_ahead(weights_at, desk_at, replies_at, best)
        best, _ = _best_at(desk, count, 1, -1)
    return best, count


@kernel
def choose_each(weights_at: int, desk_at: int, replies_at: int, boards: Array, dice: Array, plies: int) -> None:
    """Replace each board by the one after its best move."""
    results = unpin(Desk, desk_at).results
    for game in range(len(boards)):
        best, _ = search(weights_at, desk_at, replies_at, boards[game], dice[game, 0], dice[game, 1], plies)
        copy_board(results[best], boards[game])
