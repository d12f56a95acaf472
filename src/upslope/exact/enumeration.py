"""Builds the model of a problem whose draws are finite."""

import traceback
from collections.abc import Callable
from typing import Any

import numpy as np

from upslope.core.arrays import Array
from upslope.core.blame import describe
from upslope.core.draws import ContinuousDraw
from upslope.core.errors import ProblemError, TooLargeError, require
from upslope.core.index import new_listing
from upslope.core.pinned import Pinned
from upslope.core.rng import CONTINUOUS
from upslope.core.routine import OK, STOPPED, Routine, address_of
from upslope.core.runs import offsets
from upslope.core.streams import TAPE
from upslope.core.tape import attach_tapes
from upslope.exact import walking
from upslope.exact.walking import EXPANDED, OBSERVATIONS, OUTCOMES, PAIRS, PATHS, SIGHTS, STATES, Batch, Walk
from upslope.model.table import Model, Sights
from upslope.problem.world import Foreign, World

MAX_STATES, MAX_INTERPRETED_STATES = 2_000_000, 20_000
TRANSITIONS_A_STATE, NUMBERS_A_STATE = 50, 50  # of the limit on states, not of the states found
INSTEAD = "`solve --method fitted` plans on a sample of continuous states, and `train` needs no model"

# Told the states expanded and found so far. It may raise to end the work.
Watcher = Callable[[int, int], None]


def model_of(world: World, max_states: int | None = None, watcher: Watcher | None = None) -> Model:
    """The model that the user gave, or else the enumerated one."""
    if isinstance(world.problem, Model):
        return world.problem.with_objective(world.discount, world.averaged)
    if not isinstance(world.problem, Foreign):
        return enumerate_world(world, max_states, watcher)
    if (model := world.problem.model()) is None:
        raise TooLargeError(f"{world.name} has no table P that its steps follow, so it has no exact model: use `train`")
    return model.with_objective(world.discount, world.averaged)


def enumerate_world(world: World, max_states: int | None = None, watcher: Watcher | None = None) -> Model:
    if not world.repeatable:
        raise TooLargeError(
            f"{world.name} draws random numbers that are not rng's, so it has no exact model. {INSTEAD}."
        )
    limit = max_states or (MAX_STATES if world.compiled else MAX_INTERPRETED_STATES)
    require(0 < limit < 2**30, "max_states must be from 1 to a billion")
    try:
        return _Enumeration(world, int(limit)).run(watcher)
    except ProblemError as error:
        if not isinstance(cause := error.__cause__, ContinuousDraw):
            raise
        raise continuous_refusal(world.name, cause) from None


def continuous_refusal(name: str, cause: ContinuousDraw) -> TooLargeError:
    draw = next(frame.name for frame in reversed(traceback.extract_tb(cause.__traceback__)) if frame.name in CONTINUOUS)
    line = describe(cause).partition("\n")[2]
    return TooLargeError(
        f"{name} draws rng.{draw}, which is continuous, so it has no exact model\n{line}\n"
        "  Draw from bernoulli, categorical, integers, binomial, poisson or geometric, and give a random reward or "
        f"duration by its mean. {INSTEAD}."
    )


def _batch(size: int, figures: int) -> Batch:
    def whole() -> Array:
        return np.empty(size, np.int32)

    pairs = (whole(), whole(), whole(), np.empty((size, figures)))
    return Batch(*pairs, whole(), np.empty(size), np.empty(size), whole(), whole(), np.empty(size))


class _Enumeration:
    def __init__(self, world: World, limit: int) -> None:
        self.world, self.limit = world, limit
        self.most_transitions = TRANSITIONS_A_STATE * limit
        self.block = Pinned(block := world.new_block(1, 1))
        self.tapes = attach_tapes(block.streams)
        self.start = world.start or Routine(interpreted=self._fixed_start)
        self.walk = Walk(
            start=self.start.address,
            step=world.step.address,
            look=address_of(world.look),
            observed=world.observed,
            tape=self.tapes.ctypes.data,
            counters=np.array([-1, 0, 0, 0, 0, 0, 0]),
            states=new_listing(len(world.state.kinds), min(limit, 1024)),
            terminal=np.zeros(min(limit, 1024), np.uint8),
            observations=new_listing(len(world.spaces.observation.kinds), min(limit, 1024)),
            batch=_batch(1 << 16, 1 + len(world.measures)),
        )
        self.pieces: dict[str, list[Array]] = {name: [] for name in Batch._fields}

    def _fixed_start(self, block: Any, row: int) -> None:
        block.states[row, :, 0], block.restarts[0] = self.world.first_state, 0

    def run(self, watcher: Watcher | None) -> Model:
        counters, transitions, status = self.walk.counters, 0, walking.FULL
        pairs, scouted = 0, False
        stride = 1 << (19 if self.world.compiled else 11)  # paths between chances to report and to be interrupted
        while status != OK:
            expanded = counters[EXPANDED]
            status = walking.expand(self.walk)(self.block, int(counters[PATHS]) + stride)
            transitions += counters[OUTCOMES] + counters[SIGHTS]
            pairs += counters[PAIRS]
            self._keep_batch()
            if counters[EXPANDED] == expanded and status == STOPPED:
                stride *= 2
            if transitions > self.most_transitions or counters[PATHS] > 2 * self.most_transitions + (1 << 20):
                raise self._refusal(f"{self.most_transitions:,} transitions")
            if status == walking.FULL:
                self._make_room(stuck=counters[EXPANDED] == expanded)
            if watcher:
                watcher(int(counters[EXPANDED]), int(counters[STATES]))
            if not scouted and status != OK and counters[PATHS] > 16 * stride and counters[PATHS] > 4 * pairs:
                scouted = True
                self._scout(stride, watcher)
        return self._model()

    def _scout(self, stride: int, watcher: Watcher | None) -> None:
        """Run ahead with one sampled outcome a pair, which meets the limit on states far sooner if it is to be met."""
        counters, streams = self.walk.counters, self.block.record.streams
        resume_at, tapes, status = counters[[EXPANDED, PATHS]], streams[:, TAPE].copy(), STOPPED
        streams[:, TAPE] = 0
        while status != OK and counters[PATHS] < resume_at[1] + self.most_transitions // 2:
            expanded = counters[EXPANDED]
            status = walking.expand(self.walk)(self.block, int(counters[PATHS]) + stride)
            counters[PAIRS:] = 0
            if status == walking.FULL:
                self._make_room(stuck=counters[EXPANDED] == expanded)
            if watcher:
                watcher(int(resume_at[0]), int(counters[STATES]))
        counters[[EXPANDED, PATHS]], streams[:, TAPE] = resume_at, tapes

    def _keep_batch(self) -> None:
        counters = self.walk.counters
        sizes = [counters[PAIRS]] * 4 + [counters[OUTCOMES]] * 3 + [counters[SIGHTS]] * 3
        for name, array, size in zip(Batch._fields, self.walk.batch, sizes, strict=True):
            self.pieces[name].append(array[: size if name != "durations" or self.world.timed else 0].copy())
        counters[PAIRS:] = 0

    def _make_room(self, stuck: bool) -> None:
        walk = self.walk
        for name, counter in (("states", STATES), ("observations", OBSERVATIONS)):
            rows = getattr(walk, name).rows
            if walk.counters[counter] == len(rows) and stuck:
                most = min(self.limit, max(NUMBERS_A_STATE * self.limit // rows.shape[1], 1024))
                if len(rows) >= most:
                    raise self._refusal(f"{most:,} {name}")
                larger: Any = {name: new_listing(rows.shape[1], min(most, 4 * len(rows)), rows)}
                grown = walk._replace(**larger)
                self.walk = grown._replace(
                    terminal=np.pad(walk.terminal, (0, len(grown.states.rows) - len(walk.terminal)))
                )
                return
        if stuck:
            if len(walk.batch.successors) > self.most_transitions // 8:
                raise self._refusal(f"{len(walk.batch.successors):,} transitions from one state")
            self.walk = walk._replace(batch=_batch(4 * len(walk.batch.successors), 1 + len(self.world.measures)))

    def _refusal(self, excess: str) -> TooLargeError:
        states = self.walk.states.rows[: max(1, self.walk.counters[STATES])]
        sample = states[:: len(states) // 100_000 + 1]
        spread = [(len(np.unique(column)), len(np.unique(column[: len(column) // 2]))) for column in sample.T]
        field = max(range(len(spread)), key=lambda column: (spread[column][0] - spread[column][1], spread[column][0]))
        low, high = states[:, field].min(), states[:, field].max()
        return TooLargeError(
            f"{self.world.name} has more than {excess}, the limit for an exact model. The field that grows most is "
            f"{self.world.state.names[field]}, which has run from {low:.10g} to {high:.10g}.\n"
            f"  Cap or round it, or raise --max-states (max_states= in Python) above {self.limit:,}; it allows "
            f"{TRANSITIONS_A_STATE} transitions a state. {INSTEAD}."
        )

    def _model(self) -> Model:
        world, walk, count = self.world, self.walk, self.walk.counters[STATES]
        table = Batch(*(np.concatenate(self.pieces.pop(name)) for name in Batch._fields))
        starts = table.pair_sizes[0]  # The first pair is the start's.
        figures, sights = table.figures[1:].T.copy(), None
        if world.observed:
            observations = walk.observations.rows[: walk.counters[OBSERVATIONS]].copy()
            sights = Sights(
                offsets(np.bincount(table.sight_states, minlength=count)), table.shown, table.chances, observations
            )
        return Model(
            name=world.name,
            spaces=world.spaces,
            state=world.state,
            states=walk.states.rows[:count].copy(),
            start=np.bincount(table.successors[:starts], table.probabilities[:starts], count).astype(np.float64),
            first_pair=offsets(np.bincount(table.pair_states[1:], minlength=count)),
            pair_actions=table.pair_actions[1:],
            rewards=figures[0],
            first_outcome=offsets(table.pair_sizes[1:]),
            successors=table.successors[starts:],
            probabilities=table.probabilities[starts:],
            durations=table.durations[starts:] if world.timed else None,
            measures=dict(zip(world.measures, figures[1:], strict=True)),
            sights=sights,
            episodic=world.episodic,
            discount=world.discount,
            averaged=world.averaged,
        )
