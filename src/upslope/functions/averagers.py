"""Averagers: functions whose value anywhere is a fixed weighted mean of their values at sample points.

f(x) = Σ wᵢ(x) f(xᵢ) with w ≥ 0 and Σ w = 1, so fitting one never expands a difference in max norm (Gordon, 1995).
"""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.core.errors import require

GRID_RULES = ("multilinear", "simplex", "aggregation")
AVERAGERS = (*GRID_RULES, "neighbours")
NEAR = 1e-12  # added to each distance, so that a sample point itself has a finite weight
_DISTANCES = 1 << 21  # held at once


@dataclass(frozen=True, eq=False)
class Grid:
    """The product of some rising knots on each axis, in row-major order. Outside it, the nearest edge holds.

    A cell's corners are weighed multilinearly, or within the simplex of Kuhn's triangulation (Davies, 1996). Under
    aggregation the nearest corner stands for all.
    """

    name: str
    axes: tuple[Floats, ...]

    def __post_init__(self) -> None:
        rising = all(len(axis) and np.isfinite(axis).all() and (np.diff(axis) > 0).all() for axis in self.axes)
        require(self.name in GRID_RULES and rising, "a grid needs a known rule, and rising knots on each axis")

    def __len__(self) -> int:
        return math.prod(map(len, self.axes))

    @property
    def dimensions(self) -> int:
        return len(self.axes)

    @property
    def width(self) -> int:
        """How many points share in one value."""
        return {"multilinear": 2**self.dimensions, "simplex": self.dimensions + 1, "aggregation": 1}[self.name]

    @cached_property
    def points(self) -> Floats:
        return np.stack(np.meshgrid(*self.axes, indexing="ij", copy=False), axis=-1).reshape(len(self), -1)

    @cached_property
    def strides(self) -> Array:
        """From a point to the next along each axis; 0 where there is none."""
        sizes = [len(axis) for axis in self.axes]
        return np.array([math.prod(sizes[axis + 1 :]) * (size > 1) for axis, size in enumerate(sizes)], np.int64)

    def weights(self, places: Floats) -> tuple[Array, Floats]:
        """For each place, `width` points and their weights."""
        corner, shares = np.zeros((len(places), 1), np.int64), np.zeros(places.shape)
        for axis, knots in enumerate(self.axes):
            if len(knots) > 1:
                lower = knots[1:-1].searchsorted(places[:, axis], side="right")
                shares[:, axis] = np.clip((places[:, axis] - knots[lower]) / np.diff(knots)[lower], 0.0, 1.0)
                corner[:, 0] += lower * self.strides[axis]
        weights = np.ones((len(places), 1))
        if self.name == "aggregation":
            return corner + ((shares > 0.5) @ self.strides)[:, None], weights
        if self.name == "simplex":
            order = np.argsort(-shares, axis=1, kind="stable")
            falling = np.hstack([weights, np.take_along_axis(shares, order, 1), 0.0 * weights])
            return np.hstack([corner, self.strides[order]]).cumsum(axis=1), falling[:, :-1] - falling[:, 1:]
        for stride, share in zip(self.strides, shares.T[:, :, None], strict=True):
            corner, weights = np.hstack([corner, corner + stride]), np.hstack([weights * (1 - share), weights * share])
        return corner, weights

    weights_in_bulk = weights

    def stored(self) -> dict[str, Array]:
        return {"knots": np.concatenate(self.axes), "sizes": np.array([len(axis) for axis in self.axes], np.int64)}


@dataclass(frozen=True, eq=False)
class Neighbours:
    """The `width` nearest points, weighted by inverse distance, with each axis measured in units of its `scale`."""

    points: Floats
    scale: Floats
    width: int
    name = "neighbours"

    def __post_init__(self) -> None:
        shaped = self.points.ndim == 2 and self.scale.shape == self.points.shape[1:] and (self.scale > 0).all()
        require(shaped and np.isfinite(self.scaled).all(), "neighbours need finite points, and positive scales")
        require(
            isinstance(self.width, int) and 0 < self.width <= len(self),
            f"neighbours must be from 1 to the number of points, {len(self):,}",
        )

    def __len__(self) -> int:
        return len(self.points)

    @property
    def dimensions(self) -> int:
        return len(self.scale)

    @cached_property
    def scaled(self) -> Floats:
        return np.ascontiguousarray(self.points / self.scale)

    @cached_property
    def tree(self) -> Any:
        from scipy.spatial import cKDTree

        return cKDTree(self.scaled, leafsize=12)

    def weights(self, places: Floats) -> tuple[Array, Floats]:
        """By comparing with every point, which needs only NumPy. The earlier of equally near points comes first."""
        nearest, squares = np.zeros((len(places), self.width), np.int64), np.zeros((len(places), self.width))
        stride = max(1, _DISTANCES // len(self))
        for first in range(0, len(places), stride):
            some = places[first : first + stride] / self.scale
            found: Any = sum((some[:, [axis]] - self.scaled[:, axis]) ** 2 for axis in range(self.dimensions))
            rows = np.arange(len(some))
            for rank in range(self.width):
                nearest[first + rows, rank] = chosen = found.argmin(axis=1)
                squares[first + rows, rank], found[rows, chosen] = found[rows, chosen], np.inf
        return nearest, _by_inverse(np.sqrt(squares))

    def weights_in_bulk(self, places: Floats) -> tuple[Array, Floats]:
        distances, nearest = self.tree.query(places / self.scale, range(1, self.width + 1), workers=-1)
        return nearest, _by_inverse(distances)

    def stored(self) -> dict[str, Array]:
        return {"points": self.points, "scale": self.scale, "neighbours": np.array(self.width)}


def _by_inverse(distances: Floats) -> Floats:
    weights = 1.0 / (distances + NEAR)
    return weights / weights.sum(axis=1, keepdims=True)


Averager = Grid | Neighbours


def restored(name: str, arrays: dict[str, Array]) -> Averager:
    """The inverse of `stored`."""
    if name == Neighbours.name:
        points, scale = (arrays[key].astype(np.float64) for key in ("points", "scale"))
        return Neighbours(points, scale, int(arrays["neighbours"]))
    ends = itertools.pairwise([0, *arrays["sizes"].cumsum()])
    return Grid(name, tuple(arrays["knots"][first:last].astype(np.float64) for first, last in ends))
