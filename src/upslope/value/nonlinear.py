"""TD(λ) and the residual gradient for networks and users' own functions, in small batches of steps."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from upslope.core.arrays import Floats
from upslope.core.blame import describe
from upslope.core.errors import ProblemError
from upslope.core.jit import kernel
from upslope.functions.network import differentiated, standardising
from upslope.value.settling import Rule
from upslope.value.transitions import Chunk

PullBack = Callable[[Floats], Floats]
_BATCH, _ADAM_STEP = 512, 0.03


@dataclass(frozen=True, eq=False)
class Differentiable:
    """A value function of the user's own. Both functions take the weights and (count, numbers) observations."""

    value: Callable[[Floats, Floats], Any]  # gives (count,)
    gradient: Callable[[Floats, Floats], Any]  # gives (count, weights)
    weights: Any  # to start from


@kernel
def _sum_backward(terms: Floats, decays: Floats) -> None:
    for lane in range(terms.shape[0]):
        for row in range(terms.shape[1] - 2, -1, -1):
            terms[lane, row] += decays[lane, row] * terms[lane, row + 1]


class _BatchRule(Rule):
    """Δw = Σₜ ∇v(xₜ) Σₖ (γλ)ᵏ δₜ₊ₖ, the forward view of TD(λ), with each sum cut at the end of the batch.

    A given step size multiplies Δw. Otherwise Adam (Kingma and Ba, 2015) scales it.
    """

    linear_values, chunk_floor, sparsity = False, _BATCH, 30.0

    def __init__(self, form: Any, weights: Floats, step_size: float | None, lam: float, twice: bool) -> None:
        self.form, self.weights, self.step_size, self.lam, self.twice = form, weights, step_size, lam, twice
        self._moments, self._batches = np.zeros((2, len(weights))), 0
        self._reach = _ADAM_STEP * np.maximum(np.abs(weights), 1.0)

    @abstractmethod
    def differentiated(self, weights: Floats, points: Floats) -> tuple[Floats, PullBack]:
        """The values, and the function from a signal for each to Σ signal · ∇ value."""

    def values(self, weights: Floats, points: Floats) -> Floats:
        return self.differentiated(weights, points)[0]

    def learn(self, chunk: Chunk, rewards: Floats, pace: float) -> float:
        total = 0.0
        for rows in np.array_split(np.arange(rewards.shape[1]), max(1, rewards.size // _BATCH)):
            at = np.s_[:, rows[0] : rows[-1] + 1]
            values, pull_back = self.differentiated(self.weights, chunk.points[chunk.here[at].ravel()])
            ahead = self.values(self.weights, chunk.points[chunk.there[at].ravel()])
            errors = rewards[at] + chunk.discounts[at] * ahead.reshape(-1, len(rows)) - values.reshape(-1, len(rows))
            errors *= chunk.ratios[at]
            total += errors.sum()
            _sum_backward(errors, self.lam * chunk.ratios[at] * chunk.links[at])
            change = pull_back(errors.ravel())
            if self.twice:
                pull_other = self.differentiated(self.weights, chunk.points[chunk.other[at].ravel()])[1]
                change -= pull_other((errors * chunk.other_discounts[at]).ravel())
            self.weights += self.step_size * change if self.step_size else pace * self._adam(change)
            if not np.isfinite(self.weights).all():
                break
        return total

    def _adam(self, change: Floats) -> Floats:
        keep, self._batches = np.array([[0.9], [0.99]]), self._batches + 1
        self._moments = keep * self._moments + (1 - keep) * np.array([change, change**2])
        mean, square = self._moments / (1 - keep**self._batches)
        return self._reach * mean / np.sqrt(np.where(square > 0, square, 1.0))


class NetworkRule(_BatchRule):
    """The first chunk fixes the scales of the inputs, and the first with any reward that of the output."""

    form: Sequence[int]  # the layers' widths
    _inputs: tuple[Floats, Floats] | None = None
    _output = 0.0

    def learn(self, chunk: Chunk, rewards: Floats, pace: float) -> float:
        if self._inputs is None:
            self._inputs = standardising(chunk.points)
        if not self._output:
            returns = rewards.copy()
            _sum_backward(returns, chunk.links * (0.9 if (chunk.discounts == 1).all() else 1.0))
            self._output = float(np.sqrt(np.mean(returns**2)))
        return super().learn(chunk, rewards, pace)

    def differentiated(self, weights: Floats, points: Floats) -> tuple[Floats, PullBack]:
        (centre, spread), scale = self._inputs or (0.0, 1.0), self._output or 1.0
        outputs, pull_back = differentiated(weights, self.form, (points - centre) / spread)
        # In units of the output's scale, so that a step size does not depend on that of the rewards.
        return scale * outputs[:, 0], lambda signals: pull_back(signals[:, None] / scale)


class OwnRule(_BatchRule):
    form: Differentiable

    def _call(self, name: str, weights: Floats, points: Floats, *shape: int) -> Floats:
        function = getattr(self.form, name)
        try:
            result = np.asarray(function(weights.copy(), points), np.float64)
        except OverflowError:
            return np.full(shape, np.inf)
        except Exception as error:
            raise ProblemError(f"the {name} function failed: {describe(error, function)}") from error
        if result.shape != shape:
            raise ProblemError(f"the {name} function gave shape {result.shape}, not {shape}")
        return result

    def differentiated(self, weights: Floats, points: Floats) -> tuple[Floats, PullBack]:
        values = self._call("value", weights, points, len(points))
        return values, lambda signals: signals @ self._call("gradient", weights, points, len(points), len(weights))
