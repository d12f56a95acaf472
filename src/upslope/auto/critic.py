"""The critic: a network whose last layer follows LSTD(λ), and whose hidden layer takes natural TD(λ) steps.

Plain TD moves the slowest mode of a chain only by (trace length / mixing time) of a step. Multiplying its update by the
inverse of LSTD's matrix, Σ z (h − βh′)ᵀ over the hidden units h, moves every mode alike.
"""

import numpy as np

from upslope.auto.networks import hidden_for, new_climber
from upslope.auto.samples import Paths
from upslope.core.arrays import Array, Floats
from upslope.functions.network import activities_of, layers_of
from upslope.gradient.critic import CriticShape

_RIDGE, _LINEAR_RIDGE = 2e-2, 1e-4  # of the units' variance. They slow the steps, but do not move the fixed point.


class Critic:
    def __init__(self, states: Floats, generator: np.random.Generator, breadth: int, categories: bool) -> None:
        inputs = states.shape[1]
        self.network = network = new_climber(states, (breadth * hidden_for(inputs)[0] + inputs,), 1, generator)
        # One fixed, nearly linear unit for each input. Without them the values level off where visits end, and a
        # policy that trusts that never goes there.
        network.fixed = inputs
        layers_of(network.parameters, network.widths)[0][-inputs:] = 0.02 * np.eye(inputs, inputs + 1)
        self.shape = CriticShape(network.widths, tuple(network.centre), tuple(network.scale), categories)
        self.level = 0.0  # the gain, or the constant part of the values; it takes the place of the last layer's bias
        self._matrix: Floats | None = None

    def refresh(self, paths: Paths, beta: float, lam: float, generator: np.random.Generator) -> None:
        network = self.network
        network.refresh(generator)
        inputs: Array = ((paths.states - network.centre) / network.scale).astype(np.float32)
        units = activities_of(network.parameters.astype(np.float32), network.widths, np.concatenate(inputs))[1]
        units = units.reshape(*inputs.shape[:2], -1)
        going = (beta * paths.going).astype(np.float32)[:, :, None]
        traces, changes = np.ones((2, *going.shape[:2], units.shape[2] + 1), np.float32)
        traces[:, :, :-1], changes[:, :, :-1], changes[:, :, -1] = (
            units[:-1],
            units[:-1] - going * units[1:],
            paths.charges,
        )
        for row in range(1, len(traces)):
            traces[row] += np.float32(lam) * going[row - 1] * traces[row - 1]
        matrix = (traces.reshape(going.size, -1).T @ changes.reshape(going.size, -1)).astype(np.float64) / going.size
        self._matrix = matrix if self._matrix is None else 0.7 * self._matrix + 0.3 * matrix
        variances = units[-1].var(axis=0).astype(np.float64)
        ridge = np.full(len(variances), _RIDGE * (variances.mean() + 1e-3))
        ridge[-network.fixed :] = _LINEAR_RIDGE * (variances[-network.fixed :] + 1e-6)
        self._inverse = np.linalg.inv(self._matrix + np.diag(np.append(ridge, 0.0 if matrix[-1, -1] else 1.0)))

    def step(self, gradient: Floats, size: float, reach: float) -> None:
        """`reach` caps the root mean square change of the values, by each layer."""
        network, last = self.network, len(self._inverse)
        solved, move = size * (self._inverse @ gradient[-last:]), np.zeros(len(gradient))
        move[-last:-1], gradient[-last:] = solved[:-1], 0.0
        network.natural(gradient)
        network.step(min(0.5, 5 * size), reach**2 / 2)
        share = min(1.0, reach / (network.curvature(move) + 1e-300) ** 0.5)
        network.parameters += share * move
        self.level += share * solved[-1]

    def centre(self, mean: float, worth: float) -> None:
        """Move the values' mean into the level, where each unit of it is worth this much. A discount's random
        restarts then drop only the part of a value that varies."""
        self.network.parameters[-1] -= mean
        self.level += worth * mean
