"""Users' constants and parameters, in forms that Numba can type."""

import contextlib
import functools
from typing import Any

import numpy as np

from upslope.core.layout import LARGEST_EXACT, Layout, ShapeError, is_named

_LONGEST_TUPLE = 64  # Longer ones compile slowly, and index faster as arrays.


def as_data(value: Any, records: dict[type, Layout]) -> Any:
    """Numbers, arrays and tuples of them, evened so that they can be indexed. None for anything else."""
    if isinstance(value, np.ndarray) and value.ndim:
        if value.dtype.kind not in "biuf":
            return None
        array: Any = np.array(value, {"b": np.bool_, "f": np.float64}.get(value.dtype.kind, np.int64), order="C")
        array.flags.writeable = False
        return array
    if isinstance(value, tuple | list) and value and all(isinstance(item, np.ndarray) for item in value):
        arrays = tuple(as_data(item, records) for item in value)
        return None if is_named(type(value)) or any(array is None for array in arrays) else arrays
    try:
        layout = _evened(Layout.of(value), records)
        numbers = layout.flatten(value, [])
    except ShapeError:
        return None
    if any(isinstance(number, int) and abs(number) > LARGEST_EXACT * 1024 - 1 for number in numbers):
        return None
    data = layout.build([kind(number) for kind, number in zip(layout.kinds, numbers, strict=True)])
    regular = len(set(layout.items)) == 1 and not any(is_named(part.kind) for part in layout.walk())
    if regular and len(numbers) > _LONGEST_TUPLE and all(len(set(part.items)) <= 1 for part in layout.walk()):
        return as_data(np.array(data), records)
    return data


def _evened(layout: Layout, records: dict[type, Layout]) -> Layout:
    if layout.kind in records:
        return layout.widened(records[layout.kind])
    items = tuple(_evened(item, records) for item in layout.items)
    if layout.kind is tuple and items:
        with contextlib.suppress(ShapeError):  # Items of different shapes can still be unpacked.
            items = (functools.reduce(Layout.widened, items),) * len(items)
    return Layout(layout.kind, items)
