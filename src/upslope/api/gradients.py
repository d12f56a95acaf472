"""Gradient estimators and the line search, each under its own name."""

import math
from typing import Any

import numpy as np

from upslope.api.policies import find_policy
from upslope.api.worlds import prepare
from upslope.core.errors import NoAnswerError, require
from upslope.gradient import gsearch as search
from upslope.gradient.gpomdp import check_beta, lane_gradient, path_gradient
from upslope.gradient.oracle import Simulated
from upslope.policy.base import Policy
from upslope.results.records import Gradient
from upslope.simulation.lanes import Lanes
from upslope.training.session import Session


def _setting(
    problem: Any, policy: Any, steps: int, seed: int, lanes: int | None, threads: int | None, **options: Any
) -> tuple[Lanes, Policy, int]:
    require(steps >= (lanes or 1), "steps must be at least the number of lanes")
    session = Session(prepare(problem), seed, threads)
    bound = session.bind(find_policy(session.world, policy))
    count = lanes or int(min(steps, max(64, min(256, steps // (1 << 16) * 16))))
    return session.lanes(bound, count, **options), bound, int(steps) // count


def _measured(estimate: Gradient) -> Gradient:
    if math.isnan(estimate.reward):
        raise NoAnswerError("no episode ended, or no time passed, in this run: give more steps")
    return estimate


def gpomdp(
    problem: Any,
    policy: Any,
    *,
    beta: float,
    steps: int = 1 << 22,
    baseline: bool = True,
    lanes: int | None = None,
    warm_up: float = 0.1,
    seed: int = 0,
    threads: int | None = None,
) -> Gradient:
    """Estimate ∇_βη over independent lanes, with standard errors. `warm_up` is the share of each lane left out."""
    walkers, bound, rows = _setting(problem, policy, steps, seed, lanes, threads)
    check_beta(walkers, beta)
    require(0 <= warm_up < 1, "warm_up must be a share from 0 to below 1")
    needs_baseline = walkers.world.timed and walkers.world.objective == "average"
    require(
        baseline or not needs_baseline, "with durations the baseline is part of the gradient, so it cannot be left out"
    )
    return _measured(lane_gradient(walkers, bound.parameters, rows, int(warm_up * rows), beta, baseline))


def gpomdp_path(problem: Any, policy: Any, *, beta: float, steps: int = 1 << 20, seed: int = 0) -> Gradient:
    """GPOMDP exactly as published: one sample path, an eligibility trace and a running mean."""
    walkers, _, rows = _setting(problem, policy, steps, seed, 1, 1, rows=1)
    plain = walkers.world.objective == "average" and not walkers.world.timed
    require(
        plain, "the published algorithm is for average reward a step: use gpomdp for episodes, discounts or durations"
    )
    check_beta(walkers, beta)
    return path_gradient(walkers, rows, beta)


def reinforce(
    problem: Any,
    policy: Any,
    *,
    recurrent: Any = None,
    steps: int = 1 << 22,
    baseline: bool = True,
    lanes: int | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Gradient:
    """REINFORCE (Williams, 1992): ∇η = E Σₜ ∇ log μₜ · (return from t − baseline), with no β and so no bias.

    Returns run to the end of the episode. For a long-run average they run to the next visit to the state
    `recurrent`, and the baseline is the average reward, which the estimate then needs.
    """
    walkers, bound, rows = _setting(problem, policy, steps, seed, lanes, threads)
    world = walkers.world
    state: tuple[float, ...] = ()
    if world.objective == "average":
        require(recurrent is not None and baseline, "a long-run average needs a recurrent state, and the baseline")
        state = tuple(world.numbers_of_state(recurrent))
    return _measured(lane_gradient(walkers, bound.parameters, rows, rows // 10, 1.0, baseline, state))


def gsearch(
    problem: Any,
    policy: Any,
    direction: Any,
    *,
    beta: float,
    step: float = 1.0,
    steps: int = 1 << 20,
    seed: int = 0,
    threads: int | None = None,
) -> search.LineSearch:
    """Find where the objective stops rising along a direction, from GPOMDP runs of `steps` on common numbers."""
    walkers, bound, rows = _setting(problem, policy, steps, seed, None, threads)
    direction = np.asarray(direction, np.float64)
    require(direction.shape == bound.parameters.shape, f"direction must be {len(bound.parameters)} numbers")
    require(0 < step < math.inf, "step must be a positive number")
    return search.gsearch(search.slope_along(Simulated(walkers, beta, rows), bound.parameters, direction), step)
