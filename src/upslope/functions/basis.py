"""A basis: features of an observation, with their scales settled. This is the NumPy reference of `encoding`."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.core.blame import describe, place_of
from upslope.core.errors import ProblemError, require
from upslope.core.layout import Layout, ShapeError
from upslope.core.lookup import RowFinder
from upslope.problem.spaces import Spaces

# With u the observation scaled to the unit cube, each row m of a basis's matrix gives one feature:
WAVES = 0  # cos(m[:-1] · u + m[-1])
POWERS = 1  # Π (2u − 1)^m
BUMPS = 2  # exp(−½ m[-1]² |u − m[:-1]|²)
TILES = 3  # 1 for the cell of the tiling shifted by m
LISTED = 4  # the matrix lists observations, and `columns` and `values` their features; one last row serves all others
OWN = 5  # the user's function gives all the features
GROUPS = 6  # the user's function gives the one feature that is 1

ARRAYS = ("low", "span", "matrix", "cells", "columns", "values")


def _empty(dimensions: int, dtype: type = np.float64) -> Any:
    return field(default_factory=lambda: np.zeros((0,) * dimensions, dtype))


@dataclass(frozen=True, eq=False, repr=False)
class Basis:
    kind: int
    count: int
    layout: Layout
    low: Floats = _empty(1)  # noqa: RUF009
    span: Floats = _empty(1)  # noqa: RUF009
    matrix: Floats = _empty(2)  # noqa: RUF009
    cells: Array = _empty(1, np.int64)  # noqa: RUF009
    columns: Array = _empty(2, np.int32)  # noqa: RUF009
    values: Floats = _empty(2)  # noqa: RUF009
    function: Callable[..., Any] | None = None
    problem: Any = None  # for a function that names it

    def __post_init__(self) -> None:
        """Kernels trust these shapes, and they may come from a file."""
        sound: Any
        size, (rows, width) = len(self.layout.kinds), self.matrix.shape
        if self.kind in (OWN, GROUPS):
            sound = self.function is not None
        elif self.kind == LISTED:
            sound = width == size and self.columns.shape == self.values.shape and len(self.columns) == rows + 1
            sound = sound and 0 <= self.columns.min() <= self.columns.max() < self.count
        else:
            tiles = int(np.prod(self.cells, dtype=object)) if self.kind == TILES else 1
            sound = (
                self.low.shape == self.span.shape == (size,) and (self.span > 0).all() and self.count == rows * tiles
            )
            sound = sound and width == size + (self.kind in (WAVES, BUMPS)) and 0 <= self.kind < LISTED
            sound = sound and (self.kind != TILES or (self.cells.shape == (size,) and (self.cells > 0).all()))
        finite = all(np.isfinite(getattr(self, name)).all() for name in ARRAYS)
        require(sound and finite and self.count > 0, "the features' arrays do not fit together, or are not finite")

    @property
    def width(self) -> int:
        """How many features can be other than zero at once."""
        return {TILES: len(self.matrix), LISTED: self.columns.shape[1], GROUPS: 1}.get(self.kind, self.count)

    @property
    def cell_sizes(self) -> Floats:
        """Every shifted tiling must still cover the cube."""
        return 1.0 / (self.cells - 1 + 1 / max(1, len(self.matrix)))

    @cached_property
    def _find(self) -> RowFinder:
        return RowFinder(self.matrix)

    def sparse(self, points: Floats) -> tuple[Array, Floats]:
        """For (count, numbers) observations, the (count, width) columns and values of their features."""
        if self.kind == LISTED:
            rows = self._find(points)
            return self.columns[rows], self.values[rows]
        if self.kind == TILES:
            shifted = (points - self.low)[:, None] / self.span / self.cell_sizes + self.matrix
            cells = np.moveaxis(np.clip(shifted, 0, self.cells - 1).astype(np.int64), 2, 0)
            columns = np.ravel_multi_index(tuple(cells), self.cells) + np.arange(self.width) * (
                self.count // self.width
            )
            return columns, np.ones(columns.shape)
        values = self._all_values(points)
        if self.kind == GROUPS:
            return values.astype(np.int32), np.ones(values.shape)
        return np.broadcast_to(np.arange(self.count), values.shape), values

    def _all_values(self, points: Floats) -> Floats:
        if self.function is not None:
            return np.array([self.own_values(point) for point in points], np.float64).reshape(len(points), self.width)
        units = (points - self.low) / self.span
        if self.kind == WAVES:
            return np.cos(units @ self.matrix[:, :-1].T + self.matrix[:, -1])
        if self.kind == POWERS:
            return np.prod((2 * units[:, None] - 1) ** self.matrix, axis=2)
        return np.exp(-0.5 * self.matrix[:, -1] ** 2 * ((units[:, None] - self.matrix[:, :-1]) ** 2).sum(axis=2))

    def own_values(self, point: Floats) -> list[float]:
        assert self.function is not None
        numbers = call_own(self.function, self.layout.build(point), self.problem)[1]
        if len(numbers) != self.width or (self.kind == GROUPS and numbers[0] not in range(self.count)):
            wanted = f"a group from 0 to {self.count - 1}" if self.kind == GROUPS else f"{self.width} numbers"
            where = f"{place_of(self.function)}\n  at observation {_shown(self.layout.build(point), self.problem)}"
            raise ProblemError(f"the features gave {numbers}, not {wanted}\n{where}")
        return numbers

    def __call__(self, points: Any) -> Floats:
        """The dense (count, features) matrix."""
        points = np.asarray(points, np.float64).reshape(-1, len(self.layout.kinds))
        columns, values = self.sparse(points)
        dense = np.zeros((len(points), self.count))
        np.add.at(dense, (np.arange(len(points))[:, None], columns), values)
        return dense


def call_own(function: Callable[..., Any], observation: Any, problem: Any) -> tuple[Layout, list[float]]:
    extras = {"problem": problem} if "problem" in inspect.signature(function).parameters else {}
    try:
        value = function(observation, **extras)
        layout = Layout.of(value)
        numbers = layout.flatten(value, [])
        if not np.isfinite(numbers).all():
            raise ShapeError(f"{value!r} is not finite")
    except Exception as error:
        raise ProblemError(
            f"the features failed: {describe(error, function)}\n  at observation {_shown(observation, problem)}"
        ) from error
    return layout, numbers


def _shown(observation: Any, problem: Any) -> str:
    spaces = getattr(problem, "spaces", None)  # A model has them.
    return spaces.describe_given(observation) if isinstance(spaces, Spaces) else str(observation)
