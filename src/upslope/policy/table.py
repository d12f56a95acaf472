"""A row of scores for each listed observation, and one more row for all others."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.core.errors import PolicyError
from upslope.core.lookup import RowFinder
from upslope.policy.base import Differentiable, Policy
from upslope.problem.spaces import Spaces


@dataclass(frozen=True, eq=False, repr=False)
class KeyedPolicy(Policy):
    """A policy that looks its observation up in a list."""

    observations: Floats

    def __post_init__(self) -> None:
        object.__setattr__(self, "observations", np.ascontiguousarray(self.observations, np.float64))
        if self.observations.shape[1:] != (len(self.observation_names),):
            raise PolicyError(f"a table's observations must be rows of {len(self.observation_names)} numbers")
        super().__post_init__()

    @cached_property
    def rows_of(self) -> RowFinder:
        return RowFinder(self.observations)


@dataclass(frozen=True, eq=False, repr=False)
class TablePolicy(KeyedPolicy):
    kind = "table"

    @property
    def parameter_count(self) -> int:
        return (len(self.observations) + 1) * len(self.spaces.actions)

    def scores(self, observations: Floats, allowed: Array) -> Floats:
        return self.parameters.reshape(-1, len(self.spaces.actions))[self.rows_of(observations)]

    def differentiable(self, observations: Floats, allowed: Array) -> Differentiable:
        count = len(self.spaces.actions)
        places = self.rows_of(observations)[:, None] * count + np.arange(count)

        def pull_back(weights: Floats) -> Array:
            return np.bincount(places.ravel(), weights.ravel(), self.parameter_count)

        return lambda parameters: (parameters[places], pull_back)

    def stored(self) -> tuple[dict[str, Any], dict[str, Array]]:
        return {}, {"observations": self.observations}


def uniform_policy(spaces: Spaces) -> TablePolicy:
    return TablePolicy(spaces, np.zeros(len(spaces.actions)), np.zeros((0, len(spaces.observation.names))))
