"""A model as a world, so that every learner accepts one. Its state is the model's state number."""

from typing import Any, NamedTuple

import numpy as np

from upslope.core.arrays import Array
from upslope.core.block import Block
from upslope.core.jit import inline, kernel
from upslope.core.layout import Layout
from upslope.core.pinned import Doubles1, Doubles2, Indices1, Ints1, unpin
from upslope.core.routine import OK, routine
from upslope.core.streams import OBSERVE, START, STEP, unit_of
from upslope.model.table import Model
from upslope.problem.prepare import prepare
from upslope.problem.world import Foreign, World


class _Tables(NamedTuple):
    first_pair: Ints1
    pair_actions: Indices1
    rewards: Doubles1
    measures: Doubles2
    first_outcome: Ints1
    successors: Indices1
    reached: Doubles1  # probabilities summed along each run, as are the next two
    seen_reached: Doubles1
    start_reached: Doubles1
    durations: Doubles1
    first_sight: Ints1
    shown: Indices1
    observations: Doubles2


@inline
def _first_above(rising: Array, first: int, last: int, level: float) -> int:
    """The first place in a range that exceeds the level, or the last place."""
    count = last - first
    while count > 1:
        half = count >> 1
        first += half * (rising[first + half - 1] <= level)
        count -= half
    return first


@routine
def _step(data: int, address: int, row: int) -> int:
    model, block = unpin(_Tables, data), unpin(Block, address)
    for lane in range(block.lanes):
        state, unit = int(block.states[row, 0, lane]), unit_of(block.counters[lane] + STEP)
        pair = _first_above(
            model.pair_actions, model.first_pair[state], model.first_pair[state + 1], block.actions[row, lane] - 0.5
        )
        outcome = _first_above(model.reached, model.first_outcome[pair], model.first_outcome[pair + 1], unit)
        block.states[row + 1, 0, lane] = following = model.successors[outcome]
        block.rewards[row, lane] = model.rewards[pair]
        block.continues[row, lane] = model.first_pair[following + 1] > model.first_pair[following]
        if len(model.durations):
            block.durations[row, lane] = model.durations[outcome]
        for measure in range(len(model.measures)):
            block.measures[row, measure, lane] = model.measures[measure, pair]
    return OK


@routine
def _look(data: int, address: int, row: int) -> int:
    model, block = unpin(_Tables, data), unpin(Block, address)
    for lane in range(block.lanes):
        state, unit = int(block.states[row, 0, lane]), unit_of(block.counters[lane] + OBSERVE)
        sight = _first_above(model.seen_reached, model.first_sight[state], model.first_sight[state + 1], unit)
        for number in range(model.observations.shape[1]):
            block.observations[row, number, lane] = model.observations[model.shown[sight], number]
        for action in range(block.masks.shape[1]):
            block.masks[row, action, lane] = 0
        for pair in range(model.first_pair[state], model.first_pair[state + 1]):
            block.masks[row, model.pair_actions[pair], lane] = 1
    return OK


@routine
def _start(data: int, address: int, row: int) -> int:
    model, block = unpin(_Tables, data), unpin(Block, address)
    for lane in range(block.lanes):
        if block.restarts[lane]:
            level = unit_of(block.counters[lane] + START) * model.start_reached[-1]
            block.states[row, 0, lane] = state = _first_above(model.start_reached, 0, len(model.start_reached), level)
            block.restarts[lane] = model.first_pair[state + 1] == model.first_pair[state]
    return OK


@kernel
def _sum_along_runs(first: Array, values: Array) -> None:
    for run in range(len(first) - 1):
        for item in range(first[run] + 1, first[run + 1]):
            values[item] += values[item - 1]


def world_for(problem: Any, compiled: bool = True, discount: float | None = None, average: bool = False) -> World:
    """The world of a problem, a model or a world, under another objective if one is given."""
    if isinstance(problem, World) and not problem.placeable and (discount is not None or average):
        problem = problem.problem  # Its steps depend on the objective.
    if isinstance(problem, Foreign):
        return problem.world(discount, average)
    if isinstance(problem, World):
        return problem.with_objective(discount, average)
    if isinstance(problem, Model):
        return world_of(problem.with_objective(discount, average))
    return prepare(problem, compiled, discount, average)


def world_of(model: Model) -> World:
    seen, reached = model.seen, model.probabilities.copy()
    seen_reached = seen.chances.copy()
    _sum_along_runs(model.first_outcome, reached)
    _sum_along_runs(seen.first, seen_reached)
    tables = _Tables(
        model.first_pair,
        model.pair_actions,
        model.rewards,
        np.array(list(model.measures.values())).reshape(len(model.measures), len(model.rewards)),
        model.first_outcome,
        model.successors,
        reached,
        seen_reached,
        model.start.cumsum(),
        np.zeros(0) if model.durations is None else model.durations,
        seen.first,
        seen.shown,
        seen.observations,
    )
    live = np.flatnonzero(~model.terminal)
    return World(
        problem=model,
        name=model.name,
        spaces=model.spaces,
        state=Layout(int),
        measures=tuple(model.measures),
        observed=model.sights is not None or not np.array_equal(model.states, np.arange(model.state_count)[:, None]),
        timed=model.durations is not None,
        step=_step(tables),
        look=_look(tables),
        start=_start(tables),
        first_state=None,
        sample_states=live[:: len(live) // 32 + 1, None].astype(np.float64),
        compiled=True,
        episodic=model.episodic,
        discount=model.discount,
        averaged=model.averaged,
    )
