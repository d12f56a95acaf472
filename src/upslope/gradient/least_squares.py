"""The gradient of a fixed policy, with an LSTD(λ) critic fitted on the same steps.

Let v = w·φ(state) and δ = r − b·u + βv′ − v, where u is the duration and b the long-run average, or 0 for episodes.
The critic solves Σ δy = 0, where y ← βλy + φ (Boyan, 2002), and the gradient is Σ δz, where z ← βλz + ∇ log μ (Kimura
and Kobayashi, 1998).

Both sums are linear in w and b. So one pass gathers Σ (y, z) (φ − βφ′, u, r)ᵀ, every step serves both, and the critic
can be fitted again without each lane, which puts its noise into the standard errors (the jackknife).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from upslope.core.arrays import Floats
from upslope.core.block import Block
from upslope.core.errors import TooLargeError
from upslope.core.jit import kernel
from upslope.core.pinned import Doubles3, Ints1, unpin
from upslope.core.routine import Routine, call, routine
from upslope.gradient.blocks import new_scorer
from upslope.gradient.gpomdp import gradient_of
from upslope.results.records import Gradient
from upslope.simulation.actors.seat import Scoring
from upslope.simulation.group import Diverged, Group
from upslope.simulation.intervals import rate_of
from upslope.simulation.lanes import Lanes

Features = Callable[[Floats], Floats]  # from (point, state number) to (point, feature)

_RIDGE = 0.1  # beside a sum over the steps, so its pull fades as they mount
_SNAPSHOTS, _ROWS, _CHUNK_NUMBERS, _MOST_NUMBERS = 64, 256, 1 << 17, 1 << 28


class _Recording(NamedTuple):
    """Steps since the last reduction, as (lane, row, number)."""

    score: int
    scoring: Scoring
    row: Ints1
    states: Doubles3  # one row more than the others
    scores: Doubles3
    outcomes: Doubles3  # reward, duration, `continues`, and episodes ended, with any whose start was terminal


@routine
def _record(data: int, address: int, rows: int) -> int:
    """For blocks of one step, whose sum of scores is that step's own."""
    work, block = unpin(_Recording, data), unpin(Block, address)
    status, row = call(work.score, address, 1), work.row[0]
    work.row[0] += 1
    for lane in range(block.lanes):
        for number in range(block.states.shape[1]):
            work.states[lane, row, number] = block.states[0, number, lane]
            work.states[lane, row + 1, number] = block.states[1, number, lane]
        for k in range(work.scores.shape[2]):
            work.scores[lane, row, k] = work.scoring.sums[0, k, lane]
        work.outcomes[lane, row, 0], work.outcomes[lane, row, 1] = block.rewards[0, lane], block.durations[0, lane]
        work.outcomes[lane, row, 2] = block.continues[0, lane]
        work.outcomes[lane, row, 3] = block.episodes[1, lane] - block.episodes[0, lane]
    return status


def _new_recorder(group: Group) -> Routine:
    scorer, scoring = group.consumer(new_scorer)
    scoring.signals[0] = 1.0
    lanes, numbers, count = group.block.lanes, group.block.states.shape[1], scoring.sums.shape[1]
    rows = max(16, min(_ROWS, _CHUNK_NUMBERS // count))
    arrays = np.zeros((lanes, rows + 1, numbers)), np.zeros((lanes, rows, count)), np.zeros((lanes, rows, 4))
    return _record(_Recording(scorer.address, scoring, np.zeros(1, np.int64), *arrays))


@kernel
def _to_traces(terms: Floats, decays: Floats, carried: Floats) -> None:
    for lane in range(terms.shape[0]):
        for row in range(terms.shape[1]):
            for k in range(terms.shape[2]):
                terms[lane, row, k] += carried[lane, k]
                # Adding and removing 1e-100 flushes a dying trace to zero before it turns subnormal and slow.
                carried[lane, k] = (decays[lane, row] * terms[lane, row, k] + 1e-100) - 1e-100


def _visit(group: Group, rows: int) -> Floats:
    """The lanes' states at the start and at even intervals, as (time, lane, number)."""
    states = []
    for stretch in (0, *np.diff(np.linspace(0, rows, min(rows, _SNAPSHOTS) + 1).astype(int)).tolist()):
        group.roll(stretch)
        states.append(group.block.states[0, :, : group.block.lanes].T.copy())
    return np.array(states)


def _gather(group: Group, rows: int, features: Features, size: int, beta: float, lam: float) -> tuple[Floats, Floats]:
    """Each lane's Σ (y, z) (φ − βφ′, u, r)ᵀ, where φ ends with a constant; and its reward and exposure."""
    recorder, averaged = group.consumer(_new_recorder), group.world.objective == "average"
    work = recorder.record
    lanes, most, count = work.scores.shape
    sums, carried, totals = (
        np.zeros((lanes, size + count, size + 2)),
        np.zeros((lanes, size + count)),
        np.zeros((lanes, 2)),
    )
    for done in range(0, rows, most):
        taken, work.row[0] = min(most, rows - done), 0
        group.roll(taken, recorder)
        rewards, durations, continues, ended = np.moveaxis(work.outcomes[:, :taken], 2, 0)
        going = beta * (continues if averaged else ended == 0)
        units = features(work.states[:, : taken + 1].reshape(lanes * (taken + 1), -1)).reshape(lanes, taken + 1, -1)
        # A discount restarts lanes at random. Charging v at its expected rate leaves only v′ − v to that chance.
        charges = 1 - beta * continues
        falls = charges[:, :, None] * units[:, :-1] - going[:, :, None] * np.diff(units, axis=1)
        # At β = 1 a constant in the values cancels from an average's δ, so its weight corrects the gain instead.
        changes = np.dstack([falls, durations if averaged and beta == 1 else charges, durations, rewards])
        traces = np.dstack([units[:, :-1], np.ones(going.shape), work.scores[:, :taken]])
        _to_traces(traces, lam * going, carried)
        for lane in range(lanes):
            sums[lane] += traces[lane].T @ changes[lane]
        totals += np.column_stack([rewards.sum(axis=1), (durations if averaged else ended).sum(axis=1)])
    return sums, totals


def _solve(sums: Floats, totals: Floats, averaged: bool) -> Floats:
    """Fit the critic, and return Σ δz per unit of time, or per episode."""
    size, exposure = sums.shape[1] - 2, totals[1] or 1.0
    earned = sums[:, -1] - averaged * totals[0] / exposure * sums[:, -2]
    # The constant is left free, so that an offset to every reward changes nothing.
    ridge = np.diag(np.append(np.full(size - 1, _RIDGE), 0.0 if sums[size - 1, size - 1] else 1.0))
    weights = np.linalg.solve(sums[:size, :size] + ridge, earned[:size])
    return (earned[size:] - sums[size:, :size] @ weights) / exposure


def least_squares_gradient(
    lanes: Lanes, rows: int, warm_up: int, features_for: Callable[[Floats], Features], beta: float, lam: float
) -> Gradient:
    """The lanes have blocks of one step. The states met in the warm-up choose the critic's features.

    The reward is NaN, and the gradient unscaled, if no episode ended.
    """
    count = lanes.each(lambda group: group.consumer(new_scorer)[1].sums.shape[1])[0]
    states = np.concatenate(lanes.run(_visit, warm_up), axis=1).reshape(-1, len(lanes.world.state.kinds))
    features, averaged = features_for(states), lanes.world.objective == "average"
    size = features(states[:1]).shape[1] + 1
    if lanes.count * (size + count) * size > _MOST_NUMBERS:
        raise TooLargeError(
            f"the sums for {count:,} parameters in {lanes.count} lanes exceed 2 GB: use fewer lanes, or up.gpomdp"
        )
    results = lanes.run(_gather, rows - warm_up, features, size, beta, lam)
    sums, totals = (np.concatenate(part) for part in zip(*results, strict=True))
    whole, total = sums.sum(axis=0), totals.sum(axis=0)
    if not np.isfinite(whole).all():
        raise Diverged("the gradient overflowed: rewards, states or observations are too large")
    samples = _solve(whole, total, averaged)[None]
    if lanes.count > 1:
        without = np.array(
            [_solve(whole - own, total - part, averaged) for own, part in zip(sums, totals, strict=True)]
        )
        samples = samples + (lanes.count - 1) * (without.mean(axis=0) - without)
    return gradient_of(samples, *rate_of(totals[:, 0], totals[:, 1]), rows * lanes.count)
