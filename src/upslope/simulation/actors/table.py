"""Policies that list their observations, looked up through a hash index."""

from typing import Any, NamedTuple

import numpy as np

from upslope.core.block import Block
from upslope.core.index import EMPTY, build_slots, find_slot
from upslope.core.pinned import Doubles2, Indices1, unpin
from upslope.core.routine import FAILED, OK, routine
from upslope.functions.basis import LISTED, Basis
from upslope.policy.basis import BasisPolicy
from upslope.policy.lookup import LookupPolicy
from upslope.policy.table import TablePolicy
from upslope.problem.world import World
from upslope.simulation.actors.basis import basis_actor
from upslope.simulation.actors.seat import Actor, Seat


def table_actor(world: World, policy: TablePolicy) -> Actor:
    """A table is linear in one-hot features, the last of which stands for all unlisted observations."""
    columns = np.arange(len(policy.observations) + 1, dtype=np.int32)[:, None]
    listing: dict[str, Any] = {"matrix": policy.observations, "columns": columns, "values": np.ones(columns.shape)}
    basis = Basis(LISTED, len(columns), policy.spaces.observation, **listing)
    return basis_actor(world, BasisPolicy(policy.spaces, policy.parameters, basis, deterministic=policy.deterministic))


class _Lookup(NamedTuple):
    slots: Indices1
    observations: Doubles2
    choices: Indices1


@routine
def _choose_listed(data: int, address: int, row: int) -> int:
    table, block = unpin(_Lookup, data), unpin(Block, address)
    for lane in range(block.lanes):
        found = table.slots[find_slot(table.slots, table.observations, block.observations, row, lane)]
        if found == EMPTY or not block.masks[row, table.choices[found], lane]:
            return FAILED
        block.actions[row, lane] = table.choices[found]
    return OK


def lookup_actor(policy: LookupPolicy) -> Actor:
    table = _Lookup(build_slots(policy.observations), policy.observations, policy.choices)

    def in_numpy(block: Block, row: int) -> None:
        seen, masks = (array[row, :, : block.lanes].T for array in (block.observations, block.masks))
        block.actions[row, : block.lanes] = policy.probabilities(seen, masks).argmax(axis=1)

    return Actor(lambda block, learning: Seat([_choose_listed(table, interpreted=in_numpy)]))
