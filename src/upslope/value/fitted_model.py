"""Fitted value iteration with an averager is exact value iteration on a derived finite model (Gordon, 1995).

Its states are the sample points, and a step to x′ goes on to point j with chance wⱼ(x′):
P(j | i, a) = E[wⱼ(x′) | xᵢ, a]. So any exact solver finds the fixed point.
"""

import itertools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.core.runs import offsets
from upslope.exact.iteration import Plan
from upslope.exact.solver import solve_model
from upslope.exact.system import system_of
from upslope.functions.averagers import Averager
from upslope.model.table import Model
from upslope.problem.world import World
from upslope.results.status import Status
from upslope.value.fitted_outcomes import Outcomes, too_large

_TERMS = 1 << 20  # weights held at once
_PATIENT = 1 - 1e-4  # the discount that stands in for a total when some points cannot end
_TINY = 1e-300


class Fitted(NamedTuple):
    """The end of one run of fitted value iteration."""

    values: Floats  # for each point
    pair_values: Floats
    status: Status
    iterations: int
    model: Model | None = None
    regressor: Any = None
    expansion: float | None = None
    cause: str | None = None


def derived_model(world: World, averager: Averager, outcomes: Outcomes, starts: Floats, most: int) -> Model:
    """An episodic model has one more state than there are points, where every real ending leads."""
    from scipy import sparse

    size, pieces, transitions = len(averager) + world.episodic, [], 0
    weigh = _weigher(averager, outcomes)
    stride = max(1, _TERMS // (averager.width * int(np.diff(outcomes.first).max())))
    pairs = len(outcomes.first) - 1
    for begin, end in itertools.pairwise([*range(0, pairs, stride), pairs]):
        first = outcomes.first[begin : end + 1]
        rows = slice(first[0], first[-1])
        points, weights = weigh(outcomes.successors[rows], outcomes.ends[rows])
        weights = weights * outcomes.chances[rows, None]
        if world.timed:  # The imaginary part carries the duration through the merging of repeats.
            weights = weights * (1 + 1j * _additive(outcomes.durations[rows, None], world.discount))
        entries = (weights.ravel(), points.ravel().astype(np.int32), (first - first[0]) * averager.width)
        table = sparse.csr_array(entries, shape=(end - begin, size))
        table.sum_duplicates()
        table.eliminate_zeros()
        pieces.append((np.diff(table.indptr), table.indices.astype(np.int32), table.data.copy()))
        if (transitions := transitions + table.nnz) > most:
            raise too_large(world, f"about {transitions * pairs // end:,} transitions")
    counts, successors, merged = (np.concatenate(column) for column in zip(*pieces, strict=True))
    points, weights = weigh(starts, np.zeros(len(starts), bool))
    return Model(
        name=world.name,
        spaces=world.spaces,
        state=world.state,
        states=np.pad(averager.points, ((0, world.episodic + 0), (0, 0))),
        start=np.bincount(points.ravel(), weights.ravel(), size) / len(starts),
        first_pair=offsets(np.pad(outcomes.masks.sum(axis=1), (0, world.episodic + 0))),
        pair_actions=np.nonzero(outcomes.masks)[1].astype(np.int32),
        rewards=outcomes.expected(outcomes.rewards),
        first_outcome=offsets(counts),
        successors=successors,
        probabilities=np.ascontiguousarray(merged.real),
        durations=_duration(merged.imag / merged.real, world.discount) if world.timed else None,
        measures={},
        episodic=world.episodic,
        discount=_TINY if world.timed and world.discount == 0 else world.discount,  # 0 has no logarithm
        averaged=world.averaged,
    )


def _additive(durations: Floats, discount: float | None) -> Floats:
    """The figure of a duration whose mean is all that the objective needs."""
    return durations if discount is None else discount**durations


def _duration(means: Floats, discount: float | None) -> Floats:
    return means if discount is None else np.log(np.clip(means, _TINY, 1.0)) / math.log(max(discount, _TINY))


def _weigher(averager: Averager, outcomes: Outcomes) -> Callable[[Floats, Array], tuple[Array, Floats]]:
    """A terminal point is worth 0. But where an episode's last step pays a prize or a penalty, slipping to such a point
    would skip that, so its weight goes to the others."""
    live = np.asarray(outcomes.masks.any(axis=1))
    last, others = outcomes.rewards[outcomes.ends], outcomes.rewards[~outcomes.ends]
    shunned = len(last) and len(others) and np.abs(last - others.mean()).max() > np.ptp(others) + 1e-9 * abs(others[0])

    def weigh(places: Floats, ends: Array) -> tuple[Array, Floats]:
        points, weights = averager.weights_in_bulk(places)
        if shunned:
            kept = weights * live[points]
            np.divide(kept, mass := kept.sum(axis=1, keepdims=True), out=weights, where=mass > 0)
        points[ends] = len(averager)
        return points, weights

    return weigh


def solved(model: Model, plan: Plan) -> Fitted:
    """The values, and Q = r − g·duration + γ P v for each pair."""
    from scipy import sparse

    solution, cause = solve_model(model, plan), None
    if not np.isfinite(solution.values).all():
        cause = "no episode surely ends from some sample points, so the sample may be too coarse or miss the goal"
        model = model.with_objective(_PATIENT)
        solution = solve_model(model, plan)
    system, values = system_of(model), solution.values
    moves = sparse.csr_array((system.weights, system.targets, system.first_outcome), (len(system.rewards), len(values)))
    pair_values = system.rewards + system.scale * (moves @ values)
    if (gains := solution.gains) is not None:
        # Moving to a class of better gain counts as if for a very long time.
        own = gains[model.pair_states]
        pair_values += (moves @ gains - own) * system.times.mean() / (1 - _PATIENT) - own * system.times
    # Of actions that tie, only the solver's own is sure to make progress.
    choices: Any = solution.policy
    chosen = np.repeat(choices.choices, np.diff(model.first_pair)[~model.terminal]) == model.pair_actions
    best = np.maximum.reduceat(pair_values, model.first_pair[:-1][~model.terminal])
    pair_values[chosen] = best + 1e-12 * np.abs(best).max()
    status = Status.NOT_CONVERGED if solution.status is Status.NOT_CONVERGED else Status.CONVERGED
    if status is Status.NOT_CONVERGED:
        cause = "the derived model was not solved within max_iterations"
    return Fitted(values[: len(values) - model.episodic], pair_values, status, plan.iterations, model, cause=cause)
