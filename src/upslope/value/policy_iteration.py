"""Approximate policy iteration by least squares, on action values or on state values with lookahead."""

import dataclasses
import math
from collections.abc import Callable, Generator
from typing import Any

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.core.errors import require
from upslope.core.threads import one_blas_thread
from upslope.functions.encoding import encoder_for
from upslope.policy.base import Policy
from upslope.policy.lookahead import LookaheadPolicy
from upslope.results.status import Status
from upslope.simulation.group import Diverged
from upslope.training.session import Iterate, Session
from upslope.value.samples import Steps, spread_of_states, step_from

Learning = Generator[Iterate, None, Status | None]
Sparse = tuple[Array, Floats]

_RIDGE, _MOST_ROUNDS, _MOST_ENTRIES, _MOST_WEIGHTS = 1.0, 30, 1 << 24, 50_000


def _matrix(features: Sparse, count: int) -> Any:
    from scipy.sparse import csr_array

    columns, values = features
    if columns.shape[1] * 20 > count:  # Sparse products would be slower.
        dense = np.zeros((len(columns), count))
        np.put_along_axis(dense, columns, values, axis=1)
        return dense
    return csr_array(
        (values.ravel(), columns.ravel(), np.arange(0, values.size + 1, values.shape[1])), (len(values), count)
    )


def _evaluated(
    now: Sparse, after: Sparse, steps: Steps, old: Floats, lam: float, averaged: bool
) -> tuple[Floats, float]:
    """The weights and gain that solve Φᵀ(r − gain · d + γΦ′(λw + (1 − λ) w_old) − Φw) = 0.

    A ridge towards w_old, worth one sample, settles the weights that the samples leave open, and does not move the
    fixed point.
    """
    from scipy import linalg, sparse
    from scipy.sparse.linalg import splu

    here, there = _matrix(now, len(old)), _matrix((after[0], after[1] * steps.continues[:, None]), len(old))
    sides = np.column_stack([steps.rewards + (1 - lam) * (there @ old), steps.durations])
    ridge, change = _RIDGE * float((now[1] ** 2).sum(axis=1).mean()), here - lam * there
    with one_blas_thread():
        right = here.T @ sides + ridge * np.column_stack([old, np.zeros(len(old))])
        if isinstance(here, np.ndarray):
            solved = linalg.lu_solve(linalg.lu_factor(here.T @ change + ridge * np.eye(len(old))), right)
        else:
            system = (here.T @ change + ridge * sparse.eye_array(len(old))).tocsc()
            solved = splu(system, "MMD_AT_PLUS_A", 0.01, options={"SymmetricMode": True}).solve(right)
        # For an average the errors must also sum to zero, which fixes the gain.
        balance = sides.sum(axis=0) - change.sum(axis=0) @ solved
        gain = float(balance[0] / balance[1]) if averaged and balance[1] else 0.0
    weights = solved[:, 0] - gain * solved[:, 1]
    if not np.abs(weights).max() < 1e30:
        raise Diverged("the fitted values ran away: use lam=1, a discount, or features that overlap less")
    return weights, gain


def _until_settled(
    session: Session, policy: Policy, improve: Callable[[Any], tuple[Policy, Array]], cost: int
) -> Generator[Iterate, None, tuple[Policy, Status]]:
    """Improve until the actions chosen on the samples repeat: at once is convergence, later a cycle."""
    rounds: dict[bytes, int] = {}
    for round_ in range(_MOST_ROUNDS):
        session.meter.charge(0)
        policy, choices = improve(policy)
        session.settings["rounds"] = session.settings.get("rounds", 0) + 1
        yield session.scored(policy, cost)
        if (key := choices.tobytes()) in rounds:
            session.settings["cycle"] = round_ - rounds[key]
            return policy, Status.CONVERGED if session.settings["cycle"] == 1 else Status.CYCLED
        rounds[key] = round_
    session.settings["cycle"] = None
    return policy, Status.BUDGET


def _on_growing_samples(
    session: Session, policy: Any, samples: int | None, lam: float, improver: Callable[[Floats], Any], branches: int = 1
) -> Learning:
    """Given `samples`, one batch. Otherwise add as many states again, from the latest policy, until memory is spent."""
    require(0 <= lam <= 1, "lam must be from 0 to 1")
    count, most = policy.parameter_count, _MOST_ENTRIES // min(policy.parameter_count, 20 * policy.basis.width)
    require(
        count <= _MOST_WEIGHTS and most > count / 20,
        f"{count:,} weights are too many for least squares: use fewer features",
    )
    require(samples is None or 0 < samples <= 16 * most, f"samples must be from 1 to {16 * most:,} for these features")
    yield Iterate(policy, math.nan, math.nan)
    wanted = samples or int(min(10_000, session.meter.steps_left / 50))
    states = spread_of_states(session, max(16, wanted // branches), None, "states")
    require(len(states), "every state within the bounds is terminal")
    while True:
        session.settings.update(features=policy.basis.count, states=len(states), lam=lam)
        policy, status = yield from _until_settled(session, policy, improver(states), len(states) // 4)
        if samples or 2 * branches * len(states) > most:
            return status
        more = (spread_of_states(session, len(states) // 2, by, f"states {len(states)}") for by in (policy, None))
        states = np.concatenate([states, *more])


def lspi(session: Session, basis: Any = None, lam: float = 1.0, samples: int | None = None) -> Learning:
    """LSPI (Lagoudakis and Parr, 2003): fit the greedy policy's action values by LSTD, on the same steps each round."""
    start = session.action_values(basis)
    encoder, actions = encoder_for(session.world, start.basis), len(start.spaces.actions)

    def improver(states: Floats) -> Callable[[Any], tuple[Policy, Array]]:
        steps = step_from(session, states, None, f"steps {len(states)}")
        (columns, values), (next_columns, next_values) = encoder(steps.observations), encoder(steps.next_observations)
        now, following = (
            (columns * actions + steps.actions[:, None], values),
            _matrix((next_columns, next_values), start.basis.count),
        )

        def greedy(weights: Floats) -> Array:
            return np.where(steps.next_masks, following @ weights.reshape(-1, actions), -np.inf).argmax(axis=1)

        def improve(policy: Any) -> tuple[Policy, Array]:
            after = next_columns * actions + greedy(policy.parameters)[:, None], next_values
            weights, _ = _evaluated(now, after, steps, policy.parameters, lam, session.world.objective == "average")
            return policy.with_parameters(weights), greedy(weights)

        return improve

    return _on_growing_samples(session, start, samples, lam, improver, actions)


def lambda_policy_iteration(
    session: Session, basis: Any = None, lam: float = 0.95, samples: int | None = None
) -> Learning:
    """LSλPI (Thiery and Scherrer, 2010): λ = 0 is fitted value iteration on action values, and λ = 1 is LSPI."""
    return lspi(session, basis, lam, samples)


def lookahead(session: Session, basis: Any = None, lam: float = 1.0, samples: int | None = None) -> Learning:
    """λ-policy iteration on state values (Bertsekas and Ioffe, 1996), acting greedily by one step of lookahead."""
    world, features = session.world, session.basis(basis)
    discount = 1.0 if world.discount is None else world.discount
    start, encoder = (
        LookaheadPolicy(world.spaces, np.zeros(features.count), features, 0.0, discount, world.problem),
        encoder_for(world, features),
    )
    start.in_world(world)  # refuses a partly observed problem before any work

    def improver(states: Floats) -> Callable[[Any], tuple[Policy, Array]]:
        def improve(policy: Any) -> tuple[Policy, Array]:
            steps = step_from(session, states, policy, f"steps {len(states)}")
            now, after = encoder(steps.observations), encoder(steps.next_observations)
            weights, gain = _evaluated(now, after, steps, policy.parameters, lam, world.objective == "average")
            return dataclasses.replace(policy, parameters=weights, gain=gain), steps.actions

        return improve

    return _on_growing_samples(session, start, samples, lam, improver)
