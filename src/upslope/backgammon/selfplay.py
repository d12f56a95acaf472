"""TD(λ) from games that a network plays against itself."""

from typing import NamedTuple

import numpy as np

from upslope.backgammon.dice import roll
from upslope.backgammon.masks import copy_board
from upslope.backgammon.network import CHANCES, WIN, Desk, add_gradient, for_the_other_side, score_roll
from upslope.backgammon.rules import CELLS, START, pass_turn, points_won
from upslope.core.arrays import Array
from upslope.core.jit import kernel
from upslope.core.pinned import Counts1, Counts2, Pinned, Singles1, Singles2, aligned_zeros, unpin

_MOST_TURNS = 1000  # An untrained network can go on far longer; its last estimate then stands for the result.
_LEAST_SLOPE = 0.0125  # Added to an output's slope, so that a saturated one still learns.


class Record(NamedTuple):
    """One game: the board after each move, with the network's chances there."""

    boards: Counts2
    chances: Singles2
    on_roll: Counts1
    target: Singles1
    errors: Singles1


def new_record() -> Pinned[Record]:
    return Pinned(
        Record(
            aligned_zeros((_MOST_TURNS, CELLS), np.int8),
            aligned_zeros((_MOST_TURNS, CHANCES), np.float32),
            aligned_zeros((CELLS,), np.int8),
            aligned_zeros((CHANCES,), np.float32),
            aligned_zeros((CHANCES,), np.float32),
        )
    )


@kernel
def learn_from_games(weights_at: int, desk_at: int, record_at: int, keys: Array, lam: float, sums_at: int) -> int:
    """Play a greedy game for each key, add its TD(λ) update to the sums, and count the turns.

    Δw = Σₜ (Gₜ − V(xₜ)) ∇V(xₜ), where Gₜ = (1 − λ) V(xₜ₊₁) + λ Gₜ₊₁ as seen by the side that moved to xₜ (Sutton,
    1988; Tesauro, 1992), with each output scaled by its part in the equity. Summing backwards gives what eligibility
    traces would, without a trace for each weight.
    """
    desk, record = unpin(Desk, desk_at), unpin(Record, record_at)
    target, played = record.target, 0
    for key in keys:
        copy_board(START, record.on_roll)
        for last in range(_MOST_TURNS):
            die1, die2 = roll(key, last)
            best, _ = score_roll(weights_at, desk_at, record.on_roll, die1, die2)
            copy_board(desk.results[best], record.boards[last])
            for chance in range(CHANCES):
                record.chances[last, chance] = target[chance] = desk.chances[chance, best]
            if points_won(record.boards[last]):
                break
            pass_turn(record.boards[last], record.on_roll)
        for turn in range(last - 1, -1, -1):
            for_the_other_side(target)
            for chance in range(CHANCES):
                value = record.chances[turn, chance]
                error = target[chance] - value
                stake = 2.0 if chance == WIN else 1.0
                record.errors[chance] = error * (stake * stake * value * (1.0 - value) + _LEAST_SLOPE)
                target[chance] = value + lam * error
            add_gradient(weights_at, desk_at, record.boards[turn], record.errors, sums_at)
        played += last + 1
    return played
