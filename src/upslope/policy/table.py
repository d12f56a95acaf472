"""A row of scores for each listed observation, and one more row for all others."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.core.errors import PolicyError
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
    def _sorted(self) -> tuple[Array, Array]:
        keys = _as_keys(self.observations)
        order = np.argsort(keys, kind="stable")
        return keys[order], order

    def rows_of(self, observations: Floats) -> Array:
        """Where each observation stands in the list, or the list's length if it is absent."""
        (keys, order), wanted = self._sorted, _as_keys(observations)
        if not len(keys):
            return np.zeros(len(wanted), np.int64)
        nearest = np.minimum(keys.searchsorted(wanted), len(keys) - 1)
        return np.where(keys[nearest] == wanted, order[nearest], len(keys))


def _as_keys(rows: Floats) -> Array:
    return np.ascontiguousarray(rows + 0.0).view(f"S{8 * rows.shape[1]}")[:, 0]  # Adding 0 turns -0.0 into 0.0.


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
