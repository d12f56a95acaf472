"""A block: some rows of consecutive steps for a group of lanes, laid out (row, number, lane)."""

from typing import Any, NamedTuple

import numpy as np

from upslope.core.jit import inline, kernel
from upslope.core.pinned import (
    Bytes1,
    Bytes2,
    Bytes3,
    Doubles2,
    Doubles3,
    Indices2,
    Ints2,
    Words1,
    Words2,
    aligned_zeros,
)
from upslope.core.simd import PACK
from upslope.core.streams import POSITION, STREAM_BYTES, STREAM_WORDS, Word
from upslope.core.tape import rewind, tape_of


class Block(NamedTuple):
    """Row t of the first five arrays precedes step t, and row t + 1 follows it and any restart."""

    states: Doubles3
    observations: Doubles3
    masks: Bytes3
    episodes: Ints2  # which of its episodes the lane is in
    weights: Doubles2  # what the step's reward counts for, under a discount
    actions: Indices2
    controls: Doubles3  # continuous actions, before clipping, in units where the bounds are −1 and 1
    rewards: Doubles2
    durations: Doubles2
    continues: Doubles2  # discount ** duration, or 0 when the step reached a terminal state
    truncated: Bytes2  # the next row is a fresh start, although this step reached no terminal state
    measures: Doubles3
    keys: Words1  # fix all of a lane's randomness
    counters: Words1
    streams: Words2
    restarts: Bytes1  # lanes that wait for a first state
    irregular: Bytes1  # set once an int or bool field has held something else, which compiled code would misread
    lanes: int  # lanes in use; the arrays are padded to whole packs


def new_block(
    rows: int, lanes: int, states: int, observations: int | None, actions: int, measures: int, controls: int = 0
) -> Block:
    """With `observations` None, the observation is the state and shares its memory."""
    width = -(-lanes // PACK) * PACK

    def filled(value: float, dtype: type, *shape: int) -> np.ndarray:
        array = aligned_zeros((*shape, width), dtype)
        array[...] = value
        return array

    state_rows = filled(0, np.float64, rows + 1, states)
    return Block(
        states=state_rows,
        observations=state_rows if observations is None else filled(0, np.float64, rows + 1, observations),
        masks=filled(1, np.uint8, rows + 1, actions),
        episodes=filled(0, np.int64, rows + 1),
        weights=filled(1, np.float64, rows + 1),
        actions=filled(0, np.int32, rows),
        controls=filled(0, np.float64, rows, controls),
        truncated=filled(0, np.uint8, rows),
        rewards=filled(0, np.float64, rows),
        durations=filled(1, np.float64, rows),
        continues=filled(1, np.float64, rows),
        measures=filled(0, np.float64, rows, measures),
        keys=filled(0, np.uint64),
        counters=filled(0, np.uint64),
        streams=aligned_zeros((width, STREAM_WORDS), np.uint64),
        restarts=filled(0, np.uint8),
        irregular=np.zeros(1, np.uint8),
        lanes=lanes,
    )


@inline
def open_stream(streams: Words2, counters: Words1, lane: int, purpose: Word) -> int:
    """Point a lane's stream at this step's numbers for a purpose, and return its address."""
    streams[lane, POSITION] = counters[lane] + purpose
    stream: Any = np.int64(streams.ctypes.data) + STREAM_BYTES * lane
    if tape_of(stream):
        rewind(tape_of(stream))
    return stream


@kernel
def open_streams(streams: Words2, counters: Words1, purpose: Word) -> None:
    for lane in range(len(counters)):
        open_stream(streams, counters, lane, purpose)
