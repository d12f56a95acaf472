"""Layouts: how nested tuples of numbers map to flat rows of named numbers."""

import sys
import typing
from collections import namedtuple
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, TypeVar

import numpy as np

Items = TypeVar("Items", bound=tuple[Any, ...])

_KINDS = (bool, int, float)  # narrowest first
NUMBERS: Any = (int, float, np.integer, np.floating, np.bool_)
LARGEST_EXACT = 2**53


def put(items: Items, index: int, value: Any) -> Items:
    """A copy of a tuple with one item replaced."""
    changed = list(items)
    changed[index] = value
    return typing.cast(Items, type(items)(*changed) if hasattr(items, "_fields") else tuple(changed))


def is_named(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, tuple) and hasattr(kind, "_fields")


@lru_cache(maxsize=256)
def field_hints(kind: type) -> dict[str, Any]:
    try:
        return typing.get_type_hints(kind)
    except (NameError, TypeError):  # Postponed annotations may name local classes; builtins still resolve.
        simple = {known.__name__: known for known in _KINDS}
        written = {
            name: hint for base in reversed(kind.__mro__) for name, hint in getattr(base, "__annotations__", {}).items()
        }
        return {name: simple.get(getattr(hint, "__forward_arg__", hint), hint) for name, hint in written.items()}


def item_hints(hint: Any, count: int) -> list[Any]:
    """The annotation of each item of a tuple with this annotation, or None where it does not say."""
    if is_named(hint):
        hints = field_hints(hint)
        return [hints.get(name) for name in hint._fields]
    items = typing.get_args(hint) if typing.get_origin(hint) in (tuple, list, Sequence) else ()
    if len(items) == 1 or Ellipsis in items:
        return [items[0]] * count
    return list(items) if len(items) == count else [None] * count


class ShapeError(ValueError):
    """A value is not made of numbers and tuples, or does not match a layout."""


@dataclass(frozen=True)
class Layout:
    """A number (`kind` is bool, int or float) or a tuple (`kind` is tuple or a NamedTuple class) of `items`."""

    kind: Any
    items: tuple["Layout", ...] = ()

    @classmethod
    def of(cls, value: Any, hint: Any = None) -> "Layout":
        """The layout of a value. An annotation can widen a number but never narrows it."""
        if isinstance(value, NUMBERS):
            found = 0 if isinstance(value, bool | np.bool_) else 1 if isinstance(value, int | np.integer) else 2
            return cls(_KINDS[max(found, _KINDS.index(hint) if hint in _KINDS else 0)])
        if not (isinstance(value, tuple | list) or (isinstance(value, np.ndarray) and value.ndim)):
            raise ShapeError(f"{value!r} is not a number or a tuple of numbers")
        kind = type(value) if is_named(type(value)) else tuple
        hints = item_hints(hint if kind is tuple else kind, len(value))
        return cls(kind, tuple(cls.of(item, item_hint) for item, item_hint in zip(value, hints, strict=True)))

    def __reduce__(self) -> tuple[Any, ...]:
        """Neither the cached builder nor a named tuple that upslope made up can be pickled."""
        home = self.kind.__module__
        if home.startswith("upslope.") and getattr(sys.modules[home], self.kind.__name__, None) is not self.kind:
            return Layout.from_json, (self.to_json(),)
        return Layout, (self.kind, self.items)

    @property
    def is_number(self) -> bool:
        return self.kind in _KINDS

    def widened(self, other: "Layout") -> "Layout":
        """The layout that holds the values of both."""
        if self.is_number and other.is_number:
            return max(self, other, key=lambda layout: _KINDS.index(layout.kind))
        if self.kind is not other.kind or len(self.items) != len(other.items):
            raise ShapeError(f"its shape changed from {self} to {other}")
        return Layout(self.kind, tuple(a.widened(b) for a, b in zip(self.items, other.items, strict=True)))

    def all_floats(self) -> "Layout":
        return Layout(float) if self.is_number else Layout(self.kind, tuple(item.all_floats() for item in self.items))

    def walk(self) -> Iterator["Layout"]:
        yield self
        for item in self.items:
            yield from item.walk()

    @cached_property
    def kinds(self) -> tuple[type, ...]:
        return tuple(layout.kind for layout in self.walk() if layout.is_number)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """A name for each number: `stock`, `queues[1]`, `depot.stock`; without field names, `x` or `x[0]`."""
        return tuple(self._names("" if is_named(self.kind) else "x"))

    def _names(self, prefix: str) -> Iterator[str]:
        if self.is_number:
            yield prefix
        for index, item in enumerate(self.items):
            if self.kind is tuple:
                yield from item._names(f"{prefix}[{index}]")
            else:
                yield from item._names(f"{prefix}.{self.kind._fields[index]}".lstrip("."))

    def flatten(self, value: Any, into: list[Any]) -> list[Any]:
        """Append the value's numbers to a list, checking its shape."""
        if self.is_number:
            if not isinstance(value, NUMBERS):
                raise ShapeError(f"{value!r} stands where a number belongs")
            into.append(value)
            return into
        fits = isinstance(value, tuple | list | np.ndarray) if self.kind is tuple else type(value) is self.kind
        if not fits or len(value) != len(self.items):
            raise ShapeError(f"{value!r} stands where {self} belongs")
        for layout, item in zip(self.items, value, strict=True):
            layout.flatten(item, into)
        return into

    def build(self, numbers: Sequence[float] | Any) -> Any:
        """The value that these flat numbers stand for. A fraction stays a float, whatever the layout says."""
        return self._builder(iter(numbers.tolist() if isinstance(numbers, np.ndarray) else numbers))

    @cached_property
    def _builder(self) -> Callable[[Iterator[float]], Any]:
        kind, builders = self.kind, [item._builder for item in self.items]
        if kind is float:
            return next
        if self.is_number:
            return lambda numbers: _narrowed(next(numbers), kind)
        return lambda numbers: tuple.__new__(kind, [build(numbers) for build in builders])

    def holds(self, columns: Any) -> bool:
        """Whether every column of a (number, count) array has whole numbers and booleans where they belong."""
        whole, truths = (columns[[found is kind for found in self.kinds]] for kind in (int, bool))
        return bool((whole == np.rint(whole)).all() and (truths == (truths != 0)).all())

    def to_json(self) -> Any:
        if self.is_number:
            return self.kind.__name__
        items = [item.to_json() for item in self.items]
        return (
            items if self.kind is tuple else {"name": self.kind.__name__, "fields": self.kind._fields, "items": items}
        )

    @classmethod
    def from_json(cls, data: Any) -> "Layout":
        if isinstance(data, str):
            return cls({kind.__name__: kind for kind in _KINDS}[data])
        if isinstance(data, list):
            return cls(tuple, tuple(map(cls.from_json, data)))
        items = tuple(cls.from_json(item) for _, item in zip(data["fields"], data["items"], strict=True))
        return cls(namedtuple(data["name"], data["fields"]), items)  # namedtuple accepts only identifiers

    def __str__(self) -> str:
        if self.is_number:
            return "a number"
        if self.kind is tuple:
            return f"a tuple of {len(self.items)}"
        return f"{self.kind.__name__}({', '.join(self.kind._fields)})"


def _narrowed(number: float, kind: type) -> Any:
    whole = int(number)
    if whole != number:
        return number
    return bool(whole) if kind is bool and 0 <= whole <= 1 else whole
