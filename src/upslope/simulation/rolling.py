"""The kernel that advances a block's lanes: decide, step, end and restart episodes, look."""

from typing import NamedTuple

from upslope.core.arrays import Array
from upslope.core.block import Block
from upslope.core.jit import inline
from upslope.core.pinned import Doubles1, Ints1, unpin
from upslope.core.routine import NO_START, NO_TIME, OK, STOPPED, call, routine
from upslope.core.streams import GOLDEN, NEXT_STEP, SURVIVE, Word, mix, unit_of

MAX_TIMELESS_STEPS = 100_000
MAX_TERMINAL_STARTS = 100_000


class Restarting(NamedTuple):
    start: int
    first_state: Doubles1  # used when there is no start routine


class Rolling(NamedTuple):
    deciders: Ints1
    step: int
    look: int
    restart: int  # 0 when lanes never restart
    consumer: int  # called with the count of rows after each block
    discount: float
    floor: float  # an episode whose weight falls below this is either dropped or raised to it, without bias
    averaged: bool
    timeless: Ints1  # each lane's run of steps that took no time; empty when durations do not matter
    stop: Ints1  # set by another thread
    failed_row: Ints1


@routine
def restart(data: int, address: int, row: int) -> int:
    """Begin the next episode in each waiting lane. Its random numbers depend only on the lane and the episode."""
    work, block = unpin(Restarting, data), unpin(Block, address)
    for _ in range(MAX_TERMINAL_STARTS):
        waiting = False
        for lane in range(block.lanes):
            if block.restarts[lane]:
                block.episodes[row, lane] += 1
                block.weights[row, lane] = 1.0
                block.counters[lane] = mix(block.keys[lane] + Word(block.episodes[row, lane]) * GOLDEN)
                for number in range(len(work.first_state)):
                    block.states[row, number, lane] = work.first_state[number]
                block.restarts[lane] = waiting = work.start != 0
        if not waiting:
            return OK
        status = call(work.start, address, row)
        if status != OK:
            return status
    return NO_START


@inline
def _end_episodes(data: int, address: int, row: int) -> bool:
    work, block = unpin(Rolling, data), unpin(Block, address)
    ended = False
    for lane in range(block.lanes):
        going, duration = block.continues[row, lane], block.durations[row, lane]
        if work.discount < 1.0:
            going *= work.discount if duration == 1.0 else work.discount**duration
        weight = block.weights[row, lane] * going
        if weight < work.floor:
            weight = work.floor if unit_of(block.counters[lane] + SURVIVE) * work.floor < weight else 0.0
        block.continues[row, lane] = 1.0 if work.averaged else going
        block.weights[row + 1, lane], block.episodes[row + 1, lane] = weight, block.episodes[row, lane]
        block.restarts[lane] = weight == 0.0
        ended |= weight == 0.0
    return ended


@inline
def _carry(rows: Array, last: int) -> None:
    for number in range(rows.shape[1]):
        for lane in range(rows.shape[2]):
            rows[0, number, lane] = rows[last, number, lane]


@inline
def _advance(data: int, address: int, row: int) -> int:
    work, block = unpin(Rolling, data), unpin(Block, address)
    for decider in range(len(work.deciders)):
        status = call(work.deciders[decider], address, row)
        if status != OK:
            return status
    for lane in range(block.lanes if work.restart else 0):
        block.continues[row, lane] = 1.0
    status = call(work.step, address, row)
    if status != OK:
        return status
    for lane in range(block.lanes):
        block.counters[lane] += NEXT_STEP
    longest = 0
    for lane in range(len(work.timeless)):
        work.timeless[lane] = work.timeless[lane] + 1 if block.durations[row, lane] == 0.0 else 0
        longest = max(longest, work.timeless[lane])
    if longest > MAX_TIMELESS_STEPS:
        return NO_TIME
    if work.restart and _end_episodes(data, address, row):
        status = call(work.restart, address, row + 1)
    return call(work.look, address, row + 1) if status == OK else status


@routine
def roll(data: int, address: int, rows: int) -> int:
    work, block = unpin(Rolling, data), unpin(Block, address)
    while rows > 0:
        count = min(rows, len(block.actions))
        rows -= count
        for row in range(count):
            status = STOPPED if work.stop[0] else _advance(data, address, row)
            if status != OK:
                work.failed_row[0] = row
                return status
        status = call(work.consumer, address, count)
        _carry(block.states, count)
        _carry(block.observations, count)
        _carry(block.masks, count)
        for lane in range(block.lanes):
            block.episodes[0, lane], block.weights[0, lane] = block.episodes[count, lane], block.weights[count, lane]
        if status != OK:
            return status
    return OK
