"""Network policies in vector code."""

from typing import NamedTuple

import numpy as np

from upslope.core.block import Block
from upslope.core.pinned import Doubles1, Ints2, Singles1, Singles2, Singles3, aligned_zeros, unpin
from upslope.core.routine import OK, routine
from upslope.core.simd import PACK
from upslope.functions.dense import FIRST_OUTPUT, OUTPUTS, backward, forward, new_units, plan_of
from upslope.policy.network import NetworkPolicy
from upslope.simulation.actors.seat import Actor, Scoring, Seat, kept_rows
from upslope.simulation.actors.softmax import chooser, to_residuals


class _Network(NamedTuple):
    plan: Ints2
    weights: Singles1
    units: Singles3
    centre: Doubles1
    inverse_scale: Doubles1


class _Backward(NamedTuple):
    network: _Network
    scoring: Scoring
    scratch: Singles2


@routine
def _forward(data: int, address: int, row: int) -> int:
    net, block = unpin(_Network, data), unpin(Block, address)
    slot = min(row, len(net.units) - 1)
    for number in range(len(net.centre)):
        centre, inverse_scale = net.centre[number], net.inverse_scale[number]
        for lane in range(block.lanes):
            net.units[slot, number, lane] = (block.observations[row, number, lane] - centre) * inverse_scale
    forward(net.plan, net.weights, net.units, slot)
    return OK


@routine
def _score(data: int, address: int, rows: int) -> int:
    (net, scoring, scratch), block = unpin(_Backward, data), unpin(Block, address)
    to_residuals(net.units, net.plan[-1, FIRST_OUTPUT], net.plan[-1, OUTPUTS], block.actions, rows)
    backward(net.plan, net.weights, net.units, rows, scoring.signals, scratch, scoring.sums)
    return OK


def network_actor(policy: NetworkPolicy) -> Actor:
    plan = plan_of(policy.widths)

    def seat(block: Block, learning: bool) -> Seat:
        rows = kept_rows(block, learning)
        units = new_units(plan, rows, len(block.counters))
        net = _Network(plan, policy.parameters.astype(np.float32), units, policy.centre, 1.0 / policy.scale)
        return Seat(
            [_forward(net), chooser(block, units, plan[-1, FIRST_OUTPUT], policy.deterministic)],
            net.weights,
            lambda scoring: _score(_Backward(net, scoring, aligned_zeros((rows, 2 * PACK), np.float32))),
        )

    return Actor(seat, footprint=sum(policy.widths))
