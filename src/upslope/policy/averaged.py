"""Action values at sample points, under an averager: what fitted value iteration returns."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.core.errors import PolicyError
from upslope.functions.averagers import Averager
from upslope.policy.base import Policy


@dataclass(frozen=True, eq=False, repr=False)
class AveragedPolicy(Policy):
    kind = "averaged"

    averager: Averager
    deterministic: bool = field(default=True, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.averager.dimensions != len(self.observation_names):
            raise PolicyError(f"an averager's points must be rows of {len(self.observation_names)} numbers")
        if not self.deterministic:
            raise PolicyError("a fitted policy takes the action of greatest value, and cannot be trained further")

    @property
    def parameter_count(self) -> int:
        return len(self.averager) * len(self.spaces.actions)

    @property
    def action_values(self) -> Floats:
        """(point, action)."""
        return self.parameters.reshape(len(self.averager), -1)

    def scores(self, observations: Floats, allowed: Array) -> Floats:
        points, weights = self.averager.weights(observations)
        scores = np.zeros(allowed.shape)
        for term in range(points.shape[1]):  # in the compiled actor's order, so that near ties fall the same way
            scores += weights[:, [term]] * self.action_values[points[:, term]]
        return scores

    def stored(self) -> tuple[dict[str, Any], dict[str, Array]]:
        return {"averager": self.averager.name}, self.averager.stored()
