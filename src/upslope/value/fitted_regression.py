"""Fitted value iteration with any regressor, which may diverge, and the measure of how much one exaggerates."""

import copy
import math
from typing import Any

import numpy as np

from upslope.core.arrays import Floats
from upslope.core.errors import require
from upslope.core.runs import offsets
from upslope.exact.iteration import Plan
from upslope.functions.averagers import Neighbours
from upslope.problem.world import World
from upslope.results.status import Status
from upslope.value.fitted_model import Fitted
from upslope.value.fitted_outcomes import Outcomes
from upslope.value.fitted_sample import scale_of

_PROBES, _PROBED_PLACES = 256, 4096
_EXCESS, _WINDOW = 10.0, 20  # Divergence is values this many times too large, and no progress for this many backups.
_DAMPING = 0.5  # under the average objective, which makes a periodic chain converge


def own_copy(regressor: Any) -> Any:
    methods = all(callable(getattr(regressor, name, None)) for name in ("fit", "predict"))
    require(methods and not isinstance(regressor, type), "a regressor is an object with fit(X, y) and predict(X)")
    return copy.deepcopy(regressor)


def _refit(regressor: Any, points: Floats, targets: Floats, places: Floats) -> Floats:
    regressor.fit(points, targets.copy())
    predicted = np.array(regressor.predict(places), np.float64)
    require(
        predicted.shape in ((len(places),), (len(places), 1)),
        f"the regressor's predict must give one number for each of {len(places):,} rows, not shape {predicted.shape}",
    )
    return predicted.ravel()


def expansion_of(regressor: Any, points: Floats, values: Floats, places: Floats) -> float:
    """The largest ‖fit(v + δ) − fit(v)‖∞ / ‖δ‖∞ found, which no averager takes above 1 (Gordon, 1995).

    Raising one target at a time shows the place that reacts most, and with which signs. That δ is then tried whole.
    Beyond 256 points, nearby targets move together. So it is a lower bound, and up to there exact for a linear fit.
    """
    groups = np.arange(len(points))
    if len(points) > _PROBES:
        centres = points[np.random.default_rng(0).choice(len(points), _PROBES, replace=False)]
        groups = Neighbours(centres, scale_of(points), 1).weights_in_bulk(points)[0][:, 0]
    size, base = 0.1 * float(np.ptp(values)) or 1.0, _refit(regressor, points, values, places)

    def reaction(change: Floats) -> Floats:
        return (_refit(regressor, points, values + size * change, places) - base) / size

    reactions = np.array([reaction(groups == group) for group in range(groups.max() + 1)])
    require(np.isfinite(reactions).all(), "the regressor predicts NaN or infinity from finite targets")
    signs = np.sign(reactions[:, np.abs(reactions).sum(axis=0).argmax()])
    return float(max(np.abs(reactions).max(), np.abs(reaction(signs[groups])).max()))


def regressed(world: World, regressor: Any, points: Floats, outcomes: Outcomes, starts: Floats, plan: Plan) -> Fitted:
    """v(xᵢ) ← max_a E[r + γ f(x′)], then f ← fit(x, v), from v = 0 (Boyan and Moore, 1995).

    For an average, each step is charged the gain for its duration, and values are kept relative to their mean.
    """
    regressor, averaged, live = own_copy(regressor), world.objective == "average", outcomes.masks.any(axis=1)
    first = offsets(outcomes.masks.sum(axis=1))[:-1][live]
    rewards, times = outcomes.expected(outcomes.rewards), outcomes.expected(outcomes.durations)
    kept = (1.0 if world.discount is None else world.discount) ** outcomes.durations
    decay, pay = float(outcomes.expected(kept).max()), float(np.abs(rewards).max())
    places, count = np.vstack([outcomes.successors, starts]), len(outcomes.successors)
    leak = 1.0 - decay if decay < 1 - 1e-9 else 1.0
    values, gain, reach = np.zeros(len(points)), 0.0, 0.0
    changes: list[float] = []
    status, calmest = Status.NOT_CONVERGED, (math.inf, values, rewards)
    while status is Status.NOT_CONVERGED and len(changes) < (plan.max_iterations or max(2000, int(30 / leak))):
        predicted = _refit(regressor, points, values, places)
        if not np.abs(predicted).max() < 1e100:
            require(changes, "the regressor predicts NaN or infinity from finite targets")
            status = Status.DIVERGED
            break
        ended = float(predicted[count:].mean()) if averaged else 0.0
        pair_values = (
            rewards - gain * times + outcomes.expected(kept * np.where(outcomes.ends, ended, predicted[:count]))
        )
        targets = np.full(len(points), ended)
        targets[live] = np.maximum.reduceat(pair_values, first)
        moves = targets - values
        changes.append(float(np.abs(moves).max()))
        if averaged:
            gain += _DAMPING * moves.mean() / (times.max() or 1.0)
            targets = values + _DAMPING * (moves - moves.mean())
        values, reach = targets, pay + decay * reach  # the most that so many true backups could add up to
        calmest = (changes[-1], values, pair_values) if changes[-1] <= calmest[0] else calmest
        if plan.watcher:
            plan.watcher(len(changes), changes[-1])
        stuck = len(changes) > _WINDOW and changes[-1] >= (1 - 1e-9) * max(changes[-_WINDOW - 1 : -_WINDOW // 2])
        if changes[-1] <= plan.tolerance * leak:
            status = Status.CONVERGED
        elif stuck and np.abs(values).max() > _EXCESS * reach:
            status = Status.DIVERGED
    _, values, pair_values = calmest
    probed = np.vstack([array[:: len(array) // _PROBED_PLACES + 1] for array in (points, outcomes.successors)])
    expansion = expansion_of(regressor, points, values, probed)
    regressor.fit(points, values.copy())
    cause = None if status is Status.CONVERGED else _cause(expansion, decay, changes)
    return Fitted(values, pair_values, status, len(changes), None, regressor, expansion, cause)


def _cause(expansion: float, decay: float, changes: list[float]) -> str:
    seen = f"after {len(changes):,} backups the values still moved by {changes[-1]:.3g}"
    if expansion * decay > 1 + 1e-6:
        return (
            f"{seen}. The regressor exaggerates differences {expansion:.3g} times or more, which a discount of "
            f"{decay:.3g} does not undo: use an averager"
        )
    return f"{seen}. The regressor was not seen to exaggerate, so it may be random, or need more than max_iterations"
