"""The kernel that steps state-action pairs many times over, and counts where they lead."""

from typing import NamedTuple

from upslope.core.block import Block
from upslope.core.index import Listing, place_in
from upslope.core.jit import inline
from upslope.core.pinned import Bytes1, Doubles1, Doubles2, Indices1, Indices2, Ints1, unpin
from upslope.core.routine import OK, call, routine
from upslope.core.streams import LATTICE, Word

STATE, ACTION, SIZE, DISTINCT = range(4)  # a job's columns; the kernel fills in the last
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
def _tally(data: int, address: int, first: int, end: int) -> int:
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
        work.tallies[at, 0] += 1.0
        work.tallies[at, 1] += duration if work.discount == 1.0 else work.discount**duration
    return end


@routine
def sample(data: int, address: int, jobs: int) -> int:
    """The lanes share one counter, and each size is a power of two."""
    work, block = unpin(Sampling, data), unpin(Block, address)
    end = 0
    for job in range(jobs):
        first, size, reward = end, work.jobs[job, SIZE], 0.0
        for lane in range(block.lanes):
            block.actions[0, lane] = work.jobs[job, ACTION]
        for number in range(block.states.shape[1]):
            value = work.states.rows[work.jobs[job, STATE], number]
            for lane in range(block.lanes):
                block.states[0, number, lane] = value
        spacing = Word((1 << 62) // size) << Word(2)
        for offset in range(0, size, block.lanes):
            for lane in range(block.lanes):
                block.streams[lane, LATTICE] = Word(offset + lane) * spacing
            status = call(work.step, address, 0)
            if status != OK:
                return status
            for lane in range(block.lanes):
                reward += block.rewards[0, lane]
            end = _tally(data, address, first, end)
        work.rewards[job], work.jobs[job, DISTINCT] = reward, end - first
    return OK
