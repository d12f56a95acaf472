"""`solve` and `build_model`."""

import dataclasses
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from upslope.api.problems import load_problem
from upslope.api.worlds import prepare
from upslope.core import clock
from upslope.core.errors import InputError, require, unknown
from upslope.core.files import PathLike
from upslope.core.runs import owners
from upslope.exact.enumeration import model_of
from upslope.exact.solver import METHODS, plan_for, solve_model
from upslope.formats.policy_table import write_policy_table
from upslope.model.table import Model
from upslope.policy.lookup import LookupPolicy
from upslope.problem.world import World
from upslope.results.origin import Origin
from upslope.results.records import Solution, warn_if_untrustworthy

Reporter = Callable[[str], None]


def build_model(
    problem: Any,
    *,
    discount: float | None = None,
    average: bool = False,
    max_states: int | None = None,
    progress: Reporter | None = None,
) -> Model:
    """List every state that a problem can reach, with all its outcomes. Raises TooLargeError past `max_states`."""
    source = problem if isinstance(problem, World) else load_problem(problem)
    if isinstance(source, Model):
        return source.with_objective(discount, average)
    world = prepare(source, discount=discount, average=average)

    def watcher(expanded: int, found: int) -> None:
        if progress:
            progress(f"{found:,} states found, {expanded:,} expanded")

    return model_of(world, max_states, watcher)


def solve(
    problem: Any,
    method: str = "auto",
    *,
    discount: float | None = None,
    average: bool = False,
    tolerance: float | None = None,
    max_iterations: int | None = None,
    max_states: int | None = None,
    progress: Reporter | None = None,
    **settings: Any,
) -> Solution:
    """The best policy, with bounds at most `tolerance` apart on every state's value, or as close as rounding allows.

    `method` is auto, value, policy, modified, krylov or linear. Reaching `max_iterations` gives `not_converged`.
    The method fitted is `fitted_value_iteration`, for continuous states, and takes its `settings`.
    """
    method, methods = str(method).lower(), (*METHODS, "fitted")
    require(method in methods, "" if method in methods else unknown("method", method, methods))
    if method == "fitted":
        from upslope.api.fitted import fitted_value_iteration

        settings |= {"tolerance": tolerance, "max_iterations": max_iterations, "max_states": max_states}
        known = inspect.signature(fitted_value_iteration).parameters
        for name in settings.keys() - known:
            raise InputError(unknown("setting", name, known))
        return fitted_value_iteration(problem, discount=discount, average=average, progress=progress, **settings)
    require(not settings, f"only the method fitted takes {', '.join(settings)}")
    began = clock.now()
    source = problem if isinstance(problem, World) else load_problem(problem)
    model = build_model(source, discount=discount, average=average, max_states=max_states, progress=progress)

    def watcher(iterations: int, gap: float) -> None:
        if progress:
            progress(f"iteration {iterations}, bounds {gap:.2g} apart")

    plan = plan_for(model.rewards, method, tolerance, max_iterations=max_iterations, watcher=watcher)
    result = solve_model(model, plan)
    warn_if_untrustworthy(result)
    options = {"discount": discount, "average": average or None, "tolerance": tolerance}
    options |= {"max_iterations": max_iterations, "max_states": max_states}
    seconds = result.seconds if model is problem else clock.now() - began
    return dataclasses.replace(
        result, seconds=seconds, origin=Origin.of("solve", source, [], [problem, method], options)
    )


def write_table(policy: Any, path: PathLike, problem: Any = None) -> None:
    """Write a deterministic policy as CSV. One that was not solved needs its problem, for the list of observations."""
    policy = getattr(policy, "policy", policy)
    if not isinstance(policy, LookupPolicy):
        require(getattr(policy, "nodes", 1) == 1, "a table cannot hold a controller's memory: use write_graph")
        require(problem is not None and policy.deterministic, "a table needs a deterministic policy and its problem")
        model = build_model(problem)
        policy.spaces.check_fits(model.spaces)
        observations = model.seen.observations[model.seen.shown]
        choices = policy.probabilities(observations, model.masks(owners(model.seen.first))).argmax(axis=1)
        rows = np.unique(np.column_stack([observations, choices]), axis=0)
        return write_policy_table(path, policy.spaces, rows[:, :-1], rows[:, -1].astype(np.int64))
    return write_policy_table(path, policy.spaces, policy.observations, policy.choices)
