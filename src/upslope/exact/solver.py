"""Solves a model's objective, or scores a policy on it, with proven bounds."""

import dataclasses
import math
from typing import Any

import numpy as np

from upslope.core import clock
from upslope.core.arrays import Array, Floats
from upslope.core.errors import NoAnswerError, ProblemError, require, unknown
from upslope.exact import reduction
from upslope.exact.bounding import Bounded
from upslope.exact.graphs import a_recurrent_state
from upslope.exact.induced import chain_of
from upslope.exact.iteration import Plan
from upslope.exact.system import System, restarting, system_of
from upslope.model.table import Model
from upslope.policy.base import Policy
from upslope.policy.lookup import LookupPolicy
from upslope.problem.spaces import Spaces
from upslope.results.records import UNBOUNDED, Evaluation, Measure, Solution
from upslope.results.status import Status

METHODS = ("auto", "value", "policy", "modified", "krylov", "linear")
_TOLERANCE = 1e-7


def plan_for(rewards: Floats, method: str = "auto", tolerance: float | None = None, **rest: Any) -> Plan:
    """The default tolerance is absolute, but shrinks with rewards below 1."""
    require(method in METHODS, "" if method in METHODS else unknown("method", method, METHODS))
    require(tolerance is None or 0 < tolerance < math.inf, "tolerance must be a positive number")
    if tolerance is None:
        tolerance = _TOLERANCE * (min(1.0, max(rewards.max(), -rewards.min())) or 1.0)
    return Plan(method, tolerance, **rest)


def _bounded(
    model: Model, system: System, plan: Plan, pairs: Array | None = None, start: Floats | None = None
) -> Bounded:
    """`pairs` maps the system's pairs to the model's, for errors, and `start` replaces the model's."""
    size, origins = system.size, None
    if model.objective == "average" and model.episodic:
        system, origins = restarting(system, model.start if start is None else start)
    try:
        found = getattr(reduction, model.objective)(system, plan)
    except reduction.Trapped as trap:
        pair = (
            trap.pair if origins is None else origins[origins >= 0][0] if origins[trap.pair] < 0 else origins[trap.pair]
        )
        pair = pair if pairs is None else pairs[pair]
        action = model.spaces.actions.names[model.pair_actions[pair]]
        place = f"in state {model.describe(model.pair_states[pair])} with action {action}"
        if model.spaces.offers and model.objective == "total":  # A mistyped next state makes a table episodic.
            ended = ", ".join(repr(model.describe(state)) for state in np.flatnonzero(model.terminal)[:30])
            place += f"\n  these states have no rows, so they are terminal; check their spelling: {ended}"
        raise (NoAnswerError if model.objective == "total" else ProblemError)(
            f"{model.name} {trap.why}\n  {place}"
        ) from None
    return found if origins is None else found.of_states(np.arange(size), origins)


def _from_start(found: Bounded, start: Floats) -> Measure:
    origins = np.flatnonzero(start)
    low, value, high = (float(array[origins] @ start[origins]) for array in found[:3])
    if value == -math.inf:
        return Measure(value=value, interval=UNBOUNDED, status=Status.ENDLESS)
    rounding = 2.0**-50 * abs(value)
    return Measure(
        value=value,
        interval=(low - rounding, high + rounding),
        status=Status.OK if found.converged else Status.NOT_CONVERGED,
    )


def solve_model(model: Model, plan: Plan) -> Solution:
    began, system = clock.now(), system_of(model)
    found = _bounded(model, system, plan)
    reward, values, averaged = _from_start(found, model.start), found.values, model.objective == "average"
    if averaged and not model.episodic and np.ptp(found.estimate) == 0:  # Else each class already has its own anchor.
        values = values - values[a_recurrent_state(system.following(found.policy))]
    status = Status.UPPER_BOUND if model.partly_observed else Status.OPTIMAL
    return Solution(
        objective=model.objective,
        discount=model.discount,
        reward=reward.value,
        interval=reward.interval,
        status=status if reward.status is Status.OK else reward.status,
        coverage=1.0,
        seconds=clock.now() - began,
        policy=lookup_policy(model, found.policy),
        values=values,
        gains=found.estimate if averaged else None,
        model=model,
        method=plan.used if plan.method == "auto" else plan.method,
        iterations=plan.iterations,
        states=model.state_count,
    )


def lookup_policy(model: Model, pairs: Array) -> Policy:
    """The policy that takes each state's pair. It sees the whole state if observations do not tell states apart."""
    if model.sights is None or model.partly_observed:
        spaces = Spaces(model.state, model.spaces.actions, model.spaces.masked, model.state_labels)
        spaces = model.spaces if model.spaces.offers else spaces
        live = np.flatnonzero(pairs >= 0)
        if model.source is not None:  # Copies of a state have the same future, so one speaks for all.
            live = live[np.unique(model.origins[live], return_index=True)[1]]
        return LookupPolicy(spaces, np.zeros(0), model.states[live], model.pair_actions[pairs[live]])
    choices = np.repeat(model.pair_actions[pairs], np.diff(model.sights.first))
    return LookupPolicy(model.spaces, np.zeros(0), model.sights.observations[model.sights.shown], choices)


def evaluate_chances(model: Model, chances: Floats, watcher: object = None, measures: bool = True) -> Evaluation:
    """The figures of the policy that takes each pair with this chance."""
    began, chain = clock.now(), chain_of(model, chances)

    def figure(per_pair: Floats) -> Measure:
        system = chain.system._replace(rewards=chain.mean(per_pair))
        if not len(system.rewards):
            return Measure(value=0.0, interval=(0.0, 0.0), status=Status.OK)
        plan = plan_for(system.rewards, watcher=watcher)
        try:
            return _from_start(_bounded(model, system, plan, chain.first_pairs, chain.start), chain.start)
        except NoAnswerError:
            return Measure(value=math.nan, interval=UNBOUNDED, status=Status.ENDLESS)

    reward = figure(model.rewards)
    return Evaluation(
        objective=model.objective,
        discount=model.discount,
        reward=reward.value,
        interval=reward.interval,
        status=reward.status,
        coverage=1.0,
        measures={name: figure(per_pair) for name, per_pair in model.measures.items() if measures},
        seconds=clock.now() - began,
    )


def with_gains(score: Evaluation, first: Evaluation) -> Evaluation:
    def gains(value: float, interval: tuple[float, float], base: float, of_base: tuple[float, float]) -> dict[str, Any]:
        return {"gain": value - base, "gain_interval": (interval[0] - of_base[1], interval[1] - of_base[0])}

    measures = {
        name: dataclasses.replace(
            own, **gains(own.value, own.interval, first.measures[name].value, first.measures[name].interval)
        )
        for name, own in score.measures.items()
    }
    return dataclasses.replace(
        score, measures=measures, **gains(score.reward, score.interval, first.reward, first.interval)
    )
