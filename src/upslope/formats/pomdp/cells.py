"""A table that is set by entries with wildcards, where the last entry wins cell by cell. It is never made dense."""

import math
from array import array
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from upslope.core.arrays import Array, Floats

ALL = -1  # the index that `*` stands for


class _Layer(NamedTuple):
    """The last entry for each key, among those with wildcards on the same axes."""

    strides: list[int]  # 0 on the axes of the wildcards
    keys: Array  # rising
    places: Array
    values: Floats


class Cells:
    """A cell's key is its row-major number. An entry's place in the file is its rank. Set everything, then read."""

    def __init__(self, *shape: int) -> None:
        self.shape = shape
        self.strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        self.filled = 0  # cells that were given a value other than 0, counting repeats
        self._entries: dict[tuple[bool, ...], tuple[array, array, array]] = {}

    def _lists(self, named: tuple[bool, ...]) -> tuple[array, array, array]:
        if named not in self._entries:
            self._entries[named] = array("q"), array("q"), array("d")
        return self._entries[named]

    def fill(self, indices: Sequence[int], value: float, place: int) -> None:
        """Set all the cells that begin with these indices."""
        key, cells, named = 0, 1, [False] * len(self.shape)
        for axis, size in enumerate(self.shape):
            if axis < len(indices) and indices[axis] != ALL:
                key, named[axis] = key + indices[axis] * self.strides[axis], True
            else:
                cells *= size
        keys, places, values = self._lists(tuple(named))
        keys.append(key)
        places.append(2 * place)
        values.append(value)
        self.filled += cells if value else 0

    def replace(self, indices: Sequence[int], offsets: Array, values: Floats, place: int) -> None:
        """Clear the row or matrix at these indices, then set the cells at some offsets within it."""
        self.fill(indices, 0.0, place)
        named = tuple(index != ALL for index in indices) + (True,) * (len(self.shape) - len(indices))
        key = sum(index * stride for index, stride in zip(indices, self.strides, strict=False) if index != ALL)
        added = (key + offsets, np.full(len(values), 2 * place + 1), values)
        for kept, more in zip(self._lists(named), added, strict=True):
            kept.frombytes(more.astype(kept.typecode).tobytes())
        self.filled += len(values) * math.prod(size for size, known in zip(self.shape, named, strict=True) if not known)

    @cached_property
    def _layers(self) -> list[_Layer]:
        layers = []
        for named, lists in self._entries.items():
            keys, places, values = map(np.asarray, lists)
            if len(keys):
                order = np.lexsort((places, keys))
                last = order[np.append(np.diff(keys[order]) > 0, True)]
                strides = [stride * known for stride, known in zip(self.strides, named, strict=True)]
                layers.append(_Layer(strides, keys[last], places[last], values[last]))
        return layers

    def varies_along(self, axis: int) -> bool:
        return any(layer.strides[axis] for layer in self._layers)

    def at(self, *indices: Array) -> Floats:
        """The values of some cells. Indices may be left off the last axes if nothing varies along them."""
        values, latest = np.zeros(len(indices[0])), np.full(len(indices[0]), -1)
        for layer in self._layers:
            keys = np.zeros(len(values), np.int64)
            for index, stride in zip(indices, layer.strides, strict=False):
                if stride:
                    keys += index * np.int64(stride)
            found = np.minimum(layer.keys.searchsorted(keys), len(layer.keys) - 1)
            wins = (layer.keys[found] == keys) & (layer.places[found] > latest)
            values[wins], latest[wins] = layer.values[found[wins]], layer.places[found[wins]]
        return values

    def nonzero(self) -> tuple[Array, Floats]:
        """The rising keys of the cells that are not 0, and their values. It takes memory for `filled` cells."""
        parts = [np.zeros(0, np.int64)]
        for layer in self._layers:
            keys = layer.keys[layer.values != 0]
            for size, stride, named in zip(self.shape, self.strides, layer.strides, strict=True):
                if not named:
                    keys = (keys[:, None] + stride * np.arange(size)).ravel()
            parts.append(keys)
        keys = np.sort(np.concatenate(parts))
        keys = keys[np.diff(keys, prepend=-1) > 0]
        values = self.at(*np.unravel_index(keys, self.shape))
        return keys[values != 0], values[values != 0]

    def last_place(self, *indices: int) -> int | None:
        """The place of the last entry that sets a cell in a row."""
        places: list[int] = []
        for layer in self._layers:
            first = sum(index * stride for index, stride in zip(indices, layer.strides, strict=False))
            low, high = layer.keys.searchsorted([first, first + self.shape[-1]])
            places += layer.places[low:high].tolist()
        return max(places) // 2 if places else None
