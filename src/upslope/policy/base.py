"""What all policies share: a softmax, or an argmax, over the scores of the allowed actions."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.core.errors import PolicyError
from upslope.core.files import PathLike
from upslope.policy.archive import POLICY_FILE
from upslope.problem.spaces import Spaces

# From parameters to the scores, and to the function that takes weights like the scores to Σ weight · ∇ score.
Differentiable = Callable[[Floats], tuple[Floats, Callable[[Floats], Floats]]]


def softmax(scores: Floats) -> Floats:
    chances = np.exp(scores - scores.max(axis=1, keepdims=True))
    return chances / chances.sum(axis=1, keepdims=True)


def chances_of(scores: Floats, deterministic: bool) -> Floats:
    if deterministic:
        return (np.arange(scores.shape[1]) == scores.argmax(axis=1, keepdims=True)).astype(np.float64)
    return softmax(scores)


def drawn(chances: Floats, generator: np.random.Generator) -> int:
    reached = chances.cumsum()
    return int(reached.searchsorted(generator.random() * reached[-1], side="right"))


@dataclass(frozen=True, eq=False, repr=False)
class Policy(ABC):
    kind: ClassVar[str]

    spaces: Spaces
    parameters: Floats
    deterministic: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        parameters = np.array(self.parameters, np.float64)
        if parameters.shape != (self.parameter_count,):
            raise PolicyError(f"this policy takes {self.parameter_count} parameters, not shape {parameters.shape}")
        if not np.isfinite(parameters).all():
            raise PolicyError("a policy's parameters must be finite")
        parameters.flags.writeable = False
        object.__setattr__(self, "parameters", parameters)

    @property
    @abstractmethod
    def parameter_count(self) -> int: ...

    @abstractmethod
    def scores(self, observations: Floats, allowed: Array) -> Floats:
        """(count, actions) scores for (count, numbers) observations. Those of forbidden actions are ignored."""

    def differentiable(self, observations: Floats, allowed: Array) -> Differentiable:
        """`scores` at these observations, as a function of the parameters. What they do not affect is done once."""
        raise PolicyError("this policy has no parameters, so it has no gradient")

    @abstractmethod
    def stored(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """The settings and arrays that the file holds besides the common ones."""

    @property
    def observation_names(self) -> tuple[str, ...]:
        return self.spaces.observation.names

    @property
    def action_names(self) -> tuple[str, ...]:
        return self.spaces.actions.names

    def with_parameters(self, parameters: Any) -> Self:
        return dataclasses.replace(self, parameters=parameters)

    def greedy(self) -> Self:
        """The policy that always takes this one's likeliest action."""
        return dataclasses.replace(self, deterministic=True)

    def probabilities(self, observation: Any, allowed: Any = None) -> Floats:
        """The chance of each action, for one observation or for a 2-D array of them."""
        numbers = self.spaces.numbers(observation)
        rows = np.atleast_2d(numbers)
        if allowed is None and isinstance(observation, Mapping):
            allowed = observation.get("action_mask")
        mask = self._mask(allowed, rows)
        scores = np.where(mask, self.scores(rows, mask), -np.inf)
        chances = chances_of(scores, self.deterministic)
        return chances if numbers.ndim == 2 else chances[0]

    def _mask(self, allowed: Any, observations: Floats) -> Array:
        rows, count = len(observations), len(self.spaces.actions)
        if allowed is None and self.spaces.offers:
            return self.spaces.offered(observations)
        if allowed is None and self.spaces.masked:
            raise PolicyError(
                f"this policy was made for a problem that forbids some actions: pass allowed=, {count} booleans"
            )
        mask = np.ones(count, bool) if allowed is None else np.asarray(allowed)
        mask = mask.ravel() if mask.shape == self.spaces.actions.sizes != (rows, count) else mask
        if mask.shape not in ((count,), (rows, count)) or not (mask.dtype == bool or np.isin(mask, (0, 1)).all()):
            raise PolicyError(f"allowed must be {count} booleans, one for each action")
        if not mask.any(axis=-1).all():
            raise PolicyError("allowed permits no action")
        return np.broadcast_to(mask.astype(bool), (rows, count))

    def start(self, seed: int | None = None, memory: int = 0) -> "Agent":
        """`memory` is that of an earlier agent, to carry on where it left off."""
        return Agent(self, seed)

    def save(self, path: PathLike) -> None:
        settings, arrays = self.stored()
        header = {"kind": self.kind, "spaces": self.spaces.to_json(), "deterministic": self.deterministic, **settings}
        POLICY_FILE.write(path, header, {"parameters": self.parameters, **arrays})

    def __repr__(self) -> str:
        manner = "deterministic" if self.deterministic else "stochastic"
        return f"<{manner} {self.kind} policy on ({', '.join(self.observation_names)}), {self.spaces.actions}>"


class Agent:
    """A policy at work, with its own random stream."""

    def __init__(self, policy: Policy, seed: int | None) -> None:
        self.policy = policy
        self.memory = 0  # only a controller's ever changes
        self._generator = np.random.default_rng(seed)

    def reset(self) -> None:
        """Forget, as at the start of an episode."""
        self.memory = 0

    def act(self, observation: Any, allowed: Any = None) -> Any:
        """An action as the problem's methods receive it: an index, or for Choices a named tuple."""
        chances = self.policy.probabilities(observation, allowed)
        if chances.ndim != 1:
            raise PolicyError("an agent acts on one observation at a time")
        return self.policy.spaces.actions.values[drawn(chances, self._generator)]
