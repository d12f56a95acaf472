"""Table policies, looked up through a hash index."""

from typing import NamedTuple

import numpy as np

from upslope.core.block import Block
from upslope.core.index import EMPTY, build_slots, find_slot
from upslope.core.pinned import Doubles2, Indices1, Indices2, Singles1, Singles3, aligned_zeros, unpin
from upslope.core.routine import FAILED, OK, routine
from upslope.policy.lookup import LookupPolicy
from upslope.policy.table import TablePolicy
from upslope.simulation.actors.seat import Actor, Scoring, Seat, kept_rows
from upslope.simulation.actors.softmax import chooser, to_residuals


class _Table(NamedTuple):
    slots: Indices1
    observations: Doubles2
    weights: Singles1
    scores: Singles3
    entries: Indices2  # the table's row that each step used


class _Backward(NamedTuple):
    table: _Table
    scoring: Scoring


@routine
def _look_up(data: int, address: int, row: int) -> int:
    table, block = unpin(_Table, data), unpin(Block, address)
    slot, count = min(row, len(table.scores) - 1), table.scores.shape[1]
    for lane in range(block.lanes):
        found = table.slots[find_slot(table.slots, table.observations, block.observations, row, lane)]
        table.entries[slot, lane] = entry = len(table.observations) if found == EMPTY else found
        for action in range(count):
            table.scores[slot, action, lane] = table.weights[entry * count + action]
    return OK


@routine
def _score(data: int, address: int, rows: int) -> int:
    (table, scoring), block = unpin(_Backward, data), unpin(Block, address)
    count = table.scores.shape[1]
    to_residuals(table.scores, 0, count, block.actions, rows)
    for channel in range(2):
        for weight in range(len(table.weights)):
            for lane in range(block.lanes):
                scoring.sums[channel, weight, lane] = 0.0
        for row in range(rows):
            for lane in range(block.lanes):
                first, signal = table.entries[row, lane] * count, scoring.signals[channel, row, lane]
                for action in range(count):
                    scoring.sums[channel, first + action, lane] += signal * table.scores[row, action, lane]
    return OK


def table_actor(policy: TablePolicy) -> Actor:
    slots = build_slots(policy.observations)

    def seat(block: Block, learning: bool) -> Seat:
        rows, width = kept_rows(block, learning), len(block.counters)
        scores = aligned_zeros((rows, len(policy.spaces.actions), width), np.float32)
        entries = aligned_zeros((rows, width), np.int32)
        table = _Table(slots, policy.observations, policy.parameters.astype(np.float32), scores, entries)
        deciders = [_look_up(table), chooser(block, scores, 0, policy.deterministic)]
        return Seat(deciders, table.weights, lambda scoring: _score(_Backward(table, scoring)))

    return Actor(seat, footprint=len(policy.spaces.actions))


class _Lookup(NamedTuple):
    slots: Indices1
    observations: Doubles2
    choices: Indices1


@routine
def _choose_listed(data: int, address: int, row: int) -> int:
    table, block = unpin(_Lookup, data), unpin(Block, address)
    for lane in range(block.lanes):
        found = table.slots[find_slot(table.slots, table.observations, block.observations, row, lane)]
        if found == EMPTY or not block.masks[row, table.choices[found], lane]:
            return FAILED
        block.actions[row, lane] = table.choices[found]
    return OK


def lookup_actor(policy: LookupPolicy) -> Actor:
    table = _Lookup(build_slots(policy.observations), policy.observations, policy.choices)

    def in_numpy(block: Block, row: int) -> None:
        seen, masks = (array[row, :, : block.lanes].T for array in (block.observations, block.masks))
        block.actions[row, : block.lanes] = policy.probabilities(seen, masks).argmax(axis=1)

    return Actor(lambda block, learning: Seat([_choose_listed(table, interpreted=in_numpy)]))
