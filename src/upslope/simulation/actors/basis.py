"""Policies that are linear in a basis."""

from typing import NamedTuple

import numpy as np

from upslope.core.block import Block
from upslope.core.pinned import Indices2, Singles1, Singles2, Singles3, aligned_zeros, unpin
from upslope.core.routine import OK, routine
from upslope.functions.encoding import Encoding, encoder_for
from upslope.policy.basis import BasisPolicy
from upslope.problem.world import World
from upslope.simulation.actors.seat import Actor, Scoring, Seat, kept_rows
from upslope.simulation.actors.softmax import chooser, to_residuals


class _Linear(NamedTuple):
    encoding: Encoding
    weights: Singles1
    scores: Singles3
    columns: Indices2  # (row · lanes + lane, entry), kept for scoring
    values: Singles2


class _Backward(NamedTuple):
    linear: _Linear
    scoring: Scoring


@routine
def _weigh(data: int, address: int, row: int) -> int:
    work = unpin(_Linear, data)
    features, slot, count = work.encoding, min(row, len(work.scores) - 1), work.scores.shape[1]
    for lane in range(features.lanes):
        kept = slot * features.lanes + lane
        for entry in range(work.columns.shape[1]):
            work.columns[kept, entry], work.values[kept, entry] = (
                features.columns[lane, entry],
                features.values[lane, entry],
            )
        for action in range(count):
            score = np.float32(0.0)
            for entry in range(work.columns.shape[1]):
                score += work.values[kept, entry] * work.weights[np.uint64(work.columns[kept, entry] * count + action)]
            work.scores[slot, action, lane] = score
    return OK


@routine
def _score(data: int, address: int, rows: int) -> int:
    (work, scoring), block = unpin(_Backward, data), unpin(Block, address)
    count = work.scores.shape[1]
    to_residuals(work.scores, 0, count, block.actions, rows)
    for channel in range(2):
        for weight in range(len(work.weights)):
            for lane in range(block.lanes):
                scoring.sums[channel, weight, lane] = 0.0
        for row in range(rows):
            for lane in range(block.lanes):
                for entry in range(work.columns.shape[1]):
                    first = work.columns[row * block.lanes + lane, entry] * count
                    signal = scoring.signals[channel, row, lane] * work.values[row * block.lanes + lane, entry]
                    for action in range(count):
                        scoring.sums[channel, first + action, lane] += signal * work.scores[row, action, lane]
    return OK


def basis_actor(world: World, policy: BasisPolicy) -> Actor:
    encoder, actions, width = encoder_for(world, policy.basis), len(policy.spaces.actions), policy.basis.width
    shared = policy.parameters.astype(np.float32)

    def seat(block: Block, learning: bool) -> Seat:
        rows, encoding = (
            kept_rows(block, learning),
            encoder.new_encoding(block.observations, block.lanes, block.irregular),
        )
        scores = aligned_zeros((rows, actions, len(block.counters)), np.float32)
        kept = (aligned_zeros((rows * block.lanes, width), dtype) for dtype in (np.int32, np.float32))
        linear = _Linear(encoding, shared.copy() if learning else shared, scores, *kept)
        deciders = [encoder.routine(encoding), _weigh(linear), chooser(block, scores, 0, policy.deterministic)]
        return Seat(deciders, linear.weights, lambda scoring: _score(_Backward(linear, scoring)))

    return Actor(seat, encoder.compiled, actions + 2 * width)
