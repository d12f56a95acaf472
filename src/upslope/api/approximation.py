"""Where each way of fitting linear values ends up, computed exactly from a model.

`features` are as for a policy, or a (states, features) array that follows `model.states`. `weighting` is stationary,
uniform, flows, optimal-flows, or a number for each state. The options are `discount`, `average` and `max_states`.
"""

import dataclasses
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypedDict, Unpack

import numpy as np

from upslope.api.planning import build_model
from upslope.api.policies import playable
from upslope.api.worlds import prepare
from upslope.core.errors import NoAnswerError, notice, require
from upslope.core.layout import NUMBERS
from upslope.core.threads import one_blas_thread
from upslope.exact.induced import pair_chances
from upslope.functions.families import Domain
from upslope.results.approximation import Approximation, Approximations, ExpectedUpdate
from upslope.simulation.choices import chooser_of
from upslope.value import projected
from upslope.value.assessment import assess, in_turns
from upslope.value.projected import Fit
from upslope.value.weighted import Task, Weighted, feature_table

_TURNS = 50


class Options(TypedDict, total=False):
    discount: float | None
    average: bool
    max_states: int | None


def _task(
    problem: Any,
    policy: Any,
    features: Any,
    *,
    discount: float | None = None,
    average: bool = False,
    max_states: int | None = None,
) -> Task:
    world = prepare(problem, discount=discount, average=average)
    choose, model = chooser_of(world, playable(world, policy)), build_model(world, max_states=max_states)
    bounds = None if world.observed else world.bounds
    table, basis = feature_table(
        model, Domain(world.spaces.observation, model.seen.observations, bounds, world.problem), features
    )
    return Task(model, pair_chances(model, choose), table, basis)


def _lambda(lam: Any) -> float:
    require(isinstance(lam, NUMBERS) and 0 <= lam <= 1, f"lam must be from 0 to 1, not {lam!r}")
    return float(lam)


def _turn_count(count: Any) -> int:
    require(isinstance(count, int | np.integer) and count > 0, f"max_turns must be positive and whole, not {count!r}")
    return int(count)


def _td(on: Weighted, lam: float) -> Fit:
    return projected.temporal_difference(on, lam)[1]


def _collocated(on: Weighted, states: Any) -> Fit:
    model = on.task.model
    chosen = projected.telling_states(on) if states is None else np.atleast_1d(np.array(states, object))
    sound = len(chosen) and all(isinstance(s, int | np.integer) and 0 <= s < model.state_count for s in chosen)
    sound = sound and not any(isinstance(state, bool) for state in chosen)
    require(sound, f"states must list rows of model.states, as whole numbers from 0 to {model.state_count - 1}")
    chosen = chosen.astype(np.int64)
    require(not model.terminal[chosen].any(), "a terminal state has no Bellman equation to satisfy")
    return projected.collocation(on.task.weighted(np.bincount(chosen, minlength=model.state_count)))


def _noticed(found: Approximation) -> Approximation:
    if not found.status.trustworthy:
        notice(f"{found.method} is not to be trusted: {found.status.message}")
    return found


def _fitted(task: Task, weighting: Any, method: str, fit: Callable[[Weighted], Fit]) -> Approximation:
    with one_blas_thread():
        on = task.weighted(weighting)
        return _noticed(assess(on, fit(on), method))


def expected_update(
    problem: Any,
    policy: Any,
    features: Any,
    *,
    lam: float = 0.0,
    weighting: Any = "stationary",
    **options: Unpack[Options],
) -> ExpectedUpdate:
    """The mean TD(λ) update when states are drawn by the weighting, and whether small steps along it converge."""
    lam, task = _lambda(lam), _task(problem, policy, features, **options)
    with one_blas_thread():
        return projected.temporal_difference(task.weighted(weighting), lam)[0]


def td_fixed_point(
    problem: Any,
    policy: Any,
    features: Any,
    *,
    lam: float = 0.0,
    weighting: Any = "stationary",
    **options: Unpack[Options],
) -> Approximation:
    """The weights at which the expected TD(λ) update is 0. If they are `unstable`, LSTD finds them but TD does not."""
    fit = partial(_td, lam=_lambda(lam))
    return _fitted(_task(problem, policy, features, **options), weighting, f"td({lam:g})", fit)


def bellman_minimum(
    problem: Any, policy: Any, features: Any, *, weighting: Any = "uniform", **options: Unpack[Options]
) -> Approximation:
    """The weights of least squared Bellman error: by default plain, or else weighted."""
    return _fitted(_task(problem, policy, features, **options), weighting, "bellman", projected.bellman_minimum)


def bellman_in_turns(
    problem: Any, policy: Any, features: Any, *, max_turns: int = _TURNS, **options: Unpack[Options]
) -> Approximation:
    """`bellman_minimum` under a policy's flows, then under those of the greedy policy, until a policy comes back."""
    max_turns, task = _turn_count(max_turns), _task(problem, policy, features, **options)
    with one_blas_thread():
        return _noticed(in_turns(task, max_turns))


def collocation(
    problem: Any,
    policy: Any,
    features: Any,
    states: Any = None,
    *,
    weighting: Any = "uniform",
    **options: Unpack[Options],
) -> Approximation:
    """The weights that satisfy the Bellman equations at some rows of `model.states`, by default well-spread ones.

    The weighting measures the error and guides that default.
    """
    task = _task(problem, policy, features, **options)
    return _fitted(task, weighting, "collocation", partial(_collocated, states=states))


def value_regression(
    problem: Any, policy: Any, features: Any, *, weighting: Any = "stationary", **options: Unpack[Options]
) -> Approximation:
    """The weighted least-squares fit to the true values, which no other weights beat under that weighting."""
    return _fitted(_task(problem, policy, features, **options), weighting, "regression", projected.regression)


def compare_approximations(
    problem: Any,
    policy: Any,
    features: Any,
    *,
    lams: Sequence[float] = (0.0, 0.9),
    weighting: Any = "stationary",
    states: Any = None,
    max_turns: int = _TURNS,
    **options: Unpack[Options],
) -> Approximations:
    """Every method's weights, all judged against this policy's true values under one weighting."""
    lambdas, max_turns = [_lambda(lam) for lam in np.atleast_1d(np.array(lams, object))], _turn_count(max_turns)
    task = _task(problem, policy, features, **options)

    def bellman(weighting: str) -> Callable[[Weighted], Fit]:
        return lambda _: projected.bellman_minimum(task.weighted(weighting))

    methods: dict[str, Callable[[Weighted], Fit]] = {
        "regression": projected.regression,
        **{f"td({lam:g})": partial(_td, lam=lam) for lam in lambdas},
        "bellman": bellman("uniform"),
        "bellman-weighted": projected.bellman_minimum,
        "bellman-flows": bellman("flows"),
        "bellman-optimal-flows": bellman("optimal-flows"),
        "collocation": partial(_collocated, states=states),
    }
    fits, skipped = {}, {}
    with one_blas_thread():
        on = task.weighted(weighting)
        for name, fit in methods.items():
            try:
                fits[name] = assess(on, fit(on), name)
            except NoAnswerError as error:
                skipped[name] = str(error)
        last = in_turns(task, max_turns)
        judged = assess(on, Fit(last.weights, last.rank, last.status), last.method)
        # Its greedy policy depends on the gain and the ties of its own turn.
        kept = {name: getattr(last, name) for name in ("policy", "greedy_reward", "turns", "cycle")}
        fits[last.method] = dataclasses.replace(judged, **kept)
        return Approximations(reward=task.markov.reward, fits=fits, skipped=skipped)
