"""`analyze`, `exact_gradient` and `flows`."""

import dataclasses
from typing import Any

import numpy as np

from upslope.api.planning import Reporter, build_model
from upslope.api.policies import find_policy, label_of, playable
from upslope.api.worlds import prepare
from upslope.core import clock
from upslope.core.errors import InputError, require
from upslope.core.layout import NUMBERS
from upslope.exact.analysis import analyze_chances
from upslope.exact.flows import optimal_flows, policy_flows
from upslope.gradient.exact import Exact
from upslope.policy.base import Policy
from upslope.policy.controller import ControllerPolicy
from upslope.results.analysis import Analysis, Flows
from upslope.results.origin import Origin
from upslope.results.records import Gradient, warn_if_untrustworthy
from upslope.simulation.binding import bind
from upslope.simulation.meter import Meter
from upslope.training.exactly import chances_on


def _at(policy: Any, parameters: Any) -> Any:
    if parameters is None:
        return policy
    require(isinstance(policy, Policy), "a rule has no parameters to set")
    try:
        numbers = np.array(parameters, np.float64).ravel()
    except (TypeError, ValueError):
        raise InputError(f"parameters must be numbers, not {parameters!r}") from None
    return policy.with_parameters(numbers)


def analyze(
    problem: Any,
    policy: Any = "uniform",
    *,
    beta: float = 0.9,
    parameters: Any = None,
    discount: float | None = None,
    average: bool = False,
    features: Any = None,
    max_states: int | None = None,
    progress: Reporter | None = None,
) -> Analysis:
    """The chain of a policy or a rule: its structure, stationary distribution, mixing time, flows and gradients.

    `beta` is that of J_β and ∇_βη, and `parameters` replace the policy's own.
    """
    require(isinstance(beta, NUMBERS) and 0 <= beta < 1, f"beta must be at least 0 and below 1, not {beta!r}")
    began, world = clock.now(), prepare(problem, discount=discount, average=average)
    player = _at(playable(world, policy, features), parameters)
    played = chances_on(world, build_model(world, max_states=max_states, progress=progress), player)
    result = analyze_chances(
        *played, float(beta), None if isinstance(player, ControllerPolicy) else player, world.problem
    )
    options = {"beta": beta, "parameters": parameters, "discount": discount, "average": average or None}
    origin = Origin.of(
        "analyze", world, [player], [problem, policy], options | {"features": features, "max_states": max_states}
    )
    result = dataclasses.replace(result, name=label_of(policy), seconds=clock.now() - began, origin=origin)
    warn_if_untrustworthy(result)
    return result


def exact_gradient(
    problem: Any,
    policy: Any,
    beta: float | None = None,
    *,
    parameters: Any = None,
    discount: float | None = None,
    average: bool = False,
    features: Any = None,
    max_states: int | None = None,
) -> Gradient:
    """∇η of the objective, or with a β the ∇_βη that `gpomdp` converges to. Like it, takes the policy as stochastic."""
    world = prepare(problem, discount=discount, average=average)
    bound = _at(bind(world, find_policy(world, policy, features)), parameters)
    return Exact(world, bound, beta, Meter(), max_states).fresh(bound.parameters)


def flows(
    problem: Any,
    policy: Any = None,
    *,
    discount: float | None = None,
    average: bool = False,
    features: Any = None,
    max_states: int | None = None,
) -> Flows:
    """How often a policy takes each action in each state. Without one, the optimal flows and the policy they give."""
    began = clock.now()
    if policy is None:
        result = optimal_flows(build_model(problem, discount=discount, average=average, max_states=max_states))
    else:
        world = prepare(problem, discount=discount, average=average)
        played = chances_on(world, build_model(world, max_states=max_states), playable(world, policy, features))
        result = dataclasses.replace(policy_flows(*played), name=label_of(policy))
    warn_if_untrustworthy(result)
    return dataclasses.replace(result, seconds=clock.now() - began)
