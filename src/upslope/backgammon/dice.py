"""Dice: a seeded stream for each game, and the table of rolls."""

import numbers

import numpy as np

from upslope.core.errors import require
from upslope.core.jit import short_kernel
from upslope.core.streams import GOLDEN, Word, unit_of

# The 21 distinct rolls, each with the number of the 36 that it stands for.
ROLLS = np.array([(high, low, 1 + (high != low)) for high in range(1, 7) for low in range(1, high + 1)])


@short_kernel
def roll(key: Word, turn: int) -> tuple[int, int]:
    """The dice of a game's turn, counted from 0. A game never opens with a double."""
    unit = unit_of(Word(key) + Word(turn) * GOLDEN)
    if turn == 0:
        first, ahead = divmod(int(unit * 30), 5)
        return first + 1, (first + ahead + 1) % 6 + 1
    first, second = divmod(int(unit * 36), 6)
    return first + 1, second + 1


def checked_dice(die1: int, die2: int) -> tuple[int, int]:
    for die in (die1, die2):
        is_whole = isinstance(die, numbers.Integral) and not isinstance(die, bool)
        require(is_whole and 1 <= die <= 6, f"a die shows a whole number from 1 to 6, not {die!r}")
    return int(die1), int(die2)
