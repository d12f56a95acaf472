"""What a policy sees and does: all that it must share with a problem."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from upslope.core.arrays import Floats
from upslope.core.errors import PolicyError, unknown
from upslope.core.layout import Layout, ShapeError
from upslope.problem.actions import Actions

NOTHING = -1  # the observation before the first action of a POMDP


@dataclass(frozen=True)
class Spaces:
    observation: Layout
    actions: Actions
    masked: bool = False  # whether the problem forbids some actions
    labels: tuple[str, ...] = ()  # names for the values 0, 1, ... of an observation that is one integer
    starts_blind: bool = False  # whether the first observation is NOTHING

    def check_fits(self, problem: "Spaces") -> None:
        if self.observation.names != problem.observation.names:
            seen, offered = (", ".join(spaces.observation.names) for spaces in (self, problem))
            raise PolicyError(f"the policy observes ({seen}), but the problem shows ({offered})")
        if self.actions != problem.actions:
            raise PolicyError(f"the policy has {self.actions}, but the problem has {problem.actions}")
        if self.labels != problem.labels:
            self._check_labels(problem)
        if self.starts_blind != problem.starts_blind:
            kinds = ("the state itself", "a POMDP's observations")
            raise PolicyError(
                f"the policy observes {kinds[self.starts_blind]}, but the problem shows {kinds[problem.starts_blind]}"
            )

    def _check_labels(self, problem: "Spaces") -> None:
        own, other = self.labels, problem.labels
        if not (own and other) and are_numbers(own or other):
            return
        at = next((k for k, pair in enumerate(zip(own, other, strict=False)) if pair[0] != pair[1]), 0)
        seen, offered = (_listed(labels, max(0, at - 3)) for labels in (own, other))
        raise PolicyError(f"the policy observes {seen}, but the problem shows {offered}")

    def describe(self, numbers: Floats) -> str:
        """A flat observation as the user knows it."""
        if not self.labels:
            return repr(self.observation.build(numbers))
        return "(nothing yet)" if numbers[0] == NOTHING else self.labels[int(numbers[0])]

    @cached_property
    def _indices(self) -> dict[str | None, int]:
        return {label: index for index, label in enumerate(self.labels)} | (
            {None: NOTHING} if self.starts_blind else {}
        )

    def numbers(self, observation: Any) -> Floats:
        """An observation, flat or named, as a row of numbers; or a 2-D array of flat observations as it is.

        With `labels` it may also be one of them, or None for what a POMDP shows before the first action.
        """
        if not self.labels:
            return self._flat(observation)
        if isinstance(observation, str) and observation not in self._indices:
            raise PolicyError(unknown("observation", str(observation), self.labels[:10_000]))
        if isinstance(observation, str | None) and observation in self._indices:
            return np.array([self._indices[observation]], np.float64)
        with contextlib.suppress(PolicyError, ValueError):
            numbers, least = self._flat(observation), NOTHING if self.starts_blind else 0
            if ((least <= numbers) & (numbers < len(self.labels)) & (numbers == np.rint(numbers))).all():
                return numbers
        raise PolicyError(
            f"an observation is a name such as {self.labels[0]!r} or an index from 0 to {len(self.labels) - 1}"
            f"{', or None before the first action' * self.starts_blind}, not {observation!r}"
        )

    def _flat(self, observation: Any) -> Floats:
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
        data = {"observation": self.observation.to_json(), "actions": self.actions.to_json(), "masked": self.masked}
        return data | ({"labels": self.labels, "starts_blind": self.starts_blind} if self.labels else {})

    @classmethod
    def from_json(cls, data: Any) -> "Spaces":
        return cls(
            Layout.from_json(data["observation"]),
            Actions.from_json(data["actions"]),
            bool(data["masked"]),
            tuple(map(str, data.get("labels", ()))),
            bool(data.get("starts_blind")),
        )


def are_numbers(labels: tuple[str, ...]) -> bool:
    """Whether the labels only count from 0, and so name nothing."""
    return all(label == str(index) for index, label in enumerate(labels))


def _listed(labels: tuple[str, ...], first: int) -> str:
    shown = ["..."] * (first > 0) + list(labels[first : first + 6]) + ["..."] * (len(labels) > first + 6)
    return f"one of {len(labels):,} values ({', '.join(shown)})" if labels else "a number without names"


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
