"""SARSA(λ) and Q-learning on linear action values, updated after every step."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.core.block import Block
from upslope.core.errors import require
from upslope.core.jit import inline
from upslope.core.pinned import Doubles1, Doubles2, Indices2, Ints1, aligned_zeros, unpin
from upslope.core.routine import DIVERGED, OK, routine
from upslope.core.streams import ACT, GOLDEN, unit_of
from upslope.functions.encoding import Encoding, encoder_for
from upslope.simulation.actors.seat import Actor, Seat
from upslope.simulation.group import Diverged, Group
from upslope.simulation.lanes import Lanes
from upslope.training.session import Iterate, Session
from upslope.value.traces import Traces, add_to_trace, apply_trace, new_traces

STEP_SIZE, EPSILON, GAIN, MEAN_DURATION, LARGEST_REWARD = range(5)
_RUNAWAY = 1e9  # times the largest reward: no honest value gets there


class _Control(NamedTuple):
    encoding: Encoding
    weights: Doubles1  # (feature, action), row-major
    visits: Doubles1  # each weight's, which cool its step size; empty when that is fixed
    traces: Traces
    figures: Doubles1
    lam: float
    off_policy: bool
    averaged: bool
    replacing: bool
    columns: Indices2  # the rest describe each lane's previous step
    values: Doubles2
    actions: Ints1
    episodes: Ints1


@inline
def _action_value(weights: Floats, columns: Array, values: Floats, lane: int, action: int, count: int) -> float:
    value = 0.0
    for entry in range(columns.shape[1]):
        value += values[lane, entry] * weights[np.uint64(columns[lane, entry] * count + action)]
    return value


@routine
def _learn_and_act(data: int, address: int, row: int) -> int:
    """With blocks of one row, the block still holds the reward of the step that led here."""
    work, block = unpin(_Control, data), unpin(Block, address)
    now, count, figures = work.encoding, block.masks.shape[1], work.figures
    for lane in range(block.lanes):
        best, greedy, other, other_value, allowed = -math.inf, 0, 0, 0.0, 0
        position = block.counters[lane] + ACT
        for action in range(count):
            if block.masks[0, action, lane]:
                value = _action_value(work.weights, now.columns, now.values, lane, action, count)
                allowed, position = allowed + 1, position + GOLDEN
                if value > best:
                    best, greedy = value, action
                if unit_of(position) * allowed < 1.0:
                    other, other_value = action, value
        explores = unit_of(position + GOLDEN) < figures[EPSILON]
        chosen, chosen_value = (other, other_value) if explores else (greedy, best)

        if work.actions[lane] >= 0:
            going, duration, reward = block.continues[0, lane], block.durations[0, lane], block.rewards[0, lane]
            error = reward - figures[GAIN] * duration + going * (best if work.off_policy else chosen_value)
            error -= _action_value(work.weights, work.columns, work.values, lane, work.actions[lane], count)
            figures[LARGEST_REWARD] = max(figures[LARGEST_REWARD], abs(reward))
            if not abs(error) <= _RUNAWAY * figures[LARGEST_REWARD]:
                return DIVERGED
            decay = 0.0 if work.off_policy and chosen_value < best else work.lam * going
            if not work.averaged and block.episodes[0, lane] != work.episodes[lane]:
                # A discount restarts lanes at random. The state that such a step reached is not known.
                error, decay = error if going == 0.0 else 0.0, 0.0
            apply_trace(work.traces, lane, work.weights, figures[STEP_SIZE] * error, decay)
            if work.averaged:
                figures[MEAN_DURATION] += 1e-3 * (duration - figures[MEAN_DURATION])
                figures[GAIN] += 0.001 * figures[STEP_SIZE] * error / max(figures[MEAN_DURATION], duration, 1e-300)

        power = 1e-300
        for entry in range(now.columns.shape[1]):
            work.columns[lane, entry], work.values[lane, entry] = now.columns[lane, entry], now.values[lane, entry]
            power += now.values[lane, entry] ** 2
        for entry in range(now.columns.shape[1]):
            column = now.columns[lane, entry] * count + chosen
            share = now.values[lane, entry] / power
            if len(work.visits):
                work.visits[column] += share * now.values[lane, entry]
                share /= math.sqrt(1.0 + work.visits[column] / 4) * math.sqrt(
                    math.sqrt(1.0 + work.visits[column] / 400)
                )
            add_to_trace(work.traces, lane, column, share, work.replacing)
        block.actions[0, lane] = work.actions[lane] = chosen
        work.episodes[lane] = block.episodes[0, lane]
    return OK


def _run(group: Group, rows: int, step_size: float, epsilon: float) -> Floats:
    work = group.seat.deciders[-1].record
    work.figures[STEP_SIZE], work.figures[EPSILON] = step_size, epsilon
    try:
        group.roll(rows)
    except Diverged:
        raise Diverged("the action values ran away: lower step_size, or use features that overlap less") from None
    return work.weights.copy()


def _learn(
    session: Session,
    off_policy: bool,
    basis: Any,
    lam: float,
    step_size: float | None,
    epsilon: float | None,
    lanes: int,
) -> Iterator[Iterate]:
    require(0 <= lam <= 1, "lam must be from 0 to 1")
    require(step_size is None or 0 < step_size < math.inf, "step_size must be a positive number")
    require(epsilon is None or 0 <= epsilon <= 1, "epsilon must be from 0 to 1")
    require(lanes <= 16, "this method moves one set of weights after every step, so it takes at most 16 lanes")
    world, policy = session.world, session.action_values(basis)
    yield Iterate(policy, math.nan, math.nan)
    encoder, count = encoder_for(world, policy.basis), policy.parameter_count
    replacing = policy.basis.width < policy.basis.count

    def seat(block: Block, learning: bool) -> Seat:
        now = encoder.new_encoding(block.observations, block.lanes, block.irregular)
        before = (now.columns.copy(), now.values.copy(), np.full(block.lanes, -1), np.zeros(block.lanes, np.int64))
        weights, traces, figures = (
            np.zeros(count),
            new_traces(block.lanes, count, 0.04),
            aligned_zeros((5,), np.float64),
        )
        flags = (off_policy, world.objective == "average", replacing)
        return Seat(
            [
                encoder.routine(now),
                _learn_and_act(
                    _Control(now, weights, np.zeros(0 if step_size else count), traces, figures, lam, *flags, *before)
                ),
            ]
        )

    walkers = Lanes(world, Actor(seat, encoder.compiled), lanes, session.seed, "training", 1, session.meter, rows=1)
    steps, stride = 0, 1 << 12
    while True:
        size = step_size or (0.7 if replacing else 0.7 * (1 - lam) + 0.01)
        exploring = max(0.2 * (1 + steps / (10 * count + 10_000)) ** -0.3, 0.03) if epsilon is None else epsilon
        rows = int(max(1, min(stride, 0.8 * session.meter.steps_left) // lanes))
        [weights] = walkers.run(_run, rows, size, exploring)
        session.settings.update(features=policy.basis.count, lanes=lanes, lam=lam, step_size=size, epsilon=exploring)
        yield session.scored(policy.with_parameters(weights), rows * lanes // 8)
        steps += rows * lanes
        stride = max(stride, steps // 4)


def sarsa(
    session: Session,
    basis: Any = None,
    lam: float = 0.9,
    step_size: float | None = None,
    epsilon: float | None = None,
    lanes: int = 8,
) -> Iterator[Iterate]:
    """SARSA(λ) (Rummery and Niranjan, 1994): δ = r + γ Q(s′, a′) − Q(s, a), z ← γλz + φ/|φ|², w ← w + step_size · δz.

    For an average, r − ρ · duration replaces r, and ρ follows δ (Wan, Naik and Sutton, 2021). Sparse features get
    replacing traces. Each weight's step size falls with its visits, and ε over the run, unless they are given.
    """
    return _learn(session, False, basis, lam, step_size, epsilon, lanes)


def q_learning(
    session: Session,
    basis: Any = None,
    lam: float = 0.0,
    step_size: float | None = None,
    epsilon: float | None = None,
    lanes: int = 8,
) -> Iterator[Iterate]:
    """Q(λ) (Watkins, 1989): as SARSA with δ = r + γ max Q(s′, ·) − Q(s, a), and the trace cut after exploring."""
    return _learn(session, True, basis, lam, step_size, epsilon, lanes)
