"""From scores to actions."""

import math
from typing import NamedTuple

import numpy as np

from upslope.core.arrays import Array
from upslope.core.block import Block
from upslope.core.jit import inline
from upslope.core.pinned import Singles1, Singles3, aligned_zeros, unpin
from upslope.core.routine import DIVERGED, OK, Routine, routine
from upslope.core.simd import PACK, exp, larger, load, splat, store, total, where
from upslope.core.streams import ACT, Word, mix


class _Choosing(NamedTuple):
    scores: Singles3  # (row, unit, lane); the chances replace them
    first: int  # the unit of action 0
    uniforms: Singles1
    deterministic: bool


def chooser(block: Block, scores: Array, first: int, deterministic: bool) -> Routine:
    return _choose(_Choosing(scores, first, aligned_zeros(block.counters.shape, np.float32), deterministic))


@routine
def _choose(data: int, address: int, row: int) -> int:
    work, block = unpin(_Choosing, data), unpin(Block, address)
    scores, slot, count = work.scores, min(row, len(work.scores) - 1), block.masks.shape[1]
    for lane in range(0 if work.deterministic else block.lanes):
        work.uniforms[lane] = np.int32(mix(block.counters[lane] + ACT) >> Word(41))
    for lane in range(0, scores.shape[2], PACK):
        best, chosen, poison = splat(-math.inf), splat(0.0), splat(0.0)
        for action in range(count):
            allowed, score = (
                load(block.masks, (row, action, lane)) > 0.0,
                load(scores, (slot, work.first + action, lane)),
            )
            poison += where(allowed, score * 0.0, 0.0)
            chosen = where(where(allowed, score, -math.inf) > best, action, chosen)
            best = where(allowed, larger(score, best), best)
        if total(poison) != 0.0:
            return DIVERGED
        if not work.deterministic:
            mass = splat(0.0)
            for action in range(count):
                at = (slot, work.first + action, lane)
                weight = where(load(block.masks, (row, action, lane)) > 0.0, exp(load(scores, at) - best), 0.0)
                store(scores, at, weight)
                mass += weight
            threshold, share, reached = (load(work.uniforms, (lane,)) + 0.5) * 2.0**-23 * mass, 1.0 / mass, splat(0.0)
            for action in range(count):
                at = (slot, work.first + action, lane)
                weight = load(scores, at)
                chosen = where(where(reached <= threshold, weight, 0.0) > 0.0, action, chosen)
                reached += weight
                store(scores, at, weight * share)
        store(block.actions, (row, lane), chosen)
    return OK


@inline
def to_residuals(chances: Array, first: int, count: int, actions: Array, rows: int) -> None:
    """Replace each chance by ∂ log μ(action taken) / ∂ score, which is 1[taken] − chance."""
    for row in range(rows):
        for lane in range(0, chances.shape[2], PACK):
            taken = load(actions, (row, lane))
            for action in range(count):
                at = (row, first + action, lane)
                store(chances, at, where(taken == action, 1.0, 0.0) - load(chances, at))
