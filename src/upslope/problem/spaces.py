"""What a policy sees and does: all that it must share with a problem."""

import base64
import contextlib
import keyword
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from upslope.core.arrays import Array, Floats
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
    categories: tuple[tuple[int, int], ...] = ()  # each number's first category and their count; none for a quantity
    offers: bytes = b""  # only for a table: each label's allowed actions, as a row of packed bits

    @cached_property
    def picks(self) -> tuple[tuple[int, float], ...]:
        """A network's inputs: the number that each reads, and the category that it flags, or NaN for a quantity."""
        categories = self.categories or ((0, 0),) * len(self.observation.kinds)
        return tuple(
            (number, float(value))
            for number, (first, count) in enumerate(categories)
            for value in range(first, first + count) or [math.nan]
        )

    def inputs(self, observations: Floats) -> Floats:
        if not self.categories:
            return observations
        numbers, flagged = np.array(self.picks).T
        read = observations[..., numbers.astype(np.int64)]
        return np.where(np.isnan(flagged), read, read == flagged)

    def __post_init__(self) -> None:
        if self.offers and len(self.offers) != len(self.labels) * -(-len(self.actions) // 8):
            raise ValueError("the allowed actions do not match the labels")

    def check_fits(self, problem: "Spaces") -> None:
        if self.observation.names != problem.observation.names:
            seen, offered = (", ".join(spaces.observation.names) for spaces in (self, problem))
            advice = ". A plan from `solve` sees the hidden state: use `train`" * (
                problem.starts_blind > self.starts_blind
            )
            raise PolicyError(f"the policy observes ({seen}), but the problem shows ({offered}){advice}")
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

    def describe_given(self, observation: Any) -> str:
        """The same, for an observation in the form that the user's code was given."""
        indexed = self.labels and isinstance(observation, int)
        return self.describe(np.array([observation])) if indexed else repr(observation)

    def offered(self, observations: Floats) -> Array:
        """The masks of a table's states."""
        bits = np.frombuffer(self.offers, np.uint8).reshape(len(self.labels), -1)[observations[:, 0].astype(np.int64)]
        masks = np.unpackbits(bits, axis=1, count=len(self.actions)).astype(bool)
        for ended in observations[~masks.any(axis=1)][:1]:
            raise PolicyError(f"{self.describe(ended)!r} is terminal, so there is no action to take")
        return masks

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
            return self._within_categories(self._flat(observation))
        number = self.offers and isinstance(observation, int | np.integer)
        if number and self._indices.get(str(observation), observation) != observation:
            raise PolicyError(f"{observation} could be an index or a label: give the label as text, '{observation}'")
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

    def _within_categories(self, numbers: Floats) -> Floats:
        for number, (first, count) in enumerate(self.categories):
            values = numbers[..., number]
            if count and not ((first <= values) & (values < first + count) & (values % 1 == 0)).all():
                raise PolicyError(
                    f"{self.observation.names[number]} must be from {first} to {first + count - 1}, not {values}"
                )
        return numbers

    def _flat(self, observation: Any) -> Floats:
        names = self.observation.names
        if (
            isinstance(observation, np.ndarray)
            and observation.shape == (len(names),)
            and np.isfinite(observation).all()
        ):
            return observation.astype(np.float64)
        expected = f"an observation is the {len(names)} numbers ({', '.join(names)})"
        try:
            named = dict(_named_numbers(observation, ""))
            if set(named) == set(names):
                numbers = np.array([named[name] for name in names], np.float64)
            elif isinstance(observation, Mapping) or (hasattr(observation, "_fields") and names[0][:2] != "x["):
                raise PolicyError(f"{expected}, not ({', '.join(named)})")
            elif isinstance(observation, np.ndarray) and (
                observation.size != len(names) or observation.shape == (1, len(names))
            ):
                numbers = np.atleast_1d(observation.astype(np.float64))
            else:
                numbers = self._nested(observation)
        except (ShapeError, TypeError) as error:
            raise PolicyError(f"{expected}: {error}") from None
        if numbers.shape[-1] != len(names) or numbers.ndim > 2 or not np.isfinite(numbers).all():
            raise PolicyError(f"{expected}, all finite, not {observation!r}")
        return numbers

    def _nested(self, observation: Any) -> Floats:
        named = dict(_named_numbers(observation, "x"))
        order = self.observation.names if set(named) == set(self.observation.names) else named
        return np.array([named[name] for name in order], np.float64)

    def to_json(self) -> Any:
        data = {"observation": self.observation.to_json(), "actions": self.actions.to_json(), "masked": self.masked}
        data |= {"categories": self.categories} if self.categories else {}
        data |= {"offers": base64.b64encode(self.offers).decode()} if self.offers else {}
        return data | ({"labels": self.labels, "starts_blind": self.starts_blind} if self.labels else {})

    @classmethod
    def from_json(cls, data: Any) -> "Spaces":
        return cls(
            Layout.from_json(data["observation"]),
            Actions.from_json(data["actions"]),
            bool(data["masked"]),
            tuple(map(str, data.get("labels", ()))),
            bool(data.get("starts_blind")),
            tuple((int(first), int(count)) for first, count in data.get("categories", ())),
            offers=base64.b64decode(data.get("offers", "")),
        )


def are_numbers(labels: tuple[str, ...]) -> bool:
    """Whether the labels only count from 0, and so name nothing."""
    return all(label == str(index) for index, label in enumerate(labels))


def _listed(labels: tuple[str, ...], first: int) -> str:
    shown = ["..."] * (first > 0) + list(labels[first : first + 6]) + ["..."] * (len(labels) > first + 6)
    return f"one of {len(labels):,} values ({', '.join(shown)})" if labels else "a number without names"


def field_name(key: Any) -> str:
    """A mapping's key as a name that a named tuple accepts."""
    name = re.sub(r"\W", "_", str(key))
    return name if name[:1].isalpha() and not keyword.iskeyword(name) else f"key_{name}"


def _named_numbers(value: Any, prefix: str) -> Any:
    if hasattr(value, "_asdict") or isinstance(value, Mapping):
        for name, item in (value if isinstance(value, Mapping) else value._asdict()).items():
            yield from _named_numbers(item, f"{prefix}.{field_name(name)}".lstrip("."))
    elif isinstance(value, np.ndarray) and not value.ndim:
        yield from _named_numbers(value.item(), prefix)
    elif prefix and isinstance(value, tuple | list | np.ndarray):
        for index, item in enumerate(value):
            yield from _named_numbers(item, f"{prefix}[{index}]")
    elif prefix:
        Layout(float).flatten(value, [])
        yield prefix, value
