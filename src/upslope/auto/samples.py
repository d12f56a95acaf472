"""Steps from the lanes' last blocks, from which the networks' curvature is estimated."""

from typing import NamedTuple

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.simulation.lanes import Lanes


def gathered(lanes: Lanes, field: str, rows: slice) -> Array:
    """Some rows of one of the blocks' arrays, as (row, lane, ...)."""
    joined = np.concatenate([getattr(group.block, field)[rows] for group in lanes.groups], axis=-1)
    return joined.swapaxes(1, -1)


class Points(NamedTuple):
    observations: Floats
    states: Floats
    masks: Array


def points_of(lanes: Lanes, rows: slice) -> Points:
    return Points(*((array := gathered(lanes, field, rows)).reshape(-1, array.shape[2]) for field in Points._fields))


class Paths(NamedTuple):
    """Consecutive steps, as (row, lane, ...). There is one more row of states than of the others."""

    states: Floats
    going: Array  # whether the step's trace goes on
    charges: Floats


def paths_of(lanes: Lanes, beta: float) -> Paths:
    """The last block, but for its first step, whose state has been overwritten."""
    averaged, later = lanes.world.objective == "average", slice(1, None)
    going = averaged | (np.diff(gathered(lanes, "episodes", later), axis=0) == 0)
    charges = gathered(lanes, "durations", later) if averaged else 1 - beta * gathered(lanes, "continues", later)
    return Paths(gathered(lanes, "states", later), going, charges)
