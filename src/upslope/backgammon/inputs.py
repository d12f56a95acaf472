"""Tesauro's 198 raw inputs, and lists of the inputs in which two boards differ.

For each side and point, three units say that it holds at least 1, 2 and 3 checkers, and a fourth is half the number
beyond 3. Each side also has half its checkers on the bar and a fifteenth of those off. The last two say whose turn it
is. Boards are always seen by the side that has just moved, so those two are constant, and one serves as the bias.
"""

import numpy as np

from upslope.backgammon.features import FEATURES
from upslope.backgammon.masks import differing, lowest
from upslope.backgammon.rules import BAR, CELLS, CHECKERS, OFF, THEIRS
from upslope.core.arrays import Array
from upslope.core.jit import inline

RAW, THEIR_TURN = 198, 197
INPUTS = {"raw": RAW, "expert": RAW + FEATURES}
MOST_CHANGES = 2 * CHECKERS + 1 + FEATURES


def _checker_tables() -> tuple[Array, Array]:
    """The input that the n-th checker in a cell raises, and by how much."""
    inputs, amounts = np.zeros((CELLS, CHECKERS + 1), np.int32), np.zeros((CELLS, CHECKERS + 1), np.float32)
    unit = np.minimum(np.arange(CHECKERS + 1), 3)
    for side, first in ((0, 0), (THEIRS, 98)):
        inputs[side + 1 : side + BAR] = first + 4 * np.arange(24)[:, None] + unit
        amounts[side + 1 : side + BAR] = np.where(unit < 3, 1.0, 0.5)
        inputs[side + BAR], amounts[side + BAR] = first + 96, 0.5
        inputs[side + OFF], amounts[side + OFF] = first + 97, 1 / CHECKERS
    return inputs, amounts


_INPUT, _AMOUNT = _checker_tables()


@inline
def list_raw_changes(before: Array, after: Array, inputs: Array, amounts: Array) -> int:
    count, cells = 0, differing(before, after)
    while cells:
        cell = lowest(cells)
        cells &= cells - 1
        sign = np.float32(1 if after[cell] > before[cell] else -1)
        for checker in range(min(before[cell], after[cell]), max(before[cell], after[cell])):
            inputs[count], amounts[count] = _INPUT[cell, checker], sign * _AMOUNT[cell, checker]
            count += 1
    return count


@inline
def list_feature_changes(before: Array, after: Array, inputs: Array, amounts: Array, count: int) -> int:
    """Appends to a list of `count` changes."""
    for feature in range(FEATURES):
        change = after[feature] - before[feature]
        inputs[count], amounts[count] = RAW + feature, change
        count += change != 0
    return count
