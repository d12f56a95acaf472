"""What a policy sees and does: all that it must share with a problem."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from upslope.core.arrays import Floats
from upslope.core.errors import PolicyError
from upslope.core.layout import Layout, ShapeError
from upslope.problem.actions import Actions


@dataclass(frozen=True)
class Spaces:
    observation: Layout
    actions: Actions
    masked: bool = False  # whether the problem forbids some actions

    def check_fits(self, problem: "Spaces") -> None:
        if self.observation.names != problem.observation.names:
            seen, offered = (", ".join(spaces.observation.names) for spaces in (self, problem))
            raise PolicyError(f"the policy observes ({seen}), but the problem shows ({offered})")
        if self.actions != problem.actions:
            raise PolicyError(f"the policy has {self.actions}, but the problem has {problem.actions}")

    def numbers(self, observation: Any) -> Floats:
        """An observation, flat or named, as a row of numbers; or a 2-D array of flat observations as it is."""
        names = self.observation.names
        expected = f"an observation is the {len(names)} numbers ({', '.join(names)})"
        try:
            named = dict(_named_numbers(observation, ""))
            if set(named) == set(names):
                numbers = np.array([named[name] for name in names], np.float64)
            elif isinstance(observation, Mapping) or (hasattr(observation, "_fields") and names[0][:2] != "x["):
                raise PolicyError(f"{expected}, not ({', '.join(named)})")
            elif isinstance(observation, np.ndarray):
                numbers = np.atleast_1d(observation.astype(np.float64))
            else:
                numbers = np.array(Layout.of(observation).flatten(observation, []), np.float64)
        except (ShapeError, TypeError) as error:
            raise PolicyError(f"{expected}: {error}") from None
        if numbers.shape[-1] != len(names) or numbers.ndim > 2 or not np.isfinite(numbers).all():
            raise PolicyError(f"{expected}, all finite, not {observation!r}")
        return numbers

    def to_json(self) -> Any:
        return {"observation": self.observation.to_json(), "actions": self.actions.to_json(), "masked": self.masked}

    @classmethod
    def from_json(cls, data: Any) -> "Spaces":
        return cls(Layout.from_json(data["observation"]), Actions.from_json(data["actions"]), bool(data["masked"]))


def _named_numbers(value: Any, prefix: str) -> Any:
    if hasattr(value, "_asdict") or isinstance(value, Mapping):
        for name, item in (value if isinstance(value, Mapping) else value._asdict()).items():
            yield from _named_numbers(item, f"{prefix}.{name}".lstrip("."))
    elif prefix and isinstance(value, tuple | list | np.ndarray):
        for index, item in enumerate(value):
            yield from _named_numbers(item, f"{prefix}[{index}]")
    elif prefix:
        Layout(float).flatten(value, [])
        yield prefix, value
