"""A controller's gradient, summed over a long block of steps (Aberdeen and Baxter, 2002).

With Gₜ the β-discounted sum of the rewards from step t, less a baseline, IState-GPOMDP is
Σ Gₜ ∇ log ω(g′ | g, y) μ(a | g′, y) along the nodes that were drawn. Its Rao-Blackwellised form sums over all the nodes
that could have been drawn: it is Σ Gₜ ∇ log P(aₜ | observations and earlier actions), found by filtering forwards and
differentiating backwards. A block's last steps only complete the sums G of the earlier ones.
"""

from typing import NamedTuple

import numpy as np

from upslope.core.arrays import Floats
from upslope.core.block import Block
from upslope.core.jit import inline
from upslope.core.pinned import Doubles1, Doubles2, Doubles3, aligned_zeros, unpin
from upslope.core.routine import OK, Routine, routine
from upslope.core.simd import PACK
from upslope.policy.controller import START, ControllerPolicy
from upslope.simulation.actors.controller import BEFORE, BEGUN, COLUMN, EDGE, Remembering, load
from upslope.simulation.group import Group

BETA, LEVEL, TAIL, FILTERED = range(4)
REWARD, EXPOSURE, CHARGE = range(3)


class _Tracing(NamedTuple):
    seat: Remembering
    averaged: bool
    settings: Doubles1
    baselines: Doubles2  # (node, observation)
    returns: Doubles1  # this and the next three are one lane's working memory
    filters: Doubles3  # (row, before and after the edge, node)
    adjoints: Doubles2
    carried: Doubles2  # (lane, node)
    sums: Doubles2  # (pack, parameter)
    moments: Doubles3  # (pack, ΣG and count, node × observation)
    totals: Doubles2


@inline
def _find_returns(data: int, address: int, rows: int, lane: int) -> None:
    work, block = unpin(_Tracing, data), unpin(Block, address)
    beta, later, rewards, charges = work.settings[BETA], 0.0, 0.0, 0.0
    for row in range(rows - 1, -1, -1):
        charge = block.durations[row, lane] if work.averaged else 1.0 - beta * block.continues[row, lane]
        going = work.averaged or block.episodes[row + 1, lane] == block.episodes[row, lane]
        work.returns[row] = later = block.rewards[row, lane] - work.settings[LEVEL] * charge + beta * going * later
        rewards, charges = rewards + block.rewards[row, lane], charges + charge
    exposure = charges if work.averaged else float(block.episodes[rows, lane] - block.episodes[0, lane])
    for figure, amount in enumerate((rewards, exposure, charges)):
        work.totals[lane // PACK, figure] += amount


@inline
def _mass(data: int, address: int, row: int, lane: int, node: int, column: int) -> float:
    weights, block, mass = unpin(_Tracing, data).seat.action_weights, unpin(Block, address), 0.0
    for action in range(weights.shape[2]):
        mass += weights[node, column, action] * block.masks[row, action, lane]
    return mass


@inline
def _push_action(data: int, address: int, row: int, lane: int, node: int, column: int, push: float) -> None:
    """Add push · ∇ log μ(the action taken)."""
    work, block = unpin(_Tracing, data), unpin(Block, address)
    weights, share = work.seat.action_weights, push / _mass(data, address, row, lane, node, column)
    first = work.seat.successors.size + (node * weights.shape[1] + column) * weights.shape[2]
    for action in range(weights.shape[2]):
        work.sums[lane // PACK, first + action] -= (
            share * weights[node, column, action] * block.masks[row, action, lane]
        )
    work.sums[lane // PACK, first + block.actions[row, lane]] += push


@inline
def _advantage(data: int, row: int, lane: int, node: int, column: int) -> float:
    work = unpin(_Tracing, data)
    work.moments[lane // PACK, 0, node * work.baselines.shape[1] + column] += work.returns[row]
    work.moments[lane // PACK, 1, node * work.baselines.shape[1] + column] += 1.0
    return work.returns[row] - work.baselines[node, column]


@inline
def _sampled(data: int, address: int, rows: int, lane: int) -> None:
    work = unpin(_Tracing, data)
    seat, (_, columns, degree) = work.seat, work.seat.successors.shape
    for row in range(rows):
        node, column, edge = seat.notes[lane, row, BEFORE], seat.notes[lane, row, COLUMN], seat.notes[lane, row, EDGE]
        advantage, first = _advantage(data, row, lane, node, column), (node * columns + column) * degree
        for other in range(degree):
            work.sums[lane // PACK, first + other] += advantage * (
                (other == edge) - seat.edge_chances[node, column, other]
            )
        view = min(column, seat.action_weights.shape[1] - 1)
        _push_action(data, address, row, lane, seat.successors[node, column, edge], view, advantage)


@inline
def _filter(data: int, address: int, rows: int, lane: int) -> None:
    """Each row gets the chances of the nodes before its edge; and after it, given also the action taken."""
    work, block = unpin(_Tracing, data), unpin(Block, address)
    seat, filters, carried = work.seat, work.filters, work.carried
    for row in range(rows):
        column, total = seat.notes[lane, row, COLUMN], 1e-300
        view = min(column, seat.action_weights.shape[1] - 1)
        for node in range(filters.shape[2]):
            filters[row, 0, node] = (node == START) * 1.0 if seat.notes[lane, row, BEGUN] else carried[lane, node]
            filters[row, 1, node] = 0.0
        for node in range(filters.shape[2]):
            for edge in range(seat.successors.shape[2]):
                filters[row, 1, seat.successors[node, column, edge]] += (
                    filters[row, 0, node] * seat.edge_chances[node, column, edge]
                )
        for node in range(filters.shape[2]):
            likelihood = seat.action_weights[node, view, block.actions[row, lane]] / _mass(
                data, address, row, lane, node, view
            )
            filters[row, 2, node], total = likelihood, total + likelihood * filters[row, 1, node]
        for node in range(filters.shape[2]):
            filters[row, 2, node] /= total
            chance = filters[row, 1, node] * filters[row, 2, node]
            carried[lane, node] = filters[row, 1, node] = chance if chance > 1e-100 else 0.0


@inline
def _filtered(data: int, address: int, rows: int, lane: int) -> None:
    work = unpin(_Tracing, data)
    seat, filters, adjoints, (nodes, columns, degree) = (
        work.seat,
        work.filters,
        work.adjoints,
        work.seat.successors.shape,
    )
    for node in range(nodes):
        adjoints[0, node] = 0.0
    for row in range(rows - 1, -1, -1):
        column = seat.notes[lane, row, COLUMN]
        shared, view = _advantage(data, row, lane, START, column), min(column, seat.action_weights.shape[1] - 1)
        for node in range(nodes):
            shared -= adjoints[0, node] * filters[row, 1, node]
        for node in range(nodes):
            adjoints[1, node] = (adjoints[0, node] + shared) * filters[row, 2, node]
            if filters[row, 1, node] > 0.0:
                _push_action(data, address, row, lane, node, view, (adjoints[0, node] + shared) * filters[row, 1, node])
        for node in range(nodes):
            mean, first = 0.0, (node * columns + column) * degree
            for edge in range(degree):
                mean += seat.edge_chances[node, column, edge] * adjoints[1, seat.successors[node, column, edge]]
            for edge in range(degree):
                rise = adjoints[1, seat.successors[node, column, edge]] - mean
                work.sums[lane // PACK, first + edge] += (
                    filters[row, 0, node] * seat.edge_chances[node, column, edge] * rise
                )
            adjoints[0, node] = 0.0 if seat.notes[lane, row, BEGUN] or filters[row, 0, node] == 0.0 else mean


@routine
def _accumulate(data: int, address: int, rows: int) -> int:
    work, block = unpin(_Tracing, data), unpin(Block, address)
    scored = rows - int(work.settings[TAIL] * rows)
    for lane in range(block.lanes):
        _find_returns(data, address, rows, lane)
        if work.settings[FILTERED]:
            _filter(data, address, rows, lane)
            _filtered(data, address, scored, lane)
        else:
            _sampled(data, address, scored, lane)
    return OK


def _new_accumulator(group: Group) -> Routine:
    seat, (rows, width) = group.seat.deciders[0].record, group.block.actions.shape
    (nodes, columns, _), packs = seat.successors.shape, width // PACK
    count = seat.successors.size + seat.action_weights.size
    shapes = [(4,), (nodes, columns), (rows,), (rows, 3, nodes), (2, nodes), (width, nodes)]
    shapes += [(packs, count), (packs, 2, nodes * columns), (packs, 3)]
    arrays = (aligned_zeros(shape, np.float64) for shape in shapes)
    return _accumulate(_Tracing(seat, group.world.objective == "average", *arrays))


def controller_sums(
    group: Group, rows: int, controller: ControllerPolicy, baselines: Floats, settings: tuple[float, ...]
) -> tuple[Floats, Floats, Floats]:
    """Each pack's gradient, moments of G and totals. The setting TAIL is the share of a block that is not scored."""
    accumulator = group.consumer(_new_accumulator)
    work = accumulator.record
    load(work.seat, controller)
    work.baselines[:], work.settings[:] = baselines, settings
    for sums in work[-3:]:
        sums.fill(0.0)
    group.roll(rows, accumulator)
    return work[-3:]
