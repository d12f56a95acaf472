"""The actions of a problem: a count, names, or several choices made together."""

import itertools
import math
from collections import namedtuple
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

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

    @classmethod
    def of(cls, declared: Any) -> "Actions":
        if isinstance(declared, Choices):
            return cls(tuple(declared.options), tuple(declared.options.values()))
        return cls((), (_labels("actions", declared),))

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
        if not self.fields:
            return range(len(self))
        return [self.layout.kind(*parts) for parts in itertools.product(*map(range, self.sizes))]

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
        parts = action if self.fields and isinstance(action, tuple | list) else [action]
        index = 0
        for part, labels in itertools.zip_longest(parts, self.labels, fillvalue=()):
            if isinstance(part, str) and part in labels:
                part = labels.index(part)
            if not (isinstance(part, NUMBERS) and 0 <= part < len(labels) and part == int(part)):
                raise ValueError(f"{action!r} is not an action: the problem has {self}")
            index = index * len(labels) + int(part)
        return index

    def to_json(self) -> Any:
        return {"fields": self.fields, "labels": self.labels}

    @classmethod
    def from_json(cls, data: Any) -> "Actions":
        if data["fields"]:
            return cls.of(Choices(**dict(zip(data["fields"], data["labels"], strict=True))))
        return cls.of(data["labels"][0])

    def __str__(self) -> str:
        if self.fields:
            return f"choices {', '.join(map('{}={}'.format, self.fields, self.sizes))}"
        if self.names[0] == "0":
            return f"actions 0 to {len(self) - 1}"
        return f"actions {', '.join(self.names[:12])}{', ...' if len(self) > 12 else ''}"
