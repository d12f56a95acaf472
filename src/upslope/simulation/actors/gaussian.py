"""From a network's outputs to continuous actions, and back to their scores."""

import math
from typing import NamedTuple

import numpy as np

from upslope.core.arrays import Array
from upslope.core.block import Block
from upslope.core.jit import inline
from upslope.core.pinned import Singles3, unpin
from upslope.core.routine import DIVERGED, OK, Routine, routine
from upslope.core.streams import ACT, GOLDEN, Word, unit_of
from upslope.policy.gaussian import SPREAD


class _Drawing(NamedTuple):
    outputs: Singles3  # (row, unit, lane)
    first: int
    deterministic: bool


def drawer(outputs: Array, first: int, deterministic: bool) -> Routine:
    return _draw(_Drawing(outputs, first, deterministic))


def even_drawer() -> Routine:
    return _draw_evenly(_Drawing(np.zeros((0, 0, 0), np.float32), 0, False))


@inline
def _unit(counter: Word, index: int) -> float:
    return unit_of(counter + ACT + Word(index + 1) * GOLDEN)


@routine
def _draw(data: int, address: int, row: int) -> int:
    work, block = unpin(_Drawing, data), unpin(Block, address)
    slot, count = min(row, len(work.outputs) - 1), block.controls.shape[1]
    for lane in range(block.lanes):
        for number in range(count):
            control = work.outputs[slot, work.first + number, lane] + 0.0
            if not work.deterministic:  # Box and Muller's normal draw
                radius = math.sqrt(-2.0 * math.log(1.0 - _unit(block.counters[lane], 2 * number)))
                noise = radius * math.cos(2 * math.pi * _unit(block.counters[lane], 2 * number + 1))
                control += noise * SPREAD * math.exp(work.outputs[slot, work.first + count + number, lane])
            if not math.isfinite(control):
                return DIVERGED
            block.controls[row, number, lane] = control
    return OK


@routine
def _draw_evenly(data: int, address: int, row: int) -> int:
    block = unpin(Block, address)
    for lane in range(block.lanes):
        for number in range(block.controls.shape[1]):
            block.controls[row, number, lane] = 2.0 * _unit(block.counters[lane], number) - 1.0
    return OK


@inline
def to_scores(outputs: Array, first: int, controls: Array, row: int, lane: int, weight: float, pull: float) -> None:
    """Replace a lane's outputs by the slopes of weight · log μ(action) − pull · KL(μ ‖ the untrained policy)."""
    count = controls.shape[1]
    for number in range(count):
        mean, relative = outputs[row, first + number, lane], math.exp(outputs[row, first + count + number, lane])
        noise = (controls[row, number, lane] - mean) / (SPREAD * relative)
        outputs[row, first + number, lane] = weight * noise / (SPREAD * relative) - pull * mean / SPREAD**2
        outputs[row, first + count + number, lane] = weight * (noise**2 - 1.0) + pull * (1.0 - relative**2)
