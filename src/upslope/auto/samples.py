"""Steps from the lanes' last blocks, from which the networks' curvature is estimated."""

from typing import Any, NamedTuple

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.core.simd import PACK
from upslope.gradient.critic import BETA, critic_sums
from upslope.problem.world import World
from upslope.simulation.group import Group

MOST_LANES = 256  # that are sampled, however many there are


class Points(NamedTuple):
    """As (row, lane, ...), or once joined as (point, ...) with the numbers that the networks take."""

    observations: Floats
    states: Floats
    masks: Array


class Paths(NamedTuple):
    """Consecutive steps, as (row, lane, ...). There is one more row of states than of the others."""

    states: Floats
    going: Array  # whether the step's trace goes on
    charges: Floats


def points_in(group: Group, rows: slice) -> Points:
    return Points(*(getattr(group.block, field)[rows].swapaxes(1, 2) for field in Points._fields))


def paths_in(group: Group, beta: float) -> Paths:
    """The last block, but for its first step, whose state has been overwritten."""
    block, averaged = group.block, group.world.objective == "average"
    going = averaged | (np.diff(block.episodes[1:], axis=0) == 0)
    charges = block.durations[1:] if averaged else 1 - beta * block.continues[1:]
    return Paths(block.states[1:].swapaxes(1, 2), going, charges)


def state_inputs(world: World, states: Floats) -> Floats:
    return states if world.observed else world.spaces.inputs(states)


def joined_points(world: World, pieces: list[Points]) -> Points:
    seen, states, masks = (
        np.concatenate(part, axis=1).reshape(-1, part[0].shape[2]) for part in zip(*pieces, strict=True)
    )
    return Points(world.spaces.inputs(seen), state_inputs(world, states), masks > 0)


def joined_paths(world: World, pieces: list[Paths]) -> Paths:
    states, going, charges = (np.concatenate(part, axis=1) for part in zip(*pieces, strict=True))
    return Paths(state_inputs(world, states), going, charges)


class Asked(NamedTuple):
    restarts: Array  # the keys of lanes to restart first
    sampled: Array  # the key of each pack's first lane, for the packs that give samples
    rows: slice
    paths: bool


def sampled_packs(keys: Array) -> Array:
    return keys[:MOST_LANES:PACK]


def batch(group: Group, rows: int, asked: Asked, *arguments: Any) -> tuple[Any, ...]:
    """`critic_sums`, then this group's part of the samples, or None."""
    if len(asked.restarts):
        group.restart_some(asked.restarts)
    sums, is_sampled = critic_sums(group, rows, *arguments), group.block.keys[0] in asked.sampled
    paths = paths_in(group, arguments[-1][BETA]) if is_sampled and asked.paths else None
    return *sums, points_in(group, asked.rows) if is_sampled else None, paths
