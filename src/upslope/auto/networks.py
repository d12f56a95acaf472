"""The starting networks of the policy and the critic."""

import numpy as np

from upslope.core.arrays import Floats
from upslope.functions.network import initial_parameters, layers_of, standardising
from upslope.gradient.natural import Climber


def hidden_for(inputs: int) -> tuple[int, ...]:
    return (32,) if inputs <= 12 else (64,)


def new_climber(points: Floats, hidden: tuple[int, ...], outputs: int, generator: np.random.Generator) -> Climber:
    """Each first unit bends at one of the points, gently or sharply. Some watch a single input, as thresholds do."""
    widths, (centre, scale) = (points.shape[1], *hidden, outputs), standardising(points)
    parameters = initial_parameters(widths, generator)
    if hidden:
        layer = layers_of(parameters, widths)[0]
        count, inputs = len(layer), widths[0]
        slopes = generator.normal(size=(count, inputs))
        slopes[: count // 3] *= np.arange(inputs) == np.arange(count // 3)[:, None] % inputs
        sharpness = np.exp(generator.uniform(np.log(0.15), np.log(1.5 + 6 / inputs**2), (count, 1)))
        layer[:, :-1] = sharpness * slopes / np.linalg.norm(slopes, axis=1, keepdims=True)
        layer[:, -1] = -(layer[:, :-1] * (generator.choice(points, count) - centre) / scale).sum(axis=1)
    return Climber(widths, parameters, centre, scale)
