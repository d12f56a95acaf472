"""A hash index over the rows of a matrix of doubles."""

from typing import Any

import numpy as np

from upslope.core.arrays import Array
from upslope.core.jit import inline, kernel
from upslope.core.streams import GOLDEN, Word, mix

EMPTY = -1


@inline
def find_slot(slots: Array, keys: Array, source: Array, row: int, lane: int) -> int:
    """The slot that holds, or would hold, the key `source[row, :, lane]`. The slot count is a power of two."""
    code: Any = Word(0)
    for column in range(keys.shape[1]):
        bits = np.float64(source[row, column, lane] + 0.0).view(np.uint64)  # Adding 0 turns -0.0 into 0.0.
        code = (code ^ bits ^ (code >> Word(32))) * GOLDEN
    slot = int(np.int64(mix(code) >> Word(1))) & (len(slots) - 1)
    while slots[slot] != EMPTY:
        same = True
        for column in range(keys.shape[1]):
            same &= keys[slots[slot], column] == source[row, column, lane]
        if same:
            break
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@kernel
def _insert_all(slots: Array, keys: Array, columns: Array) -> None:
    for row in range(len(columns)):
        slots[find_slot(slots, keys, columns, row, 0)] = row


def build_slots(keys: Array, capacity: int = 0) -> Array:
    """Slots for these distinct keys, at most half full when `capacity` keys are in."""
    slots = np.full(1 << (2 * max(len(keys), capacity, 1) - 1).bit_length(), EMPTY, np.int32)
    _insert_all(slots, keys, keys.reshape(*keys.shape, 1))
    return slots
