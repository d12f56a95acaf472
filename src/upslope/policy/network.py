"""Scores from a network, or with no hidden layer from a linear function, of the standardised observation.

A network may carry amendments: listed observations, in each of which one action's score is raised above all others.
"""

import dataclasses
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.core.errors import PolicyError
from upslope.core.lookup import RowFinder
from upslope.functions import network
from upslope.policy.base import Differentiable, Policy

AMENDMENT = 1e4  # added to a listed action's score
_CLOSE, _CHUNK = 1e-2, 1 << 20


@dataclass(frozen=True, eq=False, repr=False)
class NetworkPolicy(Policy):
    kind = "network"

    hidden: tuple[int, ...]
    centre: Floats
    scale: Floats  # the inputs are (observation - centre) / scale
    observations: Floats = field(default_factory=lambda: np.zeros(0))
    choices: Array = field(default_factory=lambda: np.zeros(0, np.int32))

    def __post_init__(self) -> None:
        object.__setattr__(self, "hidden", tuple(map(int, self.hidden)))
        super().__post_init__()
        for name in ("centre", "scale"):
            object.__setattr__(self, name, array := np.array(getattr(self, name), np.float64))
            if array.shape != self.widths[:1] or not np.isfinite(array).all():
                raise PolicyError(f"{name} must be {self.widths[0]} finite numbers")
        if min(self.widths) < 1 or not (self.scale > 0).all():
            raise PolicyError("a network's scales and widths must be positive")
        choices, shape = self.choices, (len(self.choices), len(self.observation_names))
        known = choices.dtype == np.int32 and choices.ndim == 1 and ((choices >= 0) & (choices < self.widths[-1])).all()
        if not (known and self.observations.size == shape[0] * shape[1]):
            raise PolicyError("a network's amendments must be one action for each listed observation")
        object.__setattr__(self, "observations", np.ascontiguousarray(self.observations, np.float64).reshape(shape))

    @property
    def widths(self) -> tuple[int, ...]:
        return (len(self.spaces.picks), *self.hidden, self.spaces.actions.outputs)

    @property
    def parameter_count(self) -> int:
        return network.parameter_count(self.widths)

    @cached_property
    def _rows_of(self) -> RowFinder:
        return RowFinder(self.observations)

    def _amendments(self, observations: Floats) -> Floats | float:
        if not len(self.choices):
            return 0.0
        listed = np.append(self.choices, -1)[self._rows_of(observations)]
        return AMENDMENT * (listed[:, None] == np.arange(self.widths[-1]))

    def scores(self, observations: Floats, allowed: Array) -> Floats:
        inputs = (self.spaces.inputs(observations) - self.centre) / self.scale
        return network.outputs_of(self.parameters, self.widths, inputs) + self._amendments(observations)

    def differentiable(self, observations: Floats, allowed: Array) -> Differentiable:
        inputs, amendments = (
            (self.spaces.inputs(observations) - self.centre) / self.scale,
            self._amendments(observations),
        )

        def differentiated(parameters: Floats) -> Any:
            scores, pull_back = network.differentiated(parameters, self.widths, inputs)
            return scores + amendments, pull_back

        return differentiated

    def sharpened(self, factor: float) -> Self:
        """The stochastic policy whose scores are this many times as far apart."""
        parameters = self.parameters.copy()
        network.layers_of(parameters, self.widths)[-1] *= factor
        return dataclasses.replace(self, parameters=parameters, deterministic=False)

    def bare(self) -> Self:
        """The network without its amendments."""
        return dataclasses.replace(self, observations=np.zeros(0), choices=np.zeros(0, np.int32))

    def amended(self, observations: Floats, allowed: Array, choices: Array) -> Self:
        """The deterministic policy that makes these choices. It lists only those that the network might not make."""
        bare, needed, size = self.bare(), np.zeros(len(choices), bool), max(1, _CHUNK // sum(self.widths))
        for rows in (slice(first, first + size) for first in range(0, len(choices), size)):
            scores = np.where(allowed[rows], bare.scores(observations[rows], allowed[rows]), -np.inf)
            chosen = np.take_along_axis(scores, choices[rows, None], axis=1)
            needed[rows] = (scores > chosen - _CLOSE).sum(axis=1) > 1
        return dataclasses.replace(self, observations=observations[needed], choices=choices[needed], deterministic=True)

    def stored(self) -> tuple[dict[str, Any], dict[str, Array]]:
        arrays = {name: getattr(self, name) for name in ("centre", "scale", "observations", "choices")}
        return {"hidden": self.hidden}, arrays
