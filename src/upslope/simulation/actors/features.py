"""Policies on the user's features: a compiled loop over the user's functions, then vector code."""

from typing import Any, NamedTuple

import numpy as np

from upslope.compiler.build import Loop, Parts, Reads, Writes, compile_loop, read_data
from upslope.compiler.rewrite import call_naming
from upslope.core.arrays import Array
from upslope.core.block import Block
from upslope.core.layout import Layout
from upslope.core.pinned import Doubles3, Singles1, Singles3, aligned_zeros, unpin
from upslope.core.routine import FAILED, OK, Interpreted, routine
from upslope.core.simd import PACK, load, splat, store, where
from upslope.policy.features import FeatureCalls, FeaturePolicy
from upslope.problem.interpreted import lane_values
from upslope.problem.trusted import Trusted
from upslope.problem.world import World
from upslope.simulation.actors.seat import Actor, Scoring, Seat, kept_rows
from upslope.simulation.actors.softmax import chooser, to_residuals


class _Features(NamedTuple):
    menu: Doubles3
    values: Doubles3  # (action, feature, lane) for the current row
    offsets: Doubles3


class _Linear(NamedTuple):
    features: _Features
    weights: Singles1
    scores: Singles3
    kept: Singles3  # (row, action · features + feature, lane)


class _Backward(NamedTuple):
    linear: _Linear
    scoring: Scoring


def _features_loop(parts: Any) -> Loop:
    def features(data: int, address: int, row: int) -> int:
        extra, problem = read_data(data)
        block, work = unpin(Block, address), unpin(_Features, extra)
        if block.irregular[0]:
            return FAILED
        for index in range(block.masks.shape[1]):
            action = parts.read_action(work.menu, 0, index)
            for lane in range(block.lanes):
                if block.masks[row, index, lane]:
                    seen = parts.read_observation(block.observations, row, lane)
                    values = call_naming(parts.features, seen, action, problem=problem)
                    parts.write_features(work.values, index, lane, values)
                    if parts.has_offset:
                        offset = call_naming(parts.offset, seen, action, problem=problem)
                        parts.write_offset(work.offsets, index, lane, offset)
        return OK

    return features


@routine
def _weigh(data: int, address: int, row: int) -> int:
    work, block = unpin(_Linear, data), unpin(Block, address)
    slot, count = min(row, len(work.scores) - 1), len(work.weights)
    for action in range(work.scores.shape[1]):
        for lane in range(0, work.scores.shape[2], PACK):
            allowed = load(block.masks, (row, action, lane)) > 0.0
            score = load(work.features.offsets, (action, 0, lane))
            for feature in range(count):
                value = where(allowed, load(work.features.values, (action, feature, lane)), 0.0)
                store(work.kept, (slot, action * count + feature, lane), value)
                score += work.weights[feature] * value
            store(work.scores, (slot, action, lane), score)
    return OK


@routine
def _score(data: int, address: int, rows: int) -> int:
    (work, scoring), block = unpin(_Backward, data), unpin(Block, address)
    actions, count = work.scores.shape[1], len(work.weights)
    to_residuals(work.scores, 0, actions, block.actions, rows)
    for lane in range(0, work.scores.shape[2], PACK):
        for feature in range(count):
            first = second = splat(0.0)
            for row in range(rows):
                slope = splat(0.0)
                for action in range(actions):
                    value = load(work.kept, (row, action * count + feature, lane))
                    slope += load(work.scores, (row, action, lane)) * value
                first += slope * load(scoring.signals, (0, row, lane))
                second += slope * load(scoring.signals, (1, row, lane))
            store(scoring.sums, (0, feature, lane), first)
            store(scoring.sums, (1, feature, lane), second)
    return OK


def feature_layout(world: World, calls: FeatureCalls) -> Layout:
    block = world.looked_at_samples()
    seen = world.spaces.observation.build(block.observations[0, :, 0])
    return calls.layout(seen, world.spaces.actions.values[int(block.masks[0, :, 0].argmax())])


def features_actor(world: World, policy: FeaturePolicy) -> Actor:
    features, actions = policy.features, world.spaces.actions
    calls = FeatureCalls(features, world.problem, world.spaces)

    def workspace(block: Block) -> tuple[_Features, Interpreted]:
        def new(count: int) -> Array:
            return aligned_zeros((len(actions), count, len(block.counters)), np.float64)

        def interpreted(block: Block, row: int) -> None:
            for lane, seen in enumerate(lane_values(world.spaces.observation, block.observations, row, block.lanes)):
                for index in np.flatnonzero(block.masks[row, :, lane]).tolist():
                    *values, work.offsets[index, 0, lane] = calls(seen, actions.values[index], policy.count)
                    work.values[index, :, lane] = values

        work = _Features(world.menu.actions, new(policy.count), new(1))
        return work, interpreted

    parts = Parts(
        read_observation=Reads(world.spaces.observation),
        read_action=Reads(actions.layout if actions.fields else None),
        write_features=Writes(feature_layout(world, calls).all_floats()),
        write_offset=Writes(Layout(float)),
        features=features.function,
        offset=features.offset,
        has_offset=features.offset is not None,
    )
    trusted, sample = Trusted(features.name, features.function), world.looked_at_samples()
    work, interpreted = workspace(sample)
    trusted.compile(
        lambda: compile_loop(_features_loop, parts, world.problem), work, interpreted, sample, list(work[1:])
    )

    def seat(block: Block, learning: bool) -> Seat:
        rows, width, (work, interpreted) = kept_rows(block, learning), len(block.counters), workspace(block)
        scores = aligned_zeros((rows, len(actions), width), np.float32)
        kept = aligned_zeros((rows, len(actions) * policy.count, width), np.float32)
        linear = _Linear(work, policy.parameters.astype(np.float32), scores, kept)
        deciders = [trusted.bind(work, interpreted), _weigh(linear), chooser(block, scores, 0, policy.deterministic)]
        return Seat(deciders, linear.weights, lambda scoring: _score(_Backward(linear, scoring)))

    return Actor(seat, trusted.compiled is not None, len(actions) * (policy.count + 1))
