"""Expert inputs: what a player looks for and single points do not show.

All are computed from the rules alone. They follow the kinds that Berliner (1980) and Tesauro (1995) describe.
"""

import math

import numpy as np

from upslope.backgammon.dice import ROLLS
from upslope.backgammon.masks import highest, holding, lowest, size
from upslope.backgammon.rules import BAR, FAR_HOME, IN_PLAY, OFF, POINTS, THEIRS, mirrored
from upslope.core.arrays import Array
from upslope.core.jit import inline, kernel

_RACING, _IN_CONTACT, _SHARED = 6, 19, 3
_A_SIDE = _RACING + _IN_CONTACT
FEATURES = 2 * _A_SIDE + _SHARED

_REACH = 12
_OUTSIDE_FAR_HOME = 1 << 18
_BUILDING = (1 << 14) - (1 << 4)


def _escape_table() -> Array:
    """For each pattern of blocks on the 12 points ahead, the rolls of 36 that one checker can play in full."""
    free = {ahead: ~np.arange(1 << _REACH) >> (_REACH - ahead) & 1 for ahead in range(1, _REACH + 1)}
    return np.sum([ways * (free[a + b] & (free[a] | free[b])) for a, b, ways in ROLLS], axis=0).astype(np.int8)


_ESCAPES = _escape_table()


@inline
def _escapes(blocked: int, point: int) -> int:
    return _ESCAPES[(blocked << _REACH >> point) & ((1 << _REACH) - 1)]


@inline
def _shots(own: int, on_bar: int, unblocked: int, blots: int) -> tuple[int, int, int]:
    """Of the 36 rolls: those that hit, those that reach two blots, and the sum of the most pips that each sets back."""
    shots = twice = pips = 0
    entering, free = own & 1 << BAR, own & POINTS
    for high in range(1, 7):
        by_high = (entering if on_bar else free) >> high & unblocked
        for low in range(1, high):
            by_low = (entering if on_bar else free) >> low & unblocked
            reached = by_high | by_low
            if on_bar < 2:
                reached |= ((by_high | free) >> low if by_high else 0) | ((by_low | free) >> high if by_low else 0)
            hits = reached & blots
            shots += 2 * (hits != 0)
            twice += 2 * (hits & (hits - 1) != 0)
            pips += 2 * highest(hits | 1)
        reached = by_high
        for _ in range(4 - max(on_bar, 1) if by_high else 0):
            reached |= (reached | free) >> high & unblocked
        hits = reached & blots
        shots += hits != 0
        twice += hits & (hits - 1) != 0
        pips += highest(hits | 1)
    return shots, twice, pips


@inline
def _longest_run(points: int) -> int:
    length = 0
    while points:
        points &= points >> 1
        length += 1
    return length


@kernel
def _describe_side(board: Array, side: int, into: Array, at: int) -> int:
    """Returns the side's pip count."""
    occupied, made, other = holding(board, 1), holding(board, 2), THEIRS - side
    own, theirs = (occupied >> side) & IN_PLAY, mirrored((occupied >> other) & IN_PLAY)
    blocked, points = mirrored((made >> other) & POINTS), (made >> side) & POINTS
    rear, their_rear = highest(own | 1), min(lowest(theirs), BAR)

    pips = squares = crossings = to_pass = mobility = timing = 0
    left = own
    while left:
        point = lowest(left)
        left &= left - 1
        count, outside = board[side + point], max(point - 6, 0)
        pips += count * point
        squares += count * point * point
        crossings += count * ((outside + 5) // 6)
        to_pass += count * max(point - their_rear, 0)
        mobility += count * outside * _escapes(blocked, point)
        timing += (count - 2 * (count >= 2 and point >= 18)) * outside * (point < 23 or count > 2)

    off = board[side + OFF]
    into[at] = off > 0
    into[at + 1] = max(off - 5, 0) * 0.2
    into[at + 2] = max(off - 10, 0) * 0.25
    into[at + 3] = rear / 24
    into[at + 4] = min(crossings, 12) / 8
    into[at + 5] = off & 1 if rear <= 6 else 0
    at += _RACING
    if rear < their_rear:
        for index in range(_IN_CONTACT):
            into[at + index] = 0.0
        return pips

    on_bar, unblocked = board[side + BAR], POINTS & ~blocked
    shots, twice, set_back = _shots(own, on_bar, unblocked, theirs & unblocked)
    least_if_hit = least_now = 36
    for point in range(15, BAR + 1):
        least_if_hit = min(least_if_hit, _escapes(blocked, point))
        least_now = least_if_hit if point <= rear else least_now
    shut_out = size(blocked & FAR_HOME) ** 2 / 36
    anchors = points & (FAR_HOME | _OUTSIDE_FAR_HOME)
    in_play = max(15 - off, 1)

    into[at] = shots / 24
    into[at + 1] = twice / 24
    into[at + 2] = set_back / 360
    into[at + 3] = size(own & POINTS & ~points & -(2 << their_rear)) / 3
    into[at + 4] = 1 - _escapes(blocked, rear) / 36
    into[at + 5] = (1 - least_if_hit / 36) ** 2
    into[at + 6] = (1 - least_now / 36) ** 2
    into[at + 7] = _longest_run(blocked & ((1 << rear) - 1)) ** 2 / 25
    into[at + 8] = shut_out
    into[at + 9] = shut_out * min(on_bar, 2)
    into[at + 10] = highest(points | 1) / 24
    into[at + 11] = (BAR - lowest(anchors)) / 6 if anchors else 0.0
    into[at + 12] = size(anchors) >= 2
    into[at + 13] = to_pass / 120
    into[at + 14] = mobility / 2400
    into[at + 15] = min(timing, 60) / 40
    into[at + 16] = (squares * in_play - pips * pips) / (50 * in_play * in_play)
    into[at + 17] = size(((own & ~points) | holding(board, 3) >> side) & _BUILDING) / 4
    into[at + 18] = board[side + rear] & 1
    return pips


@kernel
def describe(board: Array, into: Array) -> None:
    """The features of a board whose first side has just moved."""
    own, theirs = _describe_side(board, 0, into, 0), _describe_side(board, THEIRS, into, _A_SIDE)
    occupied = holding(board, 1)
    racing = highest(occupied & IN_PLAY) + highest((occupied >> THEIRS) & IN_PLAY) < BAR
    # The lead in standard deviations of a race; being on roll is worth four pips.
    lead = (theirs - 4 - own) / math.sqrt(2.0 * (own + theirs) + 1.0)
    bounded = lead / math.sqrt(1.0 + lead * lead)
    into[2 * _A_SIDE] = racing
    into[2 * _A_SIDE + 1] = bounded
    into[2 * _A_SIDE + 2] = bounded * racing
