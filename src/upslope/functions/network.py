"""Networks of tanh units with a linear last layer, in plain NumPy."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np

from upslope.core.arrays import Floats


def layer_shapes(widths: Sequence[int]) -> list[tuple[int, int]]:
    """Each layer is a matrix (outputs, inputs + 1), with the bias in its last column."""
    return [(outputs, inputs + 1) for inputs, outputs in itertools.pairwise(widths)]


def parameter_count(widths: Sequence[int]) -> int:
    return sum(rows * columns for rows, columns in layer_shapes(widths))


def layers_of(parameters: Floats, widths: Sequence[int]) -> list[Floats]:
    layers, first = [], 0
    for rows, columns in layer_shapes(widths):
        layers.append(parameters[first : first + rows * columns].reshape(rows, columns))
        first += rows * columns
    return layers


def initial_parameters(widths: Sequence[int], generator: np.random.Generator) -> Floats:
    """Hidden units of unit variance on standardised inputs, and outputs of exactly zero."""
    parameters = np.zeros(parameter_count(widths))
    for layer in layers_of(parameters, widths)[:-1]:
        layer[:] = generator.normal(0.0, layer.shape[1] ** -0.5, layer.shape)
    return parameters


def activities_of(parameters: Floats, widths: Sequence[int], inputs: Floats) -> list[Floats]:
    """The inputs, each hidden layer's units, and the outputs."""
    *hidden, last = layers_of(parameters, widths)
    activities = [inputs]
    for layer in hidden:
        sums = activities[-1] @ layer[:, :-1].T
        sums += layer[:, -1]
        activities.append(np.tanh(sums, out=sums))
    return [*activities, activities[-1] @ last[:, :-1].T + last[:, -1]]


def outputs_of(parameters: Floats, widths: Sequence[int], inputs: Floats) -> Floats:
    return activities_of(parameters, widths, inputs)[-1]


def differentiated(
    parameters: Floats, widths: Sequence[int], inputs: Floats
) -> tuple[Floats, Callable[[Floats], Floats]]:
    """The outputs, and backpropagation: from a weight for each output to Σ weight · ∇ output."""
    layers, activities = layers_of(parameters, widths), activities_of(parameters, widths, inputs)

    def pull_back(weights: Floats) -> Floats:
        gradient = np.empty(len(parameters))
        for depth, slopes in reversed(list(enumerate(layers_of(gradient, widths)))):
            slopes[:, :-1], slopes[:, -1] = weights.T @ activities[depth], weights.sum(axis=0)
            if depth:
                weights = weights @ layers[depth][:, :-1] * (1.0 - activities[depth] ** 2)
        return gradient

    return activities[-1], pull_back


def standardising(points: Floats) -> tuple[Floats, Floats]:
    """A centre and a scale for each input."""
    centre, spread = points.mean(axis=0), points.std(axis=0)
    return centre, np.where(spread > 1e-9 * np.abs(centre), spread, np.maximum(np.abs(centre), 1.0))
