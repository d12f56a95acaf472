"""The network's kernels: scoring all of a roll's moves incrementally, and the gradient at one board.

A network judges a board for the side that has just moved, so the dice appear only in the list of moves (Tesauro, 1995).
"""

from typing import NamedTuple

import numpy as np

from upslope.backgammon.features import FEATURES, describe
from upslope.backgammon.inputs import MOST_CHANGES, RAW, THEIR_TURN, list_feature_changes, list_raw_changes
from upslope.backgammon.rules import CELLS, MOST_RESULTS, MOST_STEPS, OFF, THEIRS, list_results, points_won
from upslope.core.arrays import Array
from upslope.core.jit import inline, kernel
from upslope.core.pinned import Counts1, Counts2, Indices1, Ints1, Pinned, Singles1, Singles2, aligned_zeros, unpin
from upslope.core.simd import PACK, Pack, exp, load, splat, store, tanh, total

# Gammons include backgammons, and wins include both.
WIN, WIN_GAMMON, WIN_BACKGAMMON, LOSE_GAMMON, LOSE_BACKGAMMON = range(5)
CHANCES = 5
_CERTAIN = 40.0  # as a logit


class Weights(NamedTuple):
    """Hidden units are padded to whole packs, with no weight on the outputs."""

    hidden: Singles2  # (input, unit)
    output: Singles2  # (chance, unit), and the bias in the first column after the units
    gammons: bool


class Desk(NamedTuple):
    """One thread's working space."""

    results: Counts2
    chances: Singles2  # (chance, result)
    equities: Singles1
    plies: Counts1  # how deep each result was searched
    trail: Counts2
    untried: Ints1
    no_checkers: Counts1
    inputs: Indices1
    amounts: Singles1
    no_features: Singles1
    parent_features: Singles1
    features: Singles1
    no_sums: Singles1
    parent_sums: Singles1
    units: Singles1


def new_desk(units: int) -> Pinned[Desk]:
    room = MOST_RESULTS + PACK
    return Pinned(
        Desk(
            aligned_zeros((room, CELLS), np.int8),
            aligned_zeros((CHANCES, room), np.float32),
            aligned_zeros((room,), np.float32),
            aligned_zeros((room,), np.int8),
            aligned_zeros((MOST_STEPS + 1, CELLS), np.int8),
            aligned_zeros((MOST_STEPS,), np.int64),
            aligned_zeros((CELLS,), np.int8),
            aligned_zeros((MOST_CHANGES + 1,), np.int32),
            aligned_zeros((MOST_CHANGES + 1,), np.float32),
            *(aligned_zeros((length,), np.float32) for length in [FEATURES] * 3 + [units] * 3),
        )
    )


@inline
def _sigmoid(x: Pack) -> Pack:
    return 0.5 + 0.5 * tanh(0.5 * x)


@inline
def _add_rows(start: Array, rows: Array, desk: Desk, count: int, into: Array) -> None:
    """into = start + Σ amount · row. Four sums at once hide the latency of each addition."""
    unit, units = 0, len(start)
    while unit + 4 * PACK <= units:
        a, b = load(start, (unit,)), load(start, (unit + PACK,))
        c, d = load(start, (unit + 2 * PACK,)), load(start, (unit + 3 * PACK,))
        for change in range(count):
            row, amount = desk.inputs[change], splat(desk.amounts[change])
            a += amount * load(rows, (row, unit))
            b += amount * load(rows, (row, unit + PACK))
            c += amount * load(rows, (row, unit + 2 * PACK))
            d += amount * load(rows, (row, unit + 3 * PACK))
        store(into, (unit,), a)
        store(into, (unit + PACK,), b)
        store(into, (unit + 2 * PACK,), c)
        store(into, (unit + 3 * PACK,), d)
        unit += 4 * PACK
    while unit < units:
        a = load(start, (unit,))
        for change in range(count):
            a += desk.amounts[change] * load(rows, (desk.inputs[change], unit))
        store(into, (unit,), a)
        unit += PACK


@kernel
def _adopt_parent(weights_at: int, desk_at: int, board: Array) -> int:
    """Compute a board's hidden sums in full. Returns the number of its inputs that are not 0, which the desk lists."""
    weights, desk = unpin(Weights, weights_at), unpin(Desk, desk_at)
    count = list_raw_changes(desk.no_checkers, board, desk.inputs, desk.amounts)
    desk.inputs[count], desk.amounts[count] = THEIR_TURN, 1.0
    count += 1
    if len(weights.hidden) > RAW:
        describe(board, desk.parent_features)
        count = list_feature_changes(desk.no_features, desk.parent_features, desk.inputs, desk.amounts, count)
    _add_rows(desk.no_sums, weights.hidden, desk, count, desk.parent_sums)
    return count


@inline
def _write_logits(weights: Weights, desk: Desk, result: int) -> None:
    output, units = weights.output, len(desk.units)
    a = b = c = d = e = splat(0.0)
    for unit in range(0, units, PACK):
        activity = _sigmoid(load(desk.units, (unit,)))
        a += activity * load(output, (0, unit))
        b += activity * load(output, (1, unit))
        c += activity * load(output, (2, unit))
        d += activity * load(output, (3, unit))
        e += activity * load(output, (4, unit))
    logits = total(a), total(b), total(c), total(d), total(e)
    for chance in range(CHANCES):
        desk.chances[chance, result] = logits[chance] + output[chance, units]


@inline
def _apply_rules(weights: Weights, board: Array, logits: Array, result: int) -> None:
    """What the rules settle is not left to the network: a finished game, and no gammon once a checker is off."""
    points = points_won(board)
    if points:
        for chance in range(CHANCES):
            logits[chance, result] = _CERTAIN if chance < points else -_CERTAIN
    if board[THEIRS + OFF] or not weights.gammons:
        logits[WIN_GAMMON, result] = logits[WIN_BACKGAMMON, result] = -_CERTAIN
    if board[OFF] or not weights.gammons:
        logits[LOSE_GAMMON, result] = logits[LOSE_BACKGAMMON, result] = -_CERTAIN


@inline
def _to_chances(desk: Desk, chance: int, first: int) -> Pack:
    value = 1.0 / (1.0 + exp(0.0 - load(desk.chances, (chance, first))))
    store(desk.chances, (chance, first), value)
    return value


@kernel
def score_results(weights_at: int, desk_at: int, parent: Array, count: int) -> int:
    """Fill in the chances and equities of the desk's first results, and return the best.

    Each one's hidden sums are the parent's, corrected by the few inputs that its move changes.
    """
    weights, desk = unpin(Weights, weights_at), unpin(Desk, desk_at)
    _adopt_parent(weights_at, desk_at, parent)
    for result in range(count):
        board, desk.plies[result] = desk.results[result], 0
        changes = list_raw_changes(parent, board, desk.inputs, desk.amounts)
        if len(weights.hidden) > RAW:
            describe(board, desk.features)
            changes = list_feature_changes(desk.parent_features, desk.features, desk.inputs, desk.amounts, changes)
        _add_rows(desk.parent_sums, weights.hidden, desk, changes, desk.units)
        _write_logits(weights, desk, result)
        _apply_rules(weights, board, desk.chances, result)
    for first in range(0, count, PACK):
        equity = 2.0 * _to_chances(desk, WIN, first) - 1.0
        for chance in range(WIN_GAMMON, CHANCES):
            equity += _to_chances(desk, chance, first) * (1.0 if chance < LOSE_GAMMON else -1.0)
        store(desk.equities, (first,), equity)
    best = 0
    for result in range(1, count):
        best = result if desk.equities[result] > desk.equities[best] else best
    return best


@kernel
def score_roll(weights_at: int, desk_at: int, board: Array, die1: int, die2: int) -> tuple[int, int]:
    """Score every move of a roll. Returns the best result and their number; a forced pass counts as one."""
    desk = unpin(Desk, desk_at)
    count = max(list_results(board, die1, die2, desk.results, desk.trail, desk.untried), 1)
    return score_results(weights_at, desk_at, board, count), count


@inline
def for_the_other_side(chances: Array) -> None:
    chances[WIN] = 1.0 - chances[WIN]
    chances[WIN_GAMMON], chances[LOSE_GAMMON] = chances[LOSE_GAMMON], chances[WIN_GAMMON]
    chances[WIN_BACKGAMMON], chances[LOSE_BACKGAMMON] = chances[LOSE_BACKGAMMON], chances[WIN_BACKGAMMON]


@kernel
def add_gradient(weights_at: int, desk_at: int, board: Array, errors: Array, sums_at: int) -> None:
    """Add Σ error · ∇ logit at a board to sums that are shaped like the weights."""
    weights, desk, sums = unpin(Weights, weights_at), unpin(Desk, desk_at), unpin(Weights, sums_at)
    count, units = _adopt_parent(weights_at, desk_at, board), len(desk.units)
    for unit in range(0, units, PACK):
        activity, pull = _sigmoid(load(desk.parent_sums, (unit,))), splat(0.0)
        for chance in range(CHANCES):
            pull += errors[chance] * load(weights.output, (chance, unit))
            store(sums.output, (chance, unit), load(sums.output, (chance, unit)) + errors[chance] * activity)
        store(desk.units, (unit,), pull * activity * (1.0 - activity))
    for chance in range(CHANCES):
        sums.output[chance, units] += errors[chance]
    for index in range(count):
        row, amount = desk.inputs[index], splat(desk.amounts[index])
        for unit in range(0, units, PACK):
            store(sums.hidden, (row, unit), load(sums.hidden, (row, unit)) + amount * load(desk.units, (unit,)))
