"""The rules of cubeless backgammon.

A board is 64 counts of checkers, seen by the side that moves. Cell 0 is off, 1 to 24 are its points and 25 is its bar;
it moves downwards. Cells 32 to 57 are the same for the other side, in that side's own numbering.
"""

import numpy as np

from upslope.backgammon.masks import copy_board, differing, highest, holding, reversed_bits
from upslope.core.arrays import Array
from upslope.core.jit import inline, kernel, short_kernel

OFF, BAR, THEIRS, CELLS, CHECKERS = 0, 25, 32, 64, 15
POINTS = (1 << BAR) - 2
IN_PLAY = POINTS | 1 << BAR
HOME = 0b1111110
FAR_HOME = 0b111111 << 19

MOST_RESULTS = 3060  # a double: four checkers from 15 points, with repetition
MOST_STEPS = 4

START = np.zeros(CELLS, np.int8)
START.reshape(2, THEIRS)[:, [6, 8, 13, 24]] = 5, 3, 5, 2
START.flags.writeable = False


@inline
def mirrored(cells: int) -> int:
    """One side's cells in the other's numbering: p becomes 25 − p."""
    return (reversed_bits(cells) >> (63 - BAR)) & (IN_PLAY | 1)


@short_kernel
def sources(board: Array, die: int) -> int:
    """The cells from which a checker may move by this die."""
    own = holding(board, 1) & IN_PLAY
    unblocked = POINTS & ~mirrored(holding(board, 2) >> THEIRS)
    movable = (1 << BAR if own >> BAR else own) & (unblocked << die)
    if own and not own & ~HOME:
        movable |= own & 1 << min(die, highest(own))
    return movable


@short_kernel
def move_checker(board: Array, source: int, die: int) -> None:
    target = max(source - die, OFF)
    board[source] -= 1
    board[target] += 1
    if target != OFF and board[THEIRS + BAR - target]:
        board[THEIRS + BAR - target] = 0
        board[THEIRS + BAR] += 1


@inline
def is_listed(board: Array, results: Array, count: int) -> bool:
    for index in range(count):  # noqa: SIM110 (kernels have no generators)
        if not differing(board, results[index]):
            return True
    return False


@kernel
def list_results(board: Array, die1: int, die2: int, results: Array, trail: Array, untried: Array) -> int:
    """Put the distinct boards after each legal move in `results`, and count them. With none, the first is `board`.

    To play as many dice as possible, and else the larger, is to play the most pips. Every move can be made from the
    back forwards, so only that order is tried; it reaches each result of a double once.
    """
    double = die1 == die2
    count, most_pips = 0, 0
    copy_board(board, results[0])
    copy_board(board, trail[0])
    for order in range(1 if double else 2):
        first, later = (die2, die1) if order else (die1, die2)
        depth, untried[0] = 0, sources(board, first)
        while depth >= 0:
            source = highest(untried[depth])
            if source < 0:
                depth -= 1
                continue
            untried[depth] ^= 1 << source
            after = trail[depth + 1]
            copy_board(trail[depth], after)
            move_checker(after, source, later if depth else first)
            onward = sources(after, later) & ((2 << source) - 1) if depth < (3 if double else 1) else 0
            if onward:
                depth += 1
                untried[depth] = onward
                continue
            pips = first + depth * later
            if pips > most_pips:
                count, most_pips = 0, pips
            if pips == most_pips and (double or not is_listed(after, results, count)):
                copy_board(after, results[count])
                count += 1
    return count


@short_kernel
def pass_turn(board: Array, into: Array) -> None:
    """`into` must be another board."""
    for cell in range(THEIRS):
        into[cell], into[THEIRS + cell] = board[THEIRS + cell], board[cell]


@short_kernel
def points_won(board: Array) -> int:
    """What the side that has just moved has won: 0 so far, 1, 2 for a gammon or 3 for a backgammon."""
    if board[OFF] < CHECKERS:
        return 0
    if board[THEIRS + OFF]:
        return 1
    return 3 if (holding(board, 1) >> THEIRS) & (FAR_HOME | 1 << BAR) else 2


def pip_count(board: Array, side: int) -> int:
    return int(board[side : side + BAR + 1] @ np.arange(BAR + 1))
