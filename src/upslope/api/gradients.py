"""Gradient estimators and the line search, each under its own name."""

import math
from functools import partial
from typing import Any

import numpy as np

from upslope.api.policies import find_policy
from upslope.api.worlds import prepare
from upslope.auto.networks import hidden_for, new_climber
from upslope.core.arrays import Floats
from upslope.core.errors import NoAnswerError, require
from upslope.core.streams import seed_sequence
from upslope.core.threads import one_blas_thread
from upslope.functions.network import activities_of
from upslope.gradient import gsearch as search
from upslope.gradient.gpomdp import check_beta, lane_gradient, path_gradient
from upslope.gradient.least_squares import Features, least_squares_gradient
from upslope.gradient.oracle import Simulated
from upslope.policy.base import Policy
from upslope.results.records import Gradient
from upslope.simulation.lanes import Lanes
from upslope.training.session import Session

_SHORT_RUN = 1 << 13  # steps, up to which the critic's λ is 0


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


def _critic_features(states: Floats, seed: int) -> Features:
    """The standardised state, and the hidden units that the default trainer's critic starts with."""
    network = new_climber(states, hidden_for(states.shape[1]), 1, np.random.default_rng(seed_sequence(seed, "critic")))
    return lambda points: np.hstack(
        activities_of(network.parameters, network.widths, (points - network.centre) / network.scale)[:-1]
    )


def critic_gradient(
    problem: Any,
    policy: Any,
    *,
    steps: int = 1 << 18,
    beta: float | None = None,
    lam: float | None = None,
    lanes: int = 16,
    warm_up: float = 0.1,
    seed: int = 0,
    threads: int | None = None,
) -> Gradient:
    """Estimate ∇η, or with a β ∇_βη, as Σ δz with z ← βλz + ∇ log μ, where δ is the TD error of a critic of the full
    state (Kimura and Kobayashi, 1998). The critic is fitted by LSTD(λ) on the same steps.

    The standard errors include the critic's noise, but not the bias of values that it cannot represent. That fades as
    λ → 1, so by default the trace lengthens with the run.
    """
    walkers, _, rows = _setting(problem, policy, steps, seed, lanes, threads, rows=1)
    # Over a trace of h steps the variance grows as h / steps and the bias falls as 1 / h, which balance at a cube root.
    lam = max(0.0, 1 - (_SHORT_RUN / steps) ** (1 / 3)) if lam is None else lam
    beta = 1.0 if beta is None else beta
    require(0 <= beta <= 1, f"beta must be from 0 to 1, not {beta}")
    require(0 <= lam <= 1, f"lam must be from 0 to 1, not {lam}")
    require(beta * lam < 1 or walkers.world.objective != "average", "a long-run average needs beta or lam below 1")
    require(0 <= warm_up < 1, "warm_up must be a share from 0 to below 1")
    features_for = partial(_critic_features, seed=seed)
    with one_blas_thread():
        return _measured(least_squares_gradient(walkers, rows, int(warm_up * rows), features_for, beta, lam))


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
