"""GNU Backgammon's Position IDs.

The side not on roll comes first. Each of a side's points 1 to 24, then its bar, is written as a one-bit for each
checker and then a zero-bit. The 80 bits, lowest first, are encoded as Base64 without padding.
"""

import base64
import re

import numpy as np

from upslope.backgammon.rules import BAR, CELLS, CHECKERS, OFF, START, THEIRS
from upslope.core.arrays import Array
from upslope.core.errors import InputError, require

_WRITTEN = np.r_[THEIRS + 1 : THEIRS + BAR + 1, 1 : BAR + 1]


def id_of(board: Array) -> str:
    bits = "".join("1" * count + "0" for count in board[_WRITTEN].tolist())
    return base64.b64encode(int(bits[::-1], 2).to_bytes(10, "little")).decode().rstrip("=")


START_ID = id_of(START)


def board_of(position_id: str) -> Array:
    """Also takes a GNUbg ID, whose second half, the Match ID, says nothing that cubeless play uses."""
    found = isinstance(position_id, str) and re.fullmatch(r"([\w+/]{14})(==|:[\w+/]{12})?", position_id.strip(), re.A)
    if not found or "_" in found[1]:
        raise InputError(
            f"{position_id!r} is not a Position ID, which is 14 letters, digits, + or /. The start is {START_ID}"
        )
    bits = f"{int.from_bytes(base64.b64decode(found[1] + '=='), 'little'):080b}"[::-1]
    counts = [len(run) for run in bits.split("0")]
    impossible = f"{found[1]} is an impossible position"
    sides = sum(counts[:BAR]), sum(counts[BAR:])
    require(max(sides) <= CHECKERS, f"{impossible}: a side has {max(sides)} checkers. IDs are case-sensitive")
    require(not any(counts[2 * BAR :]), f"{impossible}: it has checkers beyond the last point")
    require(any(sides), f"{impossible}: neither side has a checker left")
    board = np.zeros(CELLS, np.int8)
    board[_WRITTEN] = counts[: 2 * BAR]
    board[THEIRS + OFF], board[OFF] = CHECKERS - sides[0], CHECKERS - sides[1]
    if shared := [point for point in range(1, BAR) if board[point] and board[THEIRS + BAR - point]]:
        raise InputError(f"{impossible}: both sides are on point {shared[0]}")
    closed = all(board[side + BAR] and board[side + 1 : side + 7].min() >= 2 for side in (0, THEIRS))
    require(not closed, f"{impossible}: both sides are on the bar against closed boards")
    return board


def is_over(position: str | Array) -> bool:
    """Whether a side has borne off all its checkers."""
    board = board_of(position) if isinstance(position, str) else position
    return CHECKERS in (board[OFF], board[THEIRS + OFF])


def turned(board: Array) -> Array:
    """A board, or each row of boards, with the turn passed."""
    return np.roll(board, THEIRS, axis=-1)
