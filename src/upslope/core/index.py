"""A hash index over the rows of a matrix of doubles."""

from typing import Any, NamedTuple

import numpy as np

from upslope.core.arrays import Array
from upslope.core.jit import inline, kernel
from upslope.core.pinned import Doubles2, Indices1, Ints1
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


class Listing(NamedTuple):
    """Distinct rows, in the order that they were met."""

    rows: Doubles2
    slots: Indices1
    latest: Ints1  # where each row last stood in a list of outcomes, which merges repeats


def new_listing(width: int, capacity: int, rows: Array | None = None) -> Listing:
    known = np.zeros((0, width)) if rows is None else rows
    grown = np.zeros((capacity, width))
    grown[: len(known)] = known
    return Listing(grown, build_slots(known, capacity), np.zeros(capacity, np.int64))


@inline
def place_in(rows: Array, slots: Array, counters: Array, counter: int, source: Array, row: int, lane: int) -> int:
    """The place of `source[row, :, lane]` in a listing, which gains it if need be; -1 if it is full."""
    slot = find_slot(slots, rows, source, row, lane)
    if slots[slot] == EMPTY and counters[counter] < len(rows):
        slots[slot] = counters[counter]
        counters[counter] += 1
        for column in range(rows.shape[1]):
            rows[slots[slot], column] = source[row, column, lane]
    return slots[slot]


@kernel
def _place_all(rows: Array, slots: Array, count: Array, source: Array, places: Array) -> None:
    for row in range(len(places)):
        places[row] = place_in(rows, slots, count, 0, source, row, 0)


def places_in(listing: Listing, count: Array, rows: Array) -> Array:
    """`place_in` for each row. `count[0]` is how many the listing holds."""
    places = np.empty(len(rows), np.int64)
    _place_all(listing.rows, listing.slots, count, np.ascontiguousarray(rows).reshape(*rows.shape, 1), places)
    return places
