"""A finite-state controller: each observation moves its memory along an edge, and the node reached picks the action."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.core.errors import PolicyError
from upslope.policy.base import Agent, chances_of, drawn
from upslope.policy.table import KeyedPolicy

START = 0  # the memory before the first observation


@dataclass(frozen=True, eq=False, repr=False)
class ControllerPolicy(KeyedPolicy):
    """The parameters are the edges' scores, then the actions'. An unlisted observation counts as the nearest listed."""

    kind = "controller"

    successors: Array  # (node, observation, edge), int32
    responsive: bool  # whether the action's scores depend on the observation as well as on the node

    def __post_init__(self) -> None:
        edges = self.successors
        fits = edges.dtype == np.int32 and edges.ndim == 3 and edges.size and edges.shape[1] == len(self.observations)
        if not (fits and 0 <= edges.min() <= edges.max() < len(edges)):
            raise PolicyError("a controller's edges must lead from each node, on each observation, to one of its nodes")
        object.__setattr__(self, "successors", np.ascontiguousarray(edges))
        super().__post_init__()

    @property
    def nodes(self) -> int:
        """How many nodes can choose an action."""
        return len(np.unique(self.successors))

    @property
    def parameter_count(self) -> int:
        nodes, observations, _ = self.successors.shape
        return self.successors.size + nodes * (observations if self.responsive else 1) * len(self.spaces.actions)

    @property
    def edge_scores(self) -> Floats:
        return self.parameters[: self.successors.size].reshape(self.successors.shape)

    @property
    def action_scores(self) -> Floats:
        """(node, observation, action), or (node, 1, action) unless responsive."""
        return self.parameters[self.successors.size :].reshape(len(self.successors), -1, len(self.spaces.actions))

    @cached_property
    def edge_chances(self) -> Floats:
        scores = self.edge_scores
        return chances_of(scores.reshape(-1, scores.shape[2]), self.deterministic).reshape(scores.shape)

    @cached_property
    def inverse_scale(self) -> Floats:
        spread = self.observations.std(axis=0)
        return 1.0 / np.where(spread > 0, spread, 1.0)

    def columns_of(self, observations: Floats) -> Array:
        columns = self.rows_of(observations)
        for row in np.flatnonzero(columns == len(self.observations)):
            columns[row] = (((self.observations - observations[row]) * self.inverse_scale) ** 2).sum(axis=1).argmin()
        return columns

    def action_chances(self, nodes: Array, columns: Array, allowed: Array) -> Floats:
        scores = self.action_scores[nodes, columns * self.responsive]
        return chances_of(np.where(allowed, scores, -np.inf), self.deterministic)

    def scores(self, observations: Floats, allowed: Array) -> Floats:
        raise PolicyError("a controller's choices depend on its memory, so it cannot stand in for a memoryless policy")

    def probabilities(self, observation: Any, allowed: Any = None, memory: int = START) -> Floats:
        """The chance of each action when the observation finds the memory in this node."""
        numbers = self.spaces.numbers(observation)
        columns, memory = self.columns_of(np.atleast_2d(numbers)), self.checked(memory)
        mask = self._mask(allowed, np.atleast_2d(numbers))
        chances = sum(
            weights[:, None] * self.action_chances(nodes, columns, mask)
            for nodes, weights in zip(
                self.successors[memory, columns].T, self.edge_chances[memory, columns].T, strict=True
            )
        )
        return np.reshape(chances, (*numbers.shape[:-1], -1))

    def compacted(self) -> Self:
        """A deterministic controller with only the edges that it takes, and only the nodes that those reach."""
        edges = np.take_along_axis(self.successors, self.edge_scores.argmax(axis=2)[:, :, None], axis=2)
        kept = np.array([START])
        while len(wider := np.union1d(kept, edges[kept])) > len(kept):
            kept = wider
        parameters = np.append(np.zeros(edges[kept].size), self.action_scores[kept])
        successors = kept.searchsorted(edges[kept]).astype(np.int32)
        return dataclasses.replace(self, parameters=parameters, successors=successors, deterministic=True)

    def checked(self, memory: Any) -> int:
        if not (isinstance(memory, int | np.integer) and 0 <= memory < len(self.successors)):
            raise PolicyError(
                f"this controller's memory is a node from 0 to {len(self.successors) - 1}, not {memory!r}"
            )
        return int(memory)

    def start(self, seed: int | None = None, memory: int = START) -> "ControllerAgent":
        return ControllerAgent(self, seed, memory)

    def stored(self) -> tuple[dict[str, Any], dict[str, Array]]:
        return {"responsive": self.responsive}, {"observations": self.observations, "successors": self.successors}

    def __repr__(self) -> str:
        return (
            super().__repr__().replace("controller policy", f"controller of {self.nodes} node{'s' * (self.nodes > 1)}")
        )


class ControllerAgent(Agent):
    """`memory` is a plain integer: store it, and later assign it or pass it to `start`."""

    policy: ControllerPolicy

    def __init__(self, policy: ControllerPolicy, seed: int | None, memory: int) -> None:
        super().__init__(policy, seed)
        self.memory = policy.checked(memory)

    def act(self, observation: Any = None, allowed: Any = None) -> Any:
        policy, numbers = self.policy, self.policy.spaces.numbers(observation)
        if numbers.ndim != 1:
            raise PolicyError("an agent acts on one observation at a time")
        columns, mask = policy.columns_of(numbers[None]), policy._mask(allowed, numbers[None])
        at = policy.checked(self.memory), columns[0]
        self.memory = int(policy.successors[at][drawn(policy.edge_chances[at], self._generator)])
        [chances] = policy.action_chances(np.array([self.memory]), columns, mask)
        return policy.spaces.actions.values[drawn(chances, self._generator)]
