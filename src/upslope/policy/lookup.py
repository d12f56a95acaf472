"""One action for each listed observation: what the exact solvers return."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.core.errors import PolicyError
from upslope.policy.table import KeyedPolicy


@dataclass(frozen=True, eq=False, repr=False)
class LookupPolicy(KeyedPolicy):
    """If a mask forbids the listed action, the allowed action with the nearest index is taken."""

    kind = "lookup"

    choices: Array
    deterministic: bool = field(default=True, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        choices = self.choices
        listed = choices.dtype == np.int32 and choices.shape == (len(self.observations),) and len(choices)
        if not (listed and self.deterministic and 0 <= choices.min() <= choices.max() < len(self.spaces.actions)):
            raise PolicyError("a solved policy is one action for each observation, and has no parameters to learn")

    @property
    def parameter_count(self) -> int:
        return 0

    def scores(self, observations: Floats, allowed: Array) -> Floats:
        rows = self.rows_of(observations)
        for missing in observations[rows == len(self.choices)][:1]:
            raise self.unknown(missing)
        return -np.abs(np.arange(len(self.spaces.actions)) - self.choices[rows, None]).astype(np.float64)

    def unknown(self, observation: Floats) -> PolicyError:
        seen = self.spaces.describe(observation)
        return PolicyError(f"this solved policy has no action for {seen}, which its problem never reached: solve again")

    def stored(self) -> tuple[dict[str, Any], dict[str, Array]]:
        return {}, {"observations": self.observations, "choices": self.choices}
