"""Scores from a network, or with no hidden layer from a linear function, of the standardised observation."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.core.errors import PolicyError
from upslope.functions import network
from upslope.policy.base import Differentiable, Policy


@dataclass(frozen=True, eq=False, repr=False)
class NetworkPolicy(Policy):
    kind = "network"

    hidden: tuple[int, ...]
    centre: Floats
    scale: Floats  # the inputs are (observation - centre) / scale

    def __post_init__(self) -> None:
        object.__setattr__(self, "hidden", tuple(map(int, self.hidden)))
        super().__post_init__()
        for name in ("centre", "scale"):
            object.__setattr__(self, name, array := np.array(getattr(self, name), np.float64))
            if array.shape != self.widths[:1] or not np.isfinite(array).all():
                raise PolicyError(f"{name} must be {self.widths[0]} finite numbers")
        if min(self.widths) < 1 or not (self.scale > 0).all():
            raise PolicyError("a network's scales and widths must be positive")

    @property
    def widths(self) -> tuple[int, ...]:
        return (len(self.observation_names), *self.hidden, len(self.spaces.actions))

    @property
    def parameter_count(self) -> int:
        return network.parameter_count(self.widths)

    def scores(self, observations: Floats, allowed: Array) -> Floats:
        return network.outputs_of(self.parameters, self.widths, (observations - self.centre) / self.scale)

    def differentiable(self, observations: Floats, allowed: Array) -> Differentiable:
        return partial(network.differentiated, widths=self.widths, inputs=(observations - self.centre) / self.scale)

    def stored(self) -> tuple[dict[str, Any], dict[str, Array]]:
        return {"hidden": self.hidden}, {"centre": self.centre, "scale": self.scale}
