"""Averaged action values in compiled code: find the points around each observation, then take the best action."""

import math
from typing import NamedTuple

import numpy as np

from upslope.core.arrays import Array
from upslope.core.block import Block
from upslope.core.jit import inline
from upslope.core.pinned import Doubles1, Doubles2, Ints1, Ints2, aligned_zeros, unpin
from upslope.core.routine import OK, Routine, routine
from upslope.core.runs import offsets
from upslope.functions.averagers import GRID_RULES, NEAR, Grid, Neighbours
from upslope.policy.averaged import AveragedPolicy
from upslope.simulation.actors.seat import Actor, Seat

_MULTILINEAR, _SIMPLEX, _AGGREGATION = range(3)
_AXIS, _FIRST, _LAST = range(3)  # A leaf has axis -1 and a range of points; any other node has its two children.


class _Mix(NamedTuple):
    action_values: Doubles2
    points: Ints2  # (lane, term)
    weights: Doubles2


class _Grid(NamedTuple):
    mix: _Mix
    rule: int
    knots: Doubles1
    first_knot: Ints1
    strides: Ints1
    shares: Doubles1


class _Tree(NamedTuple):
    mix: _Mix
    nodes: Ints2
    splits: Doubles1
    scaled: Doubles2  # the points, leaf by leaf
    numbers: Ints1  # what the averager calls each of them
    scale: Doubles1
    place: Doubles1
    waiting: Ints1  # a stack of nodes
    floors: Doubles1  # the least squared distance to each of those


@inline
def _cell(knots: Array, lower: int, upper: int, number: float) -> int:
    while upper - lower > 1:
        middle = (lower + upper) >> 1
        lower, upper = (middle, upper) if knots[middle] <= number else (lower, middle)
    return lower


@routine
def _weigh_corners(data: int, address: int, row: int) -> int:
    grid, block = unpin(_Grid, data), unpin(Block, address)
    points, weights, knots, shares = grid.mix.points, grid.mix.weights, grid.knots, grid.shares
    for lane in range(block.lanes):
        points[lane, 0], weights[lane, 0] = 0, 1.0
        for axis in range(len(shares)):
            shares[axis], number, first = 0.0, block.observations[row, axis, lane], grid.first_knot[axis]
            if grid.strides[axis]:
                lower = _cell(knots, first, grid.first_knot[axis + 1] - 1, number)
                shares[axis] = min(max((number - knots[lower]) / (knots[lower + 1] - knots[lower]), 0.0), 1.0)
                points[lane, 0] += (lower - first) * grid.strides[axis]
        for axis in range(len(shares)):
            if grid.rule == _AGGREGATION:
                points[lane, 0] += grid.strides[axis] * (shares[axis] > 0.5)
            elif grid.rule == _SIMPLEX:
                widest = 0
                for other in range(len(shares)):
                    widest = other if shares[other] > shares[widest] else widest
                points[lane, axis + 1] = points[lane, axis] + grid.strides[widest]
                weights[lane, axis + 1] = shares[widest]
                weights[lane, axis] -= shares[widest]
                shares[widest] = -1.0
            else:
                for term in range(1 << axis):
                    points[lane, term + (1 << axis)] = points[lane, term] + grid.strides[axis]
                    weights[lane, term + (1 << axis)] = weights[lane, term] * shares[axis]
                    weights[lane, term] *= 1.0 - shares[axis]
    return OK


@inline
def _offer(points: Array, squares: Array, lane: int, point: int, square: float) -> None:
    """Insert a point among the lane's nearest, which are sorted by distance and then by number."""
    rank = points.shape[1]
    while rank and (
        square < squares[lane, rank - 1] or (square == squares[lane, rank - 1] and point < points[lane, rank - 1])
    ):
        if rank < points.shape[1]:
            points[lane, rank], squares[lane, rank] = points[lane, rank - 1], squares[lane, rank - 1]
        rank -= 1
    if rank < points.shape[1]:
        points[lane, rank], squares[lane, rank] = point, square


@routine
def _weigh_neighbours(data: int, address: int, row: int) -> int:
    tree, block = unpin(_Tree, data), unpin(Block, address)
    points, weights, nodes, width = tree.mix.points, tree.mix.weights, tree.nodes, tree.mix.points.shape[1]
    for lane in range(block.lanes):
        for axis in range(len(tree.place)):
            tree.place[axis] = block.observations[row, axis, lane] / tree.scale[axis]
        for rank in range(width):
            points[lane, rank], weights[lane, rank] = 0, math.inf  # squared distances, until the search ends
        tree.waiting[0], tree.floors[0], depth = 0, 0.0, 1
        while depth:
            depth -= 1
            node, floor = tree.waiting[depth], tree.floors[depth]
            if floor > weights[lane, width - 1]:
                continue
            while nodes[node, _AXIS] >= 0:
                gap = tree.place[nodes[node, _AXIS]] - tree.splits[node]
                tree.waiting[depth], tree.floors[depth] = nodes[node, _FIRST + (gap < 0.0)], max(floor, gap * gap)
                node, depth = nodes[node, _LAST - (gap < 0.0)], depth + 1
            for point in range(nodes[node, _FIRST], nodes[node, _LAST]):
                square = 0.0
                for axis in range(len(tree.place)):
                    square += (tree.place[axis] - tree.scaled[point, axis]) ** 2
                _offer(points, weights, lane, tree.numbers[point], square)
        total = 0.0
        for rank in range(width):
            weights[lane, rank] = 1.0 / (math.sqrt(weights[lane, rank]) + NEAR)
            total += weights[lane, rank]
        for rank in range(width):
            weights[lane, rank] /= total
    return OK


@routine
def _choose_best(data: int, address: int, row: int) -> int:
    """In double precision, since actions differ by little beside the size of their values."""
    mix, block = unpin(_Mix, data), unpin(Block, address)
    for lane in range(block.lanes):
        best, chosen = -math.inf, -1
        for action in range(mix.action_values.shape[1]):
            if block.masks[row, action, lane]:
                score = 0.0
                for term in range(mix.points.shape[1]):
                    score += mix.weights[lane, term] * mix.action_values[mix.points[lane, term], action]
                if chosen < 0 or score > best:
                    best, chosen = score, action
        block.actions[row, lane] = chosen
    return OK


def _flattened(averager: Neighbours) -> tuple[tuple[Array, ...], int]:
    """SciPy's tree as the first arrays of a `_Tree`, and its depth."""
    listed, rows = [averager.tree.tree], []
    for node in listed:
        leaf = node.split_dim < 0
        rows.append((-1, node.start_idx, node.end_idx) if leaf else (node.split_dim, len(listed), len(listed) + 1))
        listed += [] if leaf else [node.lesser, node.greater]
    numbers, splits = averager.tree.indices.astype(np.int64), np.array([node.split for node in listed])
    return (np.array(rows, np.int64), splits, averager.scaled[numbers], numbers, averager.scale), listed[-1].level + 1


def averaged_actor(policy: AveragedPolicy) -> Actor:
    averager = policy.averager
    tree, depth = ((), 0) if isinstance(averager, Grid) else _flattened(averager)

    def weigher(mix: _Mix) -> Routine:
        numbers = aligned_zeros((averager.dimensions,), np.float64)
        if isinstance(averager, Grid):
            rule, stored = GRID_RULES.index(averager.name), averager.stored()
            return _weigh_corners(
                _Grid(mix, rule, stored["knots"], offsets(stored["sizes"]), averager.strides, numbers)
            )
        stack = (aligned_zeros((depth,), kind) for kind in (np.int64, np.float64))
        return _weigh_neighbours(_Tree._make((mix, *tree, numbers, *stack)))

    def seat(block: Block, learning: bool) -> Seat:
        shape = (block.lanes, averager.width)
        mix = _Mix(policy.action_values, aligned_zeros(shape, np.int64), aligned_zeros(shape, np.float64))
        return Seat([weigher(mix), _choose_best(mix)])

    return Actor(seat, footprint=averager.width)
