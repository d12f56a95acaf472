"""Network policies in vector code."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.core.block import Block
from upslope.core.index import EMPTY, build_slots, find_slot
from upslope.core.jit import inline
from upslope.core.pinned import Doubles1, Doubles2, Indices1, Ints2, Singles1, Singles2, Singles3, aligned_zeros, unpin
from upslope.core.routine import OK, routine
from upslope.core.simd import PACK
from upslope.functions.dense import FIRST_OUTPUT, OUTPUTS, backward, forward, new_units, plan_of
from upslope.policy.network import AMENDMENT, NetworkPolicy
from upslope.simulation.actors.gaussian import drawer, to_scores
from upslope.simulation.actors.seat import Actor, Scoring, Seat, kept_rows
from upslope.simulation.actors.softmax import chooser, to_residuals


class Evaluator(NamedTuple):
    """A network with its working memory."""

    plan: Ints2
    weights: Singles1
    units: Singles3
    centre: Doubles1
    inverse_scale: Doubles1
    picks: Doubles2  # as in Spaces


class _Backward(NamedTuple):
    network: Evaluator
    scoring: Scoring
    scratch: Singles2


class _Amendments(NamedTuple):
    slots: Indices1
    observations: Doubles2
    choices: Indices1
    scores: Singles3
    first: int  # the unit of action 0


@inline
def evaluate_row(net: Evaluator, source: Array, row: int, slot: int, lanes: int) -> None:
    """Run the network on `source[row]`, into row `slot` of its units."""
    for number in range(len(net.centre)):
        centre, inverse_scale = net.centre[number], net.inverse_scale[number]
        picked, flagged = int(net.picks[number, 0]), net.picks[number, 1]
        if math.isnan(flagged):
            for lane in range(lanes):
                net.units[slot, number, lane] = (source[row, picked, lane] - centre) * inverse_scale
        else:
            for lane in range(lanes):
                net.units[slot, number, lane] = ((source[row, picked, lane] == flagged) - centre) * inverse_scale
    forward(net.plan, net.weights, net.units, slot)


@routine
def _forward(data: int, address: int, row: int) -> int:
    net, block = unpin(Evaluator, data), unpin(Block, address)
    evaluate_row(net, block.observations, row, min(row, len(net.units) - 1), block.lanes)
    return OK


@routine
def _amend(data: int, address: int, row: int) -> int:
    work, block = unpin(_Amendments, data), unpin(Block, address)
    for lane in range(block.lanes):
        found = work.slots[find_slot(work.slots, work.observations, block.observations, row, lane)]
        if found != EMPTY:
            work.scores[min(row, len(work.scores) - 1), work.first + work.choices[found], lane] += AMENDMENT
    return OK


@routine
def _score(data: int, address: int, rows: int) -> int:
    (net, scoring, scratch), block = unpin(_Backward, data), unpin(Block, address)
    if block.controls.shape[1]:
        for row in range(rows):
            for lane in range(block.lanes):
                to_scores(net.units, net.plan[-1, FIRST_OUTPUT], block.controls, row, lane, 1.0, 0.0)
    else:
        to_residuals(net.units, net.plan[-1, FIRST_OUTPUT], net.plan[-1, OUTPUTS], block.actions, rows)
    backward(net.plan, net.weights, net.units, rows, scoring.signals, scratch, scoring.sums)
    return OK


def new_evaluator(
    widths: Sequence[int],
    parameters: Floats,
    centre: Floats,
    scale: Floats,
    rows: int,
    block: Block,
    picks: Sequence[tuple[int, float]] = (),
) -> Evaluator:
    plan, weights = plan_of(widths), aligned_zeros(parameters.shape, np.float32)
    weights[:], read = parameters, np.array(picks or [(number, math.nan) for number in range(len(centre))])
    return Evaluator(plan, weights, new_units(plan, rows, len(block.counters)), centre, 1.0 / scale, read)


def network_actor(policy: NetworkPolicy) -> Actor:
    listed = (build_slots(policy.observations), policy.observations, policy.choices) if len(policy.choices) else None

    def seat(block: Block, learning: bool) -> Seat:
        rows = kept_rows(block, learning)
        net = new_evaluator(
            policy.widths, policy.parameters, policy.centre, policy.scale, rows, block, policy.spaces.picks
        )
        first = net.plan[-1, FIRST_OUTPUT]
        amending = [_amend(_Amendments(*listed, net.units, first))] if listed else []
        choose = drawer if policy.spaces.actions.continuous else partial(chooser, block)
        return Seat(
            [_forward(net), *amending, choose(net.units, first, policy.deterministic)],
            net.weights,
            lambda scoring: _score(_Backward(net, scoring, aligned_zeros((rows, 2 * PACK), np.float32))),
        )

    return Actor(seat, footprint=sum(policy.widths))
