"""Casting a parameter's value by its annotation."""

import types
import typing
from collections.abc import Sequence
from typing import Any

import numpy as np

from upslope.core.layout import NUMBERS, is_named, item_hints


def cast(value: Any, hint: Any) -> Any:
    """The value as the annotation describes it. Raises ValueError rather than lose anything."""
    origin = typing.get_origin(hint) or hint
    if origin in (typing.Union, types.UnionType):
        options = [option for option in typing.get_args(hint) if option is not type(None)]
        return value if value is None else cast(value, options[0] if len(options) == 1 else None)
    if hint in (bool, int, float):
        return _number(value, hint)
    if origin is np.ndarray or (isinstance(value, np.ndarray) and origin not in (tuple, list, Sequence)):
        return _array(value, hint)
    if origin in (tuple, list, Sequence) or is_named(hint):
        return _tuple(value, hint)
    return _tuple(value, None) if isinstance(value, list) else value


def _number(value: Any, kind: type) -> Any:
    expected = {bool: "true or false", int: "a whole number", float: "a number"}[kind]
    if not isinstance(value, NUMBERS) or value != value:
        raise ValueError(f"expected {expected}, got {value!r}")
    if kind is not float and (abs(float(value)) == np.inf or kind(value) != value):
        raise ValueError(f"expected {expected}, got {value!r}")
    return kind(value)


def _array(value: Any, hint: Any) -> Any:
    array = np.array(value, ndmin=1, order="C")
    if array.dtype.kind not in "biuf":
        advice = ": to read a file, use --set NAME=@FILE, or up.read_array(FILE)" * isinstance(value, str)
        raise ValueError(f"expected an array of numbers, got {value!r}{advice}")
    declared = [scalar for dtype in typing.get_args(hint)[1:] for scalar in typing.get_args(dtype)]
    kind = np.dtype(declared[0]).kind if declared and declared[0] in np.sctypeDict.values() else array.dtype.kind
    converted: Any = array.astype({"b": np.bool_, "f": np.float64}.get(kind, np.int64))
    if not np.array_equal(converted, array, equal_nan=True):
        raise ValueError(f"expected an array of {converted.dtype}, got fractions or numbers out of range")
    converted.flags.writeable = False
    return converted


def _tuple(value: Any, hint: Any) -> Any:
    items = value.tolist() if isinstance(value, np.ndarray) else value
    items = [items] if isinstance(items, NUMBERS) else items
    if not isinstance(items, tuple | list | range):
        raise ValueError(f"expected a tuple, got {value!r}")
    declared = hint._fields if is_named(hint) else typing.get_args(hint)
    if len(declared) > 1 and Ellipsis not in declared and len(declared) != len(items):
        raise ValueError(f"expected {len(declared)} items, got {len(items)}")
    items = [cast(*pair) for pair in zip(items, item_hints(hint, len(items)), strict=True)]
    record = hint if is_named(hint) else type(value)
    return record(*items) if is_named(record) else tuple(items)
