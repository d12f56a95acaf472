"""GPOMDP's sums over a block of steps.

With z ← βz + ∇ log μ, Σₜ δₜ zₜ over a block equals Σₜ Gₜ ∇ log μₜ + G₀ z, where Gₜ = δₜ + β Gₜ₊₁ runs backwards
from the block's end and z is the trace carried in. The same pass over the scores yields the trace to carry out.

δ = r − b·u. For a long-run average u is the duration. For episodes u = 1 − βc, where c is the discounted chance of
going on, which takes the constant b off every return. The baseline b is Σr / Σu so far.
"""

from typing import NamedTuple

import numpy as np

from upslope.core.arrays import Floats
from upslope.core.block import Block
from upslope.core.errors import PolicyError
from upslope.core.jit import inline
from upslope.core.pinned import Doubles1, Doubles2, Singles1, Singles2, aligned_zeros, unpin
from upslope.core.routine import Routine, call, routine
from upslope.core.simd import PACK, load, store, total
from upslope.simulation.actors.seat import Scoring, new_scoring
from upslope.simulation.group import Group

# A pack's totals. EXPOSURE is time, or a count of episodes; the last two are never reset.
REWARD, EXPOSURE, ALL_REWARD, ALL_CHARGE = range(4)


class Tracing(NamedTuple):
    score: int
    scoring: Scoring
    beta: float
    baseline: bool
    averaged: bool
    recurrent: Doubles1  # a state at which the trace is cut, or empty
    trace: Singles2  # (parameter, lane)
    sums: Doubles2  # (pack, parameter)
    totals: Doubles2  # (pack, figure)
    levels: Doubles1  # the rest is working memory for each lane
    returns: Doubles1
    decays: Singles1


@inline
def _add_totals(data: int, address: int, rows: int) -> None:
    work, block = unpin(Tracing, data), unpin(Block, address)
    for pack in range(len(work.totals)):
        first, last = pack * PACK, min(block.lanes, (pack + 1) * PACK)
        reward = charge = episodes = 0.0
        for lane in range(first, last):
            for row in range(rows):
                reward += block.rewards[row, lane]
                charge += block.durations[row, lane] if work.averaged else 1.0 - work.beta * block.continues[row, lane]
            episodes += block.episodes[rows, lane] - block.episodes[0, lane]
        work.totals[pack, REWARD] += reward
        work.totals[pack, EXPOSURE] += charge if work.averaged else episodes
        work.totals[pack, ALL_REWARD] += reward
        work.totals[pack, ALL_CHARGE] += charge
        known = work.baseline and work.totals[pack, ALL_CHARGE] > 0.0
        for lane in range(first, last):
            work.levels[lane] = work.totals[pack, ALL_REWARD] / work.totals[pack, ALL_CHARGE] if known else 0.0


@inline
def _write_signals(data: int, address: int, rows: int) -> None:
    work, block = unpin(Tracing, data), unpin(Block, address)
    signals, beta = work.scoring.signals, work.beta
    for lane in range(block.lanes):
        work.returns[lane], work.decays[lane] = 0.0, 1.0
    for row in range(rows - 1, -1, -1):
        for lane in range(block.lanes if len(work.recurrent) or not work.averaged else 0):
            cut = work.averaged or block.episodes[row + 1, lane] != block.episodes[row, lane]
            for number in range(len(work.recurrent)):
                cut &= block.states[row + 1, number, lane] == work.recurrent[number]
            if cut:
                work.returns[lane], work.decays[lane] = 0.0, 0.0
        for lane in range(block.lanes):
            charge = block.durations[row, lane] if work.averaged else 1.0 - beta * block.continues[row, lane]
            work.returns[lane] = block.rewards[row, lane] - work.levels[lane] * charge + beta * work.returns[lane]
            work.decays[lane] *= np.float32(beta)
            signals[0, row, lane], signals[1, row, lane] = work.returns[lane], work.decays[lane]


@routine
def _accumulate(data: int, address: int, rows: int) -> int:
    work = unpin(Tracing, data)
    _add_totals(data, address, rows)
    _write_signals(data, address, rows)
    status = call(work.score, address, rows)
    for pack in range(len(work.sums)):
        lane = pack * PACK
        first_return, decay = load(work.scoring.signals, (0, 0, lane)), load(work.scoring.signals, (1, 0, lane))
        for k in range(len(work.trace)):
            trace = load(work.trace, (k, lane))
            work.sums[pack, k] += total(load(work.scoring.sums, (0, k, lane)) + first_return * trace)
            # Adding and removing 1e-20 flushes a dying trace to zero before it turns subnormal and slow.
            store(work.trace, (k, lane), (decay * trace + load(work.scoring.sums, (1, k, lane)) + 1e-20) - 1e-20)
    return status


def new_scorer(group: Group) -> tuple[Routine, Scoring]:
    if group.seat.scorer is None or group.seat.weights is None:
        raise PolicyError("this policy has no parameters, so it has no gradient")
    scoring = new_scoring(group.block, len(group.seat.weights))
    return group.seat.scorer(scoring), scoring


def new_tracer(group: Group, beta: float, baseline: bool, recurrent: tuple[float, ...] = ()) -> Routine:
    scorer, scoring = group.consumer(new_scorer)
    _, count, width = scoring.sums.shape
    work = Tracing(
        scorer.address,
        scoring,
        beta,
        baseline,
        group.world.objective == "average",
        np.array(recurrent, np.float64),
        aligned_zeros((count, width), np.float32),
        aligned_zeros((width // PACK, count), np.float64),
        aligned_zeros((width // PACK, 4), np.float64),
        aligned_zeros((width,), np.float64),
        aligned_zeros((width,), np.float64),
        aligned_zeros((width,), np.float32),
    )
    return _accumulate(work)


def gradient_sums(group: Group, rows: int, warm_up: int, parameters: Floats, settings: tuple) -> tuple[Floats, Floats]:
    """Each pack's Σ δz and totals over `rows` steps, less the warm-up. The trace and the baseline start afresh."""
    tracer = group.consumer(new_tracer, *settings)
    work = tracer.record
    assert group.seat.weights is not None
    group.seat.weights[:] = parameters
    work.trace[...], work.totals[...] = 0.0, 0.0
    group.roll(warm_up, tracer)
    work.sums[...], work.totals[:, :ALL_REWARD] = 0.0, 0.0
    group.roll(rows - warm_up, tracer)
    return work.sums.copy(), work.totals.copy()
