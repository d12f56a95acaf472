"""Estimates of the gradient from simulation."""

import math
from typing import NamedTuple

import numpy as np

from upslope.core.arrays import Floats
from upslope.core.block import Block
from upslope.core.errors import require
from upslope.core.pinned import Doubles1, Ints1, unpin
from upslope.core.routine import Routine, call, routine
from upslope.gradient.blocks import EXPOSURE, REWARD, gradient_sums, new_scorer
from upslope.results.records import Gradient
from upslope.simulation.actors.seat import Scoring
from upslope.simulation.group import Diverged, Group
from upslope.simulation.intervals import rate_of
from upslope.simulation.lanes import Lanes


def check_beta(lanes: Lanes, beta: float) -> None:
    if lanes.world.objective == "average":
        require(0 <= beta < 1, f"beta must be at least 0 and below 1 for a long-run average, not {beta}")
    require(0 <= beta <= 1, f"beta must be from 0 to 1, not {beta}")


def lane_gradient(
    lanes: Lanes, parameters: Floats, rows: int, warm_up: int, beta: float, baseline: bool = True, recurrent: tuple = ()
) -> Gradient:
    """GPOMDP over independent lanes: Σ (r − b·u) z per unit of time, or per episode.

    Baxter and Bartlett (2001), "Infinite-horizon policy-gradient estimation"; the baseline is that of Weaver and
    Tao (2001). The reward is NaN, and the gradient unscaled, if no episode ended.
    """
    results = lanes.run(gradient_sums, rows, warm_up, parameters, (beta, baseline, recurrent))
    sums, totals = (np.concatenate(part) for part in zip(*results, strict=True))
    if not np.isfinite(sums).all():
        raise Diverged("the gradient overflowed: rewards or observations are too large for float32")
    exposures = totals[:, EXPOSURE]
    samples = sums
    if exposures.any():
        mean = sums.sum(axis=0) / exposures.sum()
        samples = mean + (sums - np.outer(exposures, mean)) / exposures.mean()
    return gradient_of(samples, *rate_of(totals[:, REWARD], exposures), rows * lanes.count)


def gradient_of(samples: Floats, reward: float, reward_error: float, steps: int) -> Gradient:
    count = len(samples)
    errors = samples.std(axis=0, ddof=1) / math.sqrt(count) if count > 1 else np.full(samples.shape[1], np.nan)
    return Gradient(
        gradient=samples.mean(axis=0),
        standard_error=errors,
        reward=reward,
        reward_error=reward_error,
        steps=steps,
        samples=samples,
    )


class _Path(NamedTuple):
    score: int
    scoring: Scoring
    beta: float
    trace: Doubles1
    mean: Doubles1
    reward: Doubles1
    time: Ints1


@routine
def _follow(data: int, address: int, rows: int) -> int:
    path, reward = unpin(_Path, data), unpin(Block, address).rewards[0, 0]
    status = call(path.score, address, 1)
    path.time[0] += 1
    path.reward[0] += (reward - path.reward[0]) / path.time[0]
    for k in range(len(path.trace)):
        path.trace[k] = path.beta * path.trace[k] + path.scoring.sums[0, k, 0]
        path.mean[k] += (reward * path.trace[k] - path.mean[k]) / path.time[0]
    return status


def _new_follower(group: Group, beta: float) -> Routine:
    scorer, scoring = group.consumer(new_scorer)
    scoring.signals[0] = 1.0
    count = scoring.sums.shape[1]
    return _follow(
        _Path(scorer.address, scoring, beta, np.zeros(count), np.zeros(count), np.zeros(1), np.zeros(1, np.int64))
    )


def _follow_path(group: Group, rows: int, beta: float) -> tuple[Floats, float]:
    follower = group.consumer(_new_follower, beta)
    group.roll(rows, follower)
    return follower.record.mean, float(follower.record.reward[0])


def path_gradient(lanes: Lanes, steps: int, beta: float) -> Gradient:
    """GPOMDP as Baxter and Bartlett (2001) state it, on one lane in blocks of one step.

    zₜ₊₁ = β zₜ + ∇μ/μ and Δₜ₊₁ = Δₜ + (rₜ₊₁ zₜ₊₁ − Δₜ) / (t + 1), from z₀ = Δ₀ = 0.
    """
    [(mean, reward)] = lanes.run(_follow_path, steps, beta)
    return gradient_of(mean[None], reward, math.nan, steps)
