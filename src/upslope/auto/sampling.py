"""The kernels that step state-action pairs many times over, and count where they lead."""

from typing import NamedTuple

import numpy as np

from upslope.core.block import Block
from upslope.core.index import Listing, place_in
from upslope.core.jit import inline
from upslope.core.pinned import Bytes1, Doubles1, Doubles2, Indices1, Indices2, Ints1, unpin
from upslope.core.routine import OK, STOPPED, call, routine
from upslope.core.streams import LATTICE, TAPE, Word
from upslope.core.tape import first_path, next_path, path_probability

STATE, ACTION, SIZE, DISTINCT = range(4)  # a job's columns; the kernel fills in the last
MOST_PATHS = 256  # through one step; beyond this, sampling is the cheaper way
OUTSIDE = 0  # stands for every state that the listing has no room for


class Sampling(NamedTuple):
    step: int
    discount: float  # 1 unless durations are discounted
    states: Listing
    listed: Ints1  # how many
    terminal: Bytes1
    jobs: Indices2
    rewards: Doubles1  # each job's sum
    successors: Indices1
    tallies: Doubles2  # (outcome, 2): how often, and the sum of durations or of their discounts


@inline
def _tally(data: int, address: int, first: int, end: int, weight: float) -> int:
    """Add the block's outcomes to those from `first` up to `end`, and return the new end."""
    work, block = unpin(Sampling, data), unpin(Block, address)
    listing, at = work.states, 0
    for lane in range(block.lanes):
        changed = lane == 0  # First draws come in order, so most repeat the outcome before.
        for number in range(block.states.shape[1]):
            changed |= block.states[1, number, lane] != block.states[1, number, max(lane - 1, 0)]
        if changed:
            target = max(place_in(listing.rows, listing.slots, work.listed, 0, block.states, 1, lane), OUTSIDE)
            work.terminal[target] = block.continues[0, lane] == 0.0 and target != OUTSIDE
            at = listing.latest[target]
            if not (first <= at < end and work.successors[at] == target):
                listing.latest[target] = at = end
                work.successors[at], work.tallies[at, 0], work.tallies[at, 1] = target, 0.0, 0.0
                end += 1
        duration = block.durations[0, lane]
        work.tallies[at, 0] += weight
        work.tallies[at, 1] += weight * (duration if work.discount == 1.0 else work.discount**duration)
    return end


@inline
def _place(data: int, address: int, job: int) -> None:
    work, block = unpin(Sampling, data), unpin(Block, address)
    for lane in range(block.lanes):
        block.actions[0, lane] = work.jobs[job, ACTION]
    for number in range(block.states.shape[1]):
        value = work.states.rows[work.jobs[job, STATE], number]
        for lane in range(block.lanes):
            block.states[0, number, lane] = value


@routine
def list_paths(data: int, address: int, jobs: int) -> int:
    """Walk each path through a step's draws, on one lane. They share the job's size, and their count replaces it."""
    work, block = unpin(Sampling, data), unpin(Block, address)
    tape, end = int(np.int64(block.streams[0, TAPE])), 0
    for job in range(jobs):
        first, paths, reward, more = end, 0, 0.0, True
        _place(data, address, job)
        first_path(tape)
        while more:
            status = call(work.step, address, 0) if paths < MOST_PATHS else STOPPED
            if status != OK:
                return status
            weight, more, paths = path_probability(tape) * work.jobs[job, SIZE], next_path(tape), paths + 1
            if weight > 1e-100:
                reward, end = reward + weight * block.rewards[0, 0], _tally(data, address, first, end, weight)
        work.rewards[job], work.jobs[job, SIZE], work.jobs[job, DISTINCT] = reward, paths, end - first
    return OK


@routine
def sample(data: int, address: int, jobs: int) -> int:
    """The lanes share one counter, and each size is a power of two."""
    work, block = unpin(Sampling, data), unpin(Block, address)
    end = 0
    for job in range(jobs):
        first, size, reward = end, work.jobs[job, SIZE], 0.0
        _place(data, address, job)
        spacing = Word((1 << 62) // size) << Word(2)
        for offset in range(0, size, block.lanes):
            for lane in range(block.lanes):
                block.streams[lane, LATTICE] = Word(offset + lane) * spacing
            status = call(work.step, address, 0)
            if status != OK:
                return status
            for lane in range(block.lanes):
                reward += block.rewards[0, lane]
            end = _tally(data, address, first, end, 1.0)
        work.rewards[job], work.jobs[job, DISTINCT] = reward, end - first
    return OK
