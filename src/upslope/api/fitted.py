"""`fitted_value_iteration` and `max_norm_expansion`."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from upslope.api.worlds import prepare
from upslope.core.arrays import Floats
from upslope.core.errors import InputError, notice, require, unknown
from upslope.exact.enumeration import MAX_INTERPRETED_STATES, MAX_STATES
from upslope.functions.averagers import AVERAGERS, Neighbours
from upslope.problem.contract import Problem
from upslope.problem.world import World
from upslope.results.fitted import Fit
from upslope.results.origin import Origin
from upslope.value.fitted import Fitter
from upslope.value.fitted_outcomes import too_large
from upslope.value.fitted_regression import expansion_of, own_copy
from upslope.value.fitted_sample import Sampler


def fitted_value_iteration(
    problem: Any,
    averager: str | None = None,
    *,
    regressor: Any = None,
    points: Any = None,
    bounds: Any = None,
    neighbours: int | None = None,
    draws: int | None = None,
    solver: str = "auto",
    tolerance: float | None = None,
    max_iterations: int | None = None,
    max_states: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    discount: float | None = None,
    average: bool = False,
    progress: Callable[[str], None] | None = None,
) -> Fit:
    """Plan on continuous states: v(xᵢ) ← max_a E[r + γ f(x′)] at sample points, where f fits v (Gordon, 1995).

    `averager` is multilinear, simplex, aggregation or neighbours, all of which converge. A `regressor` with `fit` and
    `predict` takes its place as f, and may diverge. `points` is a count, a count for each axis, or the states
    themselves, one in each row; by default the sample grows until the simulated reward stops improving.
    """
    world = prepare(problem, discount=discount, average=average)
    _check_visible(world)
    for name, count in (("neighbours", neighbours), ("draws", draws), ("max_iterations", max_iterations)):
        require(count is None or (isinstance(count, int) and count > 0), f"{name} must be a whole number from 1")
    most = max_states or (MAX_STATES if world.compiled else MAX_INTERPRETED_STATES)
    require(0 < most < 2**30, "max_states must be from 1 to a billion")
    box, sample = world.bounds if bounds is None else _box(world, bounds), _sample(world, points)
    scattered = isinstance(sample, np.ndarray)
    if averager is None:
        loose = scattered or neighbours or (box is None and not isinstance(sample, list))
        averager = Neighbours.name if loose else "multilinear" if len(world.state.kinds) <= 2 else "simplex"
    require(averager in AVERAGERS, unknown("averager", str(averager), AVERAGERS))
    require(averager == Neighbours.name or not scattered, f"{averager} needs a grid: give points as counts")
    require(averager == Neighbours.name or not neighbours, "neighbours goes only with the neighbours averager")
    sampler = Sampler(world, averager, box, neighbours, seed)
    regressor, report = None if regressor is None else own_copy(regressor), progress or (lambda words: None)
    fitter = Fitter(world, regressor, draws, solver, tolerance, max_iterations, int(most), seed, threads, report)
    if sample is None:
        result = fitter.measured(*fitter.refine(sampler))
    else:
        if scattered and len(sample) > most:
            raise too_large(world, f"{len(sample):,} points")
        trial = fitter.fit(sampler.on(sample) if scattered else sampler.averager(sample, int(most)))
        result = fitter.measured(trial, trial.fitted.status)
    if not result.status.trustworthy:
        notice(f"the result is not to be trusted ({result.status}): {result.cause or result.status.message}")
    options = {"regressor": regressor, "points": points, "bounds": bounds, "neighbours": neighbours, "draws": draws}
    options |= {"solver": solver, "tolerance": tolerance, "max_iterations": max_iterations, "max_states": max_states}
    options |= {"seed": seed, "discount": discount, "average": average or None}
    return dataclasses.replace(
        result, origin=Origin.of("fitted_value_iteration", world, [], [problem, averager], options)
    )


def max_norm_expansion(regressor: Any, points: Any, values: Any = None, at: Any = None) -> float:
    """How many times a change of the targets at `points` can grow in the fit, as seen there or `at` other places.

    It is a lower bound, measured around `values` (0 by default). Above 1, fitted value iteration may diverge.
    """
    sample = _rows(points, "points")
    places = sample if at is None else _rows(at, "at")
    targets = np.zeros(len(sample)) if values is None else _numbers(values, "values")
    require(targets.shape == (len(sample),), f"values must be {len(sample)} numbers, one for each point")
    require(places.shape[1] == sample.shape[1], f"at must be rows of {sample.shape[1]} numbers, like points")
    return expansion_of(own_copy(regressor), sample, targets, places)


def _check_visible(world: World) -> None:
    require(
        isinstance(world.problem, Problem),
        f"fitting steps from states of its own choice, so it needs an up.Problem, which {world.name} is not",
    )
    block = world.looked_at_samples()
    require(
        np.array_equal(block.observations[0, :, : block.lanes], block.states[0, :, : block.lanes]),
        f"{world.name} may be partly observed: its `observe` does not show the state, which fitted value iteration "
        "acts on. Remove `observe`, or use `train`.",
    )


def _numbers(given: Any, name: str) -> Floats:
    try:
        numbers = np.array(given, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be an array of numbers") from None
    require(numbers.size and np.isfinite(numbers).all(), f"{name} must hold some numbers, all finite")
    return numbers


def _rows(given: Any, name: str) -> Floats:
    rows = _numbers(given, name)
    require(rows.ndim in (1, 2), f"{name} must have one point in each row")
    return rows.reshape(len(rows), -1)


def _box(world: World, bounds: Any) -> Floats:
    box, names = np.atleast_2d(_numbers(bounds, "bounds")), world.state.names
    fits = box.shape == (len(names), 2) and (box[:, 0] <= box[:, 1]).all()
    require(fits, f"bounds must be (low, high) for each of {', '.join(names)}")
    return box


def _sample(world: World, points: Any) -> Any:
    """None, a count, a list of counts, or an array of states."""
    if points is None:
        return None
    numbers, names = _numbers(points, "points"), world.state.names
    counts = numbers.shape in ((), (len(names),)) and ((numbers >= 1) & (numbers == np.rint(numbers))).all()
    if counts:
        return [int(count) for count in numbers] if numbers.ndim else int(numbers)
    require(
        numbers.shape[1:] == (len(names),),
        f"points must be a count, a count for each of {', '.join(names)}, or states in rows of {len(names)} numbers",
    )
    require(world.state.holds(numbers.T), "points must have whole numbers in int fields, and 0 or 1 in bool fields")
    return numbers
