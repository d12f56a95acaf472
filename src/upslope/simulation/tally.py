"""Each lane's sums of reward, time and measures."""

from typing import NamedTuple

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.core.block import Block
from upslope.core.pinned import Doubles3, Ints1, aligned_zeros, unpin
from upslope.core.routine import DONE, OK, Routine, routine
from upslope.simulation.group import Group

# The figures of a tally; the measures follow the reward.
STEPS, TIME, REWARD = range(3)


class _Tally(NamedTuple):
    sums: Doubles3  # (side, figure, lane): side 0 before the lane's cut, side 1 from it on
    cuts: Ints1  # in episodes when `by_episode`, else in steps from now
    by_episode: bool


@routine
def _tally(data: int, address: int, rows: int) -> int:
    work, block = unpin(_Tally, data), unpin(Block, address)
    finished = work.by_episode
    for lane in range(block.lanes):
        cut = max(0, min(rows, work.cuts[lane]))
        if work.by_episode:
            cut = 0
            while cut < rows and block.episodes[cut, lane] < work.cuts[lane]:
                cut += 1
            finished &= block.episodes[rows, lane] >= work.cuts[lane]
        else:
            work.cuts[lane] -= rows
        for side in range(2):
            first, last = (cut, rows) if side else (0, cut)
            time = reward = 0.0
            for row in range(first, last):
                time += block.durations[row, lane]
                reward += block.weights[row, lane] * block.rewards[row, lane]
            work.sums[side, STEPS, lane] += last - first
            work.sums[side, TIME, lane] += time
            work.sums[side, REWARD, lane] += reward
            for measure in range(block.measures.shape[1]):
                figure = 0.0
                for row in range(first, last):
                    figure += block.weights[row, lane] * block.measures[row, measure, lane]
                work.sums[side, REWARD + 1 + measure, lane] += figure
    return DONE if finished else OK


def _new_tally(group: Group) -> Routine:
    lanes, figures = group.block.lanes, REWARD + 1 + len(group.world.measures)
    by_episode = group.world.objective != "average"
    return _tally(_Tally(aligned_zeros((2, figures, lanes), np.float64), aligned_zeros((lanes,), np.int64), by_episode))


def _run(group: Group, rows: int, cuts: Array | int) -> tuple[Floats, bool]:
    tally = group.consumer(_new_tally)
    tally.record.sums[...], tally.record.cuts[:] = 0.0, cuts
    finished = group.roll(rows, tally)
    return tally.record.sums.copy(), finished


def tally_steps(group: Group, rows: int, overhang: float) -> Floats:
    """Sums over the next steps, split a random fraction of `overhang` steps before their end.

    Lanes begin together, so splitting them all at one step would bias a periodic problem by its phase there.
    """
    block = group.block
    fractions = (block.keys[: block.lanes] * np.uint64(2 * rows + 1) >> np.uint64(11)) * 2.0**-53
    return _run(group, rows, rows - (fractions * overhang).astype(np.int64))[0]


def tally_episodes(group: Group, rows: int, first: int, count: int) -> tuple[Floats, bool]:
    """Sums over a fixed range of each lane's episodes, and whether they all ended within `rows` steps."""
    group.begin(first)
    sums, finished = _run(group, rows, first + count)
    return sums[0], finished
