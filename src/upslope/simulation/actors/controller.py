"""Finite-state controllers, each lane with its own memory."""

import math
from typing import NamedTuple

import numpy as np

from upslope.core.arrays import Array
from upslope.core.block import Block
from upslope.core.index import EMPTY, build_slots, find_slot
from upslope.core.jit import inline
from upslope.core.pinned import Doubles1, Doubles2, Doubles3, Indices1, Indices3, Words1, aligned_zeros, unpin
from upslope.core.routine import OK, routine
from upslope.core.streams import ACT, GOLDEN, NEXT_STEP, unit_of
from upslope.policy.controller import START, ControllerPolicy
from upslope.simulation.actors.seat import Actor, Seat

BEFORE, COLUMN, EDGE, BEGUN = range(4)  # what is noted of each step: the last is 1 at an episode's first


class Remembering(NamedTuple):
    slots: Indices1
    observations: Doubles2
    inverse_scale: Doubles1
    successors: Indices3
    edge_chances: Doubles3
    action_weights: Doubles3  # scores if deterministic, else their exponentials
    deterministic: bool
    memory: Indices1
    expected: Words1  # a lane's counter jumps when a new episode begins
    notes: Indices3  # (lane, row, note)


@inline
def _nearest(observations: Array, inverse_scale: Array, seen: Array, row: int, lane: int) -> int:
    nearest, least = 0, math.inf
    for column in range(len(observations)):
        distance = 0.0
        for number in range(len(inverse_scale)):
            distance += ((observations[column, number] - seen[row, number, lane]) * inverse_scale[number]) ** 2
        if distance < least:
            nearest, least = column, distance
    return nearest


@inline
def _action(data: int, address: int, row: int, lane: int, column: int) -> int:
    work, block = unpin(Remembering, data), unpin(Block, address)
    weights, node, column = work.action_weights, work.memory[lane], min(column, work.action_weights.shape[1] - 1)
    chosen, best, mass = 0, -math.inf, 0.0
    if work.deterministic:
        for action in range(weights.shape[2]):
            if block.masks[row, action, lane] and weights[node, column, action] > best:
                chosen, best = action, weights[node, column, action]
        return chosen
    for action in range(weights.shape[2]):
        mass += weights[node, column, action] * block.masks[row, action, lane]
    left = unit_of(block.counters[lane] + ACT) * mass
    for action in range(weights.shape[2]):
        weight = weights[node, column, action] * block.masks[row, action, lane]
        chosen = action if (left >= 0.0) & (weight > 0.0) else chosen
        left -= weight
    return chosen


@routine
def _decide(data: int, address: int, row: int) -> int:
    work, block = unpin(Remembering, data), unpin(Block, address)
    for lane in range(block.lanes):
        begun = work.expected[lane] != block.counters[lane]
        work.expected[lane] = block.counters[lane] + NEXT_STEP
        node = START if begun else work.memory[lane]
        column = work.slots[find_slot(work.slots, work.observations, block.observations, row, lane)]
        if column == EMPTY:
            column = _nearest(work.observations, work.inverse_scale, block.observations, row, lane)
        edge, left = 0, unit_of(block.counters[lane] + ACT + GOLDEN)
        for other in range(work.successors.shape[2] - 1):
            left -= work.edge_chances[node, column, other]
            edge += left >= 0.0
        work.memory[lane] = work.successors[node, column, edge]
        block.actions[row, lane] = _action(data, address, row, lane, column)
        for note, value in enumerate((np.int64(node), np.int64(column), edge, np.int64(begun))):
            work.notes[lane, row, note] = value
    return OK


def load(work: Remembering, policy: ControllerPolicy) -> None:
    """Take up the parameters of a controller with the same edges."""
    scores = policy.action_scores
    work.edge_chances[:] = policy.edge_chances
    # The floor keeps some weight on whichever actions a mask leaves.
    relative = np.maximum(scores - scores.max(axis=2, keepdims=True), -700.0)
    work.action_weights[:] = scores if policy.deterministic else np.exp(relative)


def controller_actor(policy: ControllerPolicy) -> Actor:
    listing = build_slots(policy.observations), policy.observations, policy.inverse_scale, policy.successors

    def tables() -> tuple[Array, Array]:
        return np.empty(policy.successors.shape), np.empty(policy.action_scores.shape)

    shared = tables()

    def seat(block: Block, learning: bool) -> Seat:
        rows, width = block.actions.shape
        memory, expected = aligned_zeros((width,), np.int32), aligned_zeros((width,), np.uint64)
        notes = aligned_zeros((width, rows, 4), np.int32)
        work = Remembering(*listing, *(tables() if learning else shared), policy.deterministic, memory, expected, notes)
        load(work, policy)
        return Seat([_decide(work)])

    return Actor(seat)
