"""A network for continuous actions. Its outputs are each action's mean, then its spread's logarithm.

Both are in units where the bounds are −1 and 1, and an action that is drawn beyond them is clipped.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from upslope.core.arrays import Floats
from upslope.core.errors import PolicyError
from upslope.policy.base import Agent
from upslope.policy.network import NetworkPolicy

SPREAD = 0.6  # at an output of 0; about that of a uniform draw


@dataclass(frozen=True, eq=False, repr=False)
class GaussianPolicy(NetworkPolicy):
    kind = "gaussian"

    def probabilities(self, observation: Any, allowed: Any = None) -> Floats:
        raise PolicyError("continuous actions have no list of chances: use distribution(observation)")

    def distribution(self, observation: Any) -> tuple[Floats, Floats]:
        """The mean and the standard deviation before clipping, in the action's own units and shape."""
        numbers, actions = self.spaces.numbers(observation), self.spaces.actions
        rows = np.atleast_2d(numbers)
        means, logs = np.split(self.scores(rows, np.ones((len(rows), 1), bool)), 2, axis=1)
        middle, reach = actions.scaling
        spreads = SPREAD * np.exp(logs) * (not self.deterministic)
        shape = (*numbers.shape[:-1], *actions.shape)
        return (middle + reach * means).reshape(shape), (reach * spreads).reshape(shape)

    def start(self, seed: int | None = None, memory: int = 0) -> "GaussianAgent":
        return GaussianAgent(self, seed)


class GaussianAgent(Agent):
    policy: GaussianPolicy

    def act(self, observation: Any, allowed: Any = None) -> Any:
        """A float32 array within the bounds."""
        actions, (mean, spread) = self.policy.spaces.actions, self.policy.distribution(observation)
        if mean.shape != actions.shape:
            raise PolicyError("an agent acts on one observation at a time")
        drawn = self._generator.normal(mean, spread).ravel()
        return np.clip(drawn, actions.low, actions.high).reshape(actions.shape).astype(np.float32)


def network_policy(spaces: Any, *fields: Any) -> NetworkPolicy:
    return (GaussianPolicy if spaces.actions.continuous else NetworkPolicy)(spaces, *fields)
