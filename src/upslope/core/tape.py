"""A tape records one path through the tree of a step's random draws, so that replays can visit every leaf.

It is a row of doubles: a header, then a node for each draw on the path. Nodes before the turning point repeat their
value, the node at it moves on to its next value, and later nodes begin at their first.
"""

from typing import Any

import numpy as np

from upslope.core.arrays import Array
from upslope.core.jit import inline
from upslope.core.pinned import doubles_at, words_at
from upslope.core.streams import TAPE

DEPTH, TURN = range(2)
VALUE, CHANCE, MORE = range(3)
_HEADER, _NODE = 2, 3
MAX_DRAWS = 200
TAPE_LENGTH = _HEADER + _NODE * MAX_DRAWS

REPEAT, ADVANCE, BEGIN = range(3)


@inline
def tape_of(stream: int) -> Any:
    """The address of the stream's tape, or 0 when it samples."""
    return np.int64(words_at(stream)[TAPE])


@inline
def rewind(tape: int) -> None:
    """Prepare to replay the current path. Doing it twice changes nothing."""
    doubles_at(tape)[DEPTH] = 0.0


@inline
def first_path(tape: int) -> None:
    doubles_at(tape)[TURN] = -1.0
    rewind(tape)


@inline
def visit(tape: int) -> tuple[Any, int]:
    """The node of the next draw, and what to do with it."""
    header = doubles_at(tape)
    depth = header[DEPTH]
    if depth == MAX_DRAWS:
        raise ValueError("more than 200 random draws in one step cannot be enumerated")
    header[DEPTH] = depth + 1
    node = doubles_at(tape + 8 * (_HEADER + _NODE * int(depth)))
    if depth == header[TURN]:
        header[TURN] = depth + 0.5  # Should this replay be repeated, the node must not advance again.
        return node, ADVANCE
    return node, REPEAT if depth < header[TURN] else BEGIN


@inline
def path_probability(tape: int) -> float:
    cells = doubles_at(tape)
    probability = 1.0
    for depth in range(int(cells[DEPTH])):
        probability *= cells[_HEADER + _NODE * depth + CHANCE]
    return probability


@inline
def next_path(tape: int) -> bool:
    """Move to the next leaf, or return False after the last."""
    cells = doubles_at(tape)
    for depth in range(int(cells[DEPTH]) - 1, -1, -1):
        if cells[_HEADER + _NODE * depth + MORE]:
            cells[TURN] = depth
            return True
    return False


def attach_tapes(streams: Array) -> Array:
    """Give each stream a tape, set at its first path. The caller must keep the result alive."""
    tapes = np.zeros((len(streams), TAPE_LENGTH))
    tapes[:, TURN] = -1.0
    streams[:, TAPE] = tapes.ctypes.data + tapes.strides[0] * np.arange(len(streams))
    return tapes
