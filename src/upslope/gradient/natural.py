"""Natural gradients for a network, by Kronecker factors of its Fisher matrix.

A layer's block of the Fisher matrix is taken to be G ⊗ A, the second moments of its outputs' slopes and of its inputs
(Martens and Grosse, 2015; Wu et al., 2017), so the natural gradient is G⁻¹ ∇ A⁻¹. Inputs count by how much their slopes
do, which keeps A true once only the states near a decision's boundary matter.
"""

from collections.abc import Sequence

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.functions.network import activities_of, layers_of, outputs_of
from upslope.policy.base import softmax
from upslope.policy.gaussian import SPREAD

_DAMPING, _INPUT_DAMPING = 0.03, 5e-3
_MEMORY = 0.6  # the weight of earlier samples in the factors
_LONGEST_MOVE = 0.1  # of a hidden unit's input, root mean square
_WIDEST_FULL = 300  # a wider layer keeps only the diagonal of G


class Climber:
    """A network's parameters, and the steps that move them: a softmax policy's given masks, else a regression's."""

    def __init__(self, widths: Sequence[int], parameters: Floats, centre: Floats, scale: Floats) -> None:
        self.widths, self.parameters, self.centre, self.scale = tuple(widths), parameters.copy(), centre, scale
        self._layers = layers_of(self.parameters, widths)
        self._direction = np.zeros(len(parameters))
        self._moves = layers_of(self._direction, widths)
        self._moments: list[list[Floats]] = []
        self._inverses: list[tuple[Floats, Floats]] = []
        self._promised = 0.0
        self.gaussian = False  # whether a policy's outputs are means and logarithms of spreads
        self.fixed = 0  # how many of the first layer's last units never move
        self.straying = 1.0  # a typical state's chance of other than its likeliest action

    def take_sample(self, points: Floats, masks: Array | None) -> None:
        self._sample: tuple[Array, Array | None] = ((points - self.centre) / self.scale).astype(np.float32), masks

    def refresh(self, generator: np.random.Generator) -> None:
        """Estimate the factors again, on the sample."""
        inputs, masks = self._sample
        *activities, outputs = activities_of(self.parameters.astype(np.float32), self.widths, inputs)
        outputs = outputs.astype(np.float64)
        chances = None if masks is None or self.gaussian else softmax(np.where(masks, outputs, -np.inf))
        slopes: Array = np.ones(outputs.shape)
        if self.gaussian:
            slopes = _gaussian_roots(outputs) * (2.0 * generator.integers(2, size=outputs.shape, dtype=np.int8) - 1)
        if masks is not None and chances is not None and (open_ := masks.sum(axis=1) > 1).any():
            self.straying = float(np.median(1 - chances[open_].max(axis=1)))
        if chances is not None:  # Noise whose covariance is each point's Fisher matrix, diag(p) − ppᵀ.
            noise = np.sqrt(chances) * (2.0 * generator.integers(2, size=chances.shape, dtype=np.int8) - 1)
            slopes = noise - chances * noise.sum(axis=1, keepdims=True)
        moments = []
        for layer, activity in zip(reversed(self._layers), reversed(activities), strict=True):
            sizes, extended = (slopes**2).sum(axis=1), np.column_stack([activity, np.ones(len(activity))])
            shares = 0.9 * sizes / (sizes.sum() + 1e-300) + 0.1 / len(sizes)
            of_slopes = slopes.T @ slopes if len(layer) <= _WIDEST_FULL else (slopes**2).sum(axis=0)
            moments.append([of_slopes / len(sizes), (extended.T * shares) @ extended])
            if activity is not inputs:
                slopes = slopes @ layer[:, :-1] * (1.0 - activity**2)
                slopes[:, slopes.shape[1] - self.fixed :] = 0.0
        moments.reverse()
        for new, old in zip(moments, self._moments, strict=False):
            new[:] = [(1 - _MEMORY) * fresh + _MEMORY * kept for fresh, kept in zip(new, old, strict=True)]
        self._moments = moments
        self._inverses = [
            (_slope_inverse(slope), _input_inverse(held, k == 0)) for k, (slope, held) in enumerate(moments)
        ]

    def curvature(self, move: Floats) -> float:
        """Twice the divergence that a move causes on the sample, to second order in the outputs."""
        inputs, masks = self._sample[0][::2], self._sample[1]
        before, after = (
            outputs_of(at.astype(np.float32), self.widths, inputs) for at in (self.parameters, self.parameters + move)
        )
        change = after - before
        if masks is None or self.gaussian:
            change *= _gaussian_roots(before + change / 2) if self.gaussian else 1.0
            return float(np.vdot(change, change)) / len(inputs)
        chances = softmax(np.where(masks[::2], before + change / 2, -np.inf))
        change -= np.einsum("na,na->n", chances, change)[:, None]
        return float(np.vdot(chances * change, change)) / len(inputs)

    def natural(self, gradient: Floats) -> float:
        """Aim the next `step` along F⁻¹g, and return gᵀF⁻¹g."""
        first, self._promises = 0, []
        for move, (of_slopes, of_inputs) in zip(self._moves, self._inverses, strict=True):
            slopes = gradient[first : first + move.size].reshape(move.shape)
            right = slopes @ of_inputs
            move[:] = of_slopes @ right if of_slopes.ndim == 2 else of_slopes[:, None] * right
            move[len(move) - (0 if first else self.fixed) :] = 0.0
            self._promises.append(float(np.vdot(slopes, move)))
            first += move.size
        self._gradient, self._promised = gradient, sum(self._promises)
        return self._promised

    def step(self, size: float, divergence: float = np.inf) -> None:
        """Move by `size` times the natural gradient, but by no more than this Kullback-Leibler divergence."""
        if not self._promised > 0:
            return
        for depth, (move, promised) in enumerate(zip(self._moves, self._promises, strict=True)):
            move *= min(size, (2 * divergence / (abs(promised) + 1e-300)) ** 0.5)
            if depth < len(self._moves) - 1:
                reach = float(np.vdot(move @ self._moments[depth][1], move) / len(move)) ** 0.5
                move *= min(1.0, _LONGEST_MOVE / (reach + 1e-300))
        # The factors ignore how layers interact, so the true curvature along the move has the last word.
        curvature, slope = self.curvature(self._direction) + 1e-300, float(self._gradient @ self._direction)
        self.parameters += min(1.0, size * slope / curvature, (2 * divergence / curvature) ** 0.5) * self._direction


def _gaussian_roots(outputs: Floats) -> Floats:
    """The roots of a Gaussian's Fisher matrix, which is diagonal: 1/σ for a mean, and √2 for log σ."""
    logs = outputs[:, outputs.shape[1] // 2 :]
    return np.hstack([np.exp(-logs) / SPREAD, np.full(logs.shape, 2**0.5)])


def _slope_inverse(moment: Floats) -> Array:
    damping = _DAMPING * float(moment.diagonal().mean() if moment.ndim == 2 else moment.mean())
    if damping < 1e-100:  # Nothing depends on this layer yet.
        return np.zeros(len(moment))
    return np.linalg.inv(moment + damping * np.eye(len(moment))) if moment.ndim == 2 else 1.0 / (moment + damping)


def _input_inverse(moment: Floats, is_first: bool) -> Array:
    """The first layer is damped input by input, so that it does not matter how the inputs were scaled."""
    variances = np.maximum(moment.diagonal() - moment[-1] ** 2, 0.0)[:-1]
    damping = _INPUT_DAMPING * (variances + 1e-2 if is_first else np.full(len(variances), variances.mean() + 1e-3))
    return np.linalg.inv(moment + np.diag(np.append(damping, 0.0)))
