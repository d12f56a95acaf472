"""The actions of a problem: a count, names, or several choices made together."""

import itertools
import math
from collections import namedtuple
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from upslope.core.arrays import Floats
from upslope.core.errors import ProblemError
from upslope.core.layout import NUMBERS, Layout

MAX_ACTIONS = 100_000


def _labels(what: str, options: Any) -> tuple[str, ...]:
    if isinstance(options, int | np.integer) and not isinstance(options, bool) and options > 0:
        _check_count(int(options))
        return tuple(map(str, range(options)))
    if isinstance(options, tuple | list) and options and all(isinstance(name, str) for name in options):
        if len(set(options)) < len(options):
            raise ProblemError(f"{what} repeats a name: {options!r}")
        return tuple(options)
    raise ProblemError(f"{what} must be a positive count or a tuple of names, not {options!r}")


def _check_count(count: int) -> None:
    if count > MAX_ACTIONS:
        raise ProblemError(f"{count:,} actions exceed the limit of {MAX_ACTIONS:,}: split the decision into steps")


class Choices:
    """Several choices made at once, each a count or a tuple of names. Methods receive a named tuple of indices."""

    def __init__(self, **options: int | Sequence[str]) -> None:
        if not options:
            raise ProblemError("Choices needs at least one choice, as in Choices(a=7, b=7)")
        self.options = {field: _labels(f"choice {field!r}", given) for field, given in options.items()}
        _check_count(math.prod(map(len, self.options.values())))

    def __repr__(self) -> str:
        return f"Choices({', '.join(f'{field}={len(names)}' for field, names in self.options.items())})"


class _Index(int):
    """An index that objects to being compared with a name, which Python would answer with a silent False."""

    __hash__ = int.__hash__

    def __eq__(self, other: object) -> bool:
        if isinstance(other, str):
            raise TypeError(f"methods receive an action's index, not its name, so it never equals {other!r}")
        return int(self) == other

    def __ne__(self, other: object) -> bool:
        return not self == other


@dataclass(frozen=True)
class Actions:
    """Numbers the actions from 0. With several choices the last varies fastest."""

    fields: tuple[str, ...]  # empty unless the actions are Choices
    labels: tuple[tuple[str, ...], ...]  # the names within each choice
    firsts: tuple[int, ...] = ()  # the value of each choice's first option, if any is not 0
    # Continuous actions count as one option, and have these bounds, flattened.
    low: tuple[float, ...] = ()
    high: tuple[float, ...] = ()
    shape: tuple[int, ...] = ()

    @classmethod
    def of(cls, declared: Any, firsts: tuple[int, ...] = ()) -> "Actions":
        firsts = firsts if any(firsts) else ()
        if isinstance(declared, Choices):
            return cls(tuple(declared.options), tuple(declared.options.values()), firsts)
        return cls((), (_labels("actions", declared),), firsts)

    @classmethod
    def box(cls, low: Any, high: Any) -> "Actions":
        ends = [tuple(np.ravel(end).astype(float).tolist()) for end in (low, high)]
        return cls((), (("0",),), (), ends[0], ends[1], np.shape(low))

    def __reduce__(self) -> tuple[Any, ...]:
        return Actions, astuple(self)  # without the cached values, whose type cannot be pickled

    @property
    def continuous(self) -> bool:
        return bool(self.low)

    @property
    def outputs(self) -> int:
        """How many a network needs."""
        return 2 * len(self.low) or len(self)

    @cached_property
    def scaling(self) -> tuple[Floats, Floats]:
        """The middle and half the width of each continuous range. One that is open has a width of 2."""
        low, high = np.array(self.low), np.array(self.high)
        low, high = (np.where(np.abs(end) < 1e30, end, np.nan) for end in (low, high))
        middle = np.nan_to_num(np.where(np.isnan(low), high - 1, np.where(np.isnan(high), low + 1, (low + high) / 2)))
        return middle, np.nan_to_num((high - low) / 2, nan=1.0)

    def applied(self, controls: Floats) -> Floats:
        """Rows of controls, for which the bounds are −1 and 1, as actions."""
        middle, reach = self.scaling
        return np.clip(middle + reach * controls, self.low, self.high).reshape(len(controls), *self.shape)

    def controls(self, action: Any) -> Floats:
        middle, reach = self.scaling
        numbers = np.ravel(action)
        if numbers.dtype.kind not in "biuf" or len(numbers) != len(middle) or not np.isfinite(numbers).all():
            raise ValueError(f"{action!r} is not an action: the problem has {self}")
        return (numbers - middle) / np.where(reach > 0, reach, 1.0)

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        return tuple(map(len, self.labels))

    def __len__(self) -> int:
        return math.prod(self.sizes)

    @cached_property
    def names(self) -> tuple[str, ...]:
        if not self.fields:
            return self.labels[0]
        return tuple(", ".join(map("{}={}".format, self.fields, parts)) for parts in itertools.product(*self.labels))

    @cached_property
    def layout(self) -> Layout:
        if not self.fields:
            return Layout(int)
        return Layout(namedtuple("Action", self.fields), (Layout(int),) * len(self.fields))

    @cached_property
    def values(self) -> Sequence[Any]:
        """Each action as methods receive it."""
        ranges = [
            range(first, first + size) for first, size in itertools.zip_longest(self.firsts, self.sizes, fillvalue=0)
        ]
        return [self.layout.kind(*parts) for parts in itertools.product(*ranges)] if self.fields else ranges[0]

    def watchful(self, index: int) -> Any:
        """An action that raises if it is compared with a name."""
        return self.layout.kind(*map(_Index, self.values[index])) if self.fields else _Index(index)

    def index(self, action: Any) -> int:
        """The number of an action given as an index or a name; for Choices, also as a tuple or dict of those."""
        if self.fields and hasattr(action, "_asdict"):
            action = action._asdict()
        if isinstance(action, Mapping) and set(action) == set(self.fields):
            action = [action[field] for field in self.fields]
        if self.fields and isinstance(action, NUMBERS) and action in range(len(self)):
            return int(action)
        parts = action if self.fields and isinstance(action, tuple | list | np.ndarray) else [action]
        index = 0
        for part, labels, first in itertools.zip_longest(parts, self.labels, self.firsts, fillvalue=()):
            if isinstance(part, str) and part in labels:
                part = labels.index(part)
            elif isinstance(part, NUMBERS) and first:
                part = part - first
            if not (isinstance(part, NUMBERS) and 0 <= part < len(labels) and part == int(part)):
                raise ValueError(f"{action!r} is not an action: the problem has {self}")
            index = index * len(labels) + int(part)
        return index

    def to_json(self) -> Any:
        if self.continuous:
            return {
                "low": [*map(repr, self.low)],
                "high": [*map(repr, self.high)],
                "shape": self.shape,
            }  # JSON has no ∞.
        return {"fields": self.fields, "labels": self.labels} | ({"firsts": self.firsts} if self.firsts else {})

    @classmethod
    def from_json(cls, data: Any) -> "Actions":
        if "low" in data:
            return cls.box(*(np.array(data[end], float).reshape(data["shape"]) for end in ("low", "high")))
        firsts = tuple(map(int, data.get("firsts", ())))
        if data["fields"]:
            return cls.of(Choices(**dict(zip(data["fields"], data["labels"], strict=True))), firsts)
        return cls.of(data["labels"][0], firsts)

    def __str__(self) -> str:
        if self.continuous:
            ranges = map("from {:g} to {:g}".format, self.low[:6], self.high)
            return f"actions {', '.join(ranges)}{', ...' * (len(self.low) > 6)}"
        if self.fields:
            return f"choices {', '.join(map('{}={}'.format, self.fields, self.sizes))}"
        if all(name == str(index) for index, name in enumerate(self.names)):
            return f"actions {self.values[0]} to {self.values[-1]}"
        return f"actions {', '.join(self.names[:12])}{', ...' if len(self) > 12 else ''}"
