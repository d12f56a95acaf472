"""Solves a surveyed model.

Unsampled moves and an edge can leave one nearly reducible, where an exact average or total is ill-conditioned. A slight
discount cures that, and with a horizon far beyond the mixing time it leaves the best choices as they are.
"""

from collections.abc import Callable
from typing import NamedTuple, cast

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.core.errors import UpslopeError
from upslope.exact.iteration import Iteration, Plan
from upslope.exact.solver import plan_for, solve_model
from upslope.exact.system import restarting, system_of
from upslope.model.table import Model
from upslope.policy.lookup import LookupPolicy

_TOLERANCE, _MOST_ITERATIONS = 1e-6, 60  # the first is a share of the rewards' span
_LEAST_TIME = 1e-3  # of the mean; it keeps a cycle that takes no time solvable


class Planned(NamedTuple):
    choices: Array  # each state's action, or -1
    values: Floats
    advantages: Floats  # for each of the model's pairs


def solved_exactly(model: Model, watcher: Callable[..., None]) -> Array | None:
    """Each state's best action, or -1; None if that is not soon proven."""
    try:
        best = solve_model(model, plan_for(model.rewards, max_iterations=2 * _MOST_ITERATIONS, watcher=watcher))
    except UpslopeError:
        return None
    choices = np.full(model.state_count, -1)
    choices[~model.terminal] = cast(LookupPolicy, best.policy).choices
    return choices if best.status.trustworthy else None


def solved_roughly(
    model: Model, horizon: float, shares: Floats, values: Floats, watcher: Callable[..., None]
) -> Planned:
    """`shares` are the states' visits, and `values` a guess."""
    system, count = system_of(model), len(model.rewards)
    origins, visits = np.arange(count), shares[model.pair_states] / np.diff(model.first_pair)[model.pair_states]
    span = float(np.sqrt(np.cov(model.rewards, aweights=visits + 1e-12, ddof=0))) or float(np.ptp(model.rewards)) or 1.0
    if model.objective == "average":
        time = float(visits @ system.times / visits.sum()) or 1.0
        level = float(visits @ model.rewards / visits.sum()) / time
        system = system._replace(rewards=system.rewards - level * system.times)  # Small values keep their digits.
        if model.episodic:
            system, origins = restarting(system, model.start)
        leaks = -np.expm1(-np.maximum(system.times / time, _LEAST_TIME) / horizon)
    else:
        leaks = np.full(count, 1e-2 / horizon)
    system = system._replace(
        weights=system.weights * np.repeat(1 - leaks, np.diff(system.first_outcome)),
        leaks=system.leaks + leaks * (1 - system.leaks),
        times=np.zeros(len(leaks)),
    )
    iteration = Iteration(system, Plan(max_iterations=_MOST_ITERATIONS, watcher=watcher))
    iteration.values[: len(values)] = values * ~system.ended[: len(values)]
    iteration.run(_TOLERANCE * span / system.leaks.mean())
    values, pairs = iteration.values, iteration.policy[: model.state_count]
    onward = system.scale * np.add.reduceat(system.weights * values[system.targets], system.first_outcome[:-1])
    pairs = np.where(pairs >= 0, origins[pairs], -1)
    worths = (system.rewards + onward)[origins >= 0]
    choices = np.where(pairs >= 0, model.pair_actions[pairs], -1)
    return Planned(choices, values[: model.state_count], worths - worths[pairs[model.pair_states]])
