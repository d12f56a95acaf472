"""The kernel that lists a problem's states breadth first, replaying each step once for each path through its draws."""

from typing import NamedTuple

from upslope.core.block import Block
from upslope.core.index import Listing, place_in
from upslope.core.jit import inline
from upslope.core.pinned import Bytes1, Doubles1, Doubles2, Indices1, Ints1, unpin
from upslope.core.routine import DONE, OK, STOPPED, call, routine
from upslope.core.streams import NEXT_STEP
from upslope.core.tape import first_path, next_path, path_probability

# Counters. The last three count within the current batch.
EXPANDED, PATHS, STATES, OBSERVATIONS, PAIRS, OUTCOMES, SIGHTS = range(7)
FULL = DONE  # an array is full; the state in hand is done again once there is room


class Batch(NamedTuple):
    pair_states: Indices1
    pair_actions: Indices1
    pair_sizes: Indices1
    figures: Doubles2  # (pair, reward and measures)
    successors: Indices1
    probabilities: Doubles1
    durations: Doubles1
    sight_states: Indices1
    shown: Indices1
    chances: Doubles1


class Walk(NamedTuple):
    start: int
    step: int
    look: int
    observed: bool
    tape: int
    counters: Ints1
    states: Listing
    terminal: Bytes1
    observations: Listing
    batch: Batch


@inline
def _list_outcomes(data: int, address: int, starting: bool, most_paths: int) -> int:
    """Add a pair for the state and action in the block, or for the start."""
    walk, block = unpin(Walk, data), unpin(Block, address)
    batch, counters, latest = walk.batch, walk.counters, walk.states.latest
    pair, first = counters[PAIRS], counters[OUTCOMES]
    if pair == len(batch.pair_sizes):
        return FULL
    for figure in range(batch.figures.shape[1]):
        batch.figures[pair, figure] = 0.0
    end, mass, more = first, 0.0, True
    first_path(walk.tape)
    while more:
        block.restarts[0] = 1
        block.counters[0] += NEXT_STEP  # matters only to a scout, whose draws are sampled
        status = call(walk.start, address, 1) if starting else call(walk.step, address, 0)
        counters[PATHS] += 1
        if status != OK or counters[PATHS] > most_paths:
            return STOPPED if status == OK else status
        chance, duration, more = path_probability(walk.tape), block.durations[0, 0], next_path(walk.tape)
        if chance < 1e-300:
            continue
        target = place_in(walk.states.rows, walk.states.slots, counters, STATES, block.states, 1, 0)
        if target < 0 or end == len(batch.successors):
            return FULL
        walk.terminal[target] = block.restarts[0] if starting else block.continues[0, 0] == 0.0
        at = latest[target]
        if not (first <= at < end and batch.successors[at] == target and batch.durations[at] == duration):
            latest[target] = at = end
            batch.successors[at], batch.probabilities[at], batch.durations[at] = target, 0.0, duration
            end += 1
        mass += chance
        batch.probabilities[at] += chance
        batch.figures[pair, 0] += chance * block.rewards[0, 0]
        for measure in range(block.measures.shape[1]):
            batch.figures[pair, 1 + measure] += chance * block.measures[0, measure, 0]
    for at in range(first, end):  # gives back what was cut from the tails
        batch.probabilities[at] /= mass
    for figure in range(batch.figures.shape[1]):
        batch.figures[pair, figure] /= mass
    batch.pair_states[pair], batch.pair_actions[pair], batch.pair_sizes[pair] = (
        counters[EXPANDED],
        block.actions[0, 0],
        end - first,
    )
    counters[PAIRS], counters[OUTCOMES] = pair + 1, end
    return OK


@inline
def _list_sights(data: int, address: int, most_paths: int) -> int:
    """Look at the state in the block, which also fills in its mask."""
    walk, block = unpin(Walk, data), unpin(Block, address)
    batch, counters, listing = walk.batch, walk.counters, walk.observations
    first = end = counters[SIGHTS]
    mass, more = 0.0, True
    first_path(walk.tape)
    while more:
        status = call(walk.look, address, 0)
        if status != OK or not walk.observed:
            return status
        counters[PATHS] += 1
        if counters[PATHS] > most_paths:
            return STOPPED
        chance, more = path_probability(walk.tape), next_path(walk.tape)
        shown = place_in(listing.rows, listing.slots, counters, OBSERVATIONS, block.observations, 0, 0)
        if shown < 0 or end == len(batch.shown):
            return FULL
        at = listing.latest[shown]
        if not (first <= at < end and batch.shown[at] == shown):
            listing.latest[shown] = at = end
            batch.sight_states[at], batch.shown[at], batch.chances[at] = counters[EXPANDED], shown, 0.0
            end += 1
        mass += chance
        batch.chances[at] += chance
    for at in range(first, end):
        batch.chances[at] /= mass
    counters[SIGHTS] = end
    return OK


@routine
def expand(data: int, address: int, most_paths: int) -> int:
    """Expand listed states in turn until none is left. State -1 stands for the start."""
    walk, block = unpin(Walk, data), unpin(Block, address)
    counters = walk.counters
    while counters[EXPANDED] < counters[STATES]:
        state, status = counters[EXPANDED], OK
        before = counters[PAIRS], counters[OUTCOMES], counters[SIGHTS]
        live = state >= 0 and not walk.terminal[state]
        if live:
            for number in range(block.states.shape[1]):
                block.states[0, number, 0] = walk.states.rows[state, number]
            status = _list_sights(data, address, most_paths)
        for action in range(block.masks.shape[1] if live else state < 0):
            if status == OK and block.masks[0, action, 0]:
                block.actions[0, 0] = action
                status = _list_outcomes(data, address, state < 0, most_paths)
        if status != OK:
            counters[PAIRS], counters[OUTCOMES], counters[SIGHTS] = before
            return status
        counters[EXPANDED] += 1
    return OK
