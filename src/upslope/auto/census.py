"""Where a policy goes, and whether it keeps coming back to the same states."""

from typing import NamedTuple

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.core.index import new_listing, places_in
from upslope.policy.base import Policy
from upslope.simulation.actors.registry import actor_for
from upslope.simulation.group import Group
from upslope.simulation.lanes import Lanes
from upslope.training.session import Session

_LANES = 64
_STRANGERS = 0.15  # the most visits that may go to states which the other half of the lanes missed


class Census(NamedTuple):
    """One in each row, lane after lane."""

    starts: Floats
    states: Floats
    observations: Floats

    def recurs(self) -> bool:
        """Whether one half of the lanes visits the other half's states, and each has an observation of its own."""
        first, second = np.split(numbers := _numbered(self.states), 2)
        return np.mean(second > first.max()) < _STRANGERS and np.array_equal(_numbered(self.observations), numbers)


def census_of(session: Session, policy: Policy, steps: int, use: str) -> Census:
    actor = actor_for(session.world, policy)
    lanes = Lanes(session.world, actor, _LANES, session.seed, use, session.threads, session.meter, rows=64)
    parts = (np.concatenate(part) for part in zip(*lanes.run(_visits, steps // _LANES), strict=True))
    return Census._make(part.reshape(-1, part.shape[-1]) for part in parts)


def _visits(group: Group, rows: int) -> tuple[Floats, Floats, Floats]:
    block, pieces = group.block, []
    starts = block.states[0, :, : block.lanes].T.copy()
    for first in range(0, rows, len(block.actions)):
        group.roll(count := min(rows - first, len(block.actions)))
        pieces.append([array[1 : count + 1, :, : block.lanes].copy() for array in (block.states, block.observations)])
    states, seen = (np.concatenate(part).transpose(2, 0, 1) for part in zip(*pieces, strict=True))
    return starts, states, seen


def _numbered(rows: Floats) -> Array:
    return places_in(new_listing(rows.shape[1], len(rows)), np.zeros(1, np.int64), rows)
