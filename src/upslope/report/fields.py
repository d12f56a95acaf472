"""The user's fields as axes: how to bin each, and which two to show."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

from upslope.core.arrays import Array, Floats
from upslope.report.drawing import short

_BINS, _MOST_VALUES = 48, 320
_TAIL = 0.0005  # of a continuous field is left off each end
_SAMPLE, _LEVELS, _CANDIDATES = 8000, 8, 8


class Axis(NamedTuple):
    name: str
    column: int
    low: float  # the first bin's edge
    width: float
    size: int
    step: float  # between the values of a discrete field; 0 for a continuous one

    @property
    def edges(self) -> Floats:
        return self.low + self.width * np.arange(self.size + 1.0)

    @property
    def values(self) -> Floats:
        """One that the field can take in each bin."""
        return self.edges[:-1] + (self.step or self.width) / 2

    @property
    def span(self) -> tuple[float, float]:
        return self.low, self.low + self.width * self.size

    def label(self, axis: Any) -> None:
        axis.set_label_text(short(self.name, 40))
        axis.set_major_locator(MaxNLocator(6, integer=self.step >= 1, min_n_ticks=1, steps=[1, 2, 5, 10]))


def axis_of(name: str, column: int, rows: Floats, bounds: Floats | None = None) -> Axis:
    """`bounds` widen a continuous field."""
    values = rows[:, column]
    distinct = np.unique(values)
    step = float(np.diff(distinct).min()) if len(distinct) > 1 else 1.0
    places = (distinct - distinct[0]) / step
    whole = (distinct == np.rint(distinct)).all()
    if whole or (places[-1] < _MOST_VALUES and np.allclose(places, np.rint(places), rtol=0, atol=1e-6)):
        step = 1.0 if whole and (distinct % step != distinct[0] % step).any() else step
        count = round((distinct[-1] - distinct[0]) / step) + 1
        most = _MOST_VALUES if len(distinct) > count / 2 else _BINS  # Sparse values would leave stripes.
        each = -(-count // most)
        return Axis(name, column, distinct[0] - step / 2, step * each, -(-count // each), step)
    low, high = np.quantile(values, (_TAIL, 1 - _TAIL))
    low, high = (low, high) if low < high else (distinct[0], distinct[-1])
    if bounds is not None:
        low, high = min(low, bounds[column, 0]), max(high, bounds[column, 1])
    bins = int(np.clip(np.sqrt(len(values)) / 4, 12, _BINS))
    return Axis(name, column, low, (high - low) * (1 + 1e-9) / bins, bins, 0.0)


def cells_of(axes: Sequence[Axis], rows: Floats) -> tuple[Array, Array]:
    """Which rows fall on the grid, and the cell of each that does. The first axis varies fastest."""
    inside, cells = np.ones(len(rows), bool), np.zeros(len(rows))
    for axis in reversed(axes):
        places = np.floor((rows[:, axis.column] - axis.low) / axis.width)
        inside &= (places >= 0) & (places < axis.size)
        cells = cells * axis.size + places
    return inside, cells[inside].astype(np.int64)


def shape_of(axes: Sequence[Axis]) -> tuple[int, ...]:
    return tuple(axis.size for axis in reversed(axes))


def varying(rows: Floats) -> list[int]:
    return np.flatnonzero(np.ptp(rows, axis=0) > 0).tolist() or [0]


def levels_of(values: Array) -> Array:
    """A few levels of about equal frequency."""
    distinct, places = np.unique(values, return_inverse=True)
    if len(distinct) <= _LEVELS:
        return places
    return np.quantile(values, np.arange(1, _LEVELS) / _LEVELS).searchsorted(values)


def telling_columns(columns: list[int], samples: Sequence[tuple[Floats, Array]]) -> list[int]:
    """The two columns that leave least doubt about the action, from each policy's rows and actions."""
    if len(columns) <= 2:
        return columns
    binned = []
    for rows, actions in samples:
        some = slice(None, None, len(rows) // _SAMPLE | 1)  # An odd stride meets every lane.
        binned.append(({column: levels_of(rows[some, column]) for column in columns}, levels_of(actions[some])))

    def doubt(*chosen: int) -> float:
        total = 0.0
        for levels, taken in binned:
            cells = sum(levels[column] * _LEVELS**power for power, column in enumerate(chosen))
            total += _entropy(cells + taken * _LEVELS**2) - _entropy(cells)
        return round(total, 9)

    # A field may matter only beside another, so the best one is also paired with all the rest.
    ranked = sorted(columns, key=doubt)
    pairs = [*itertools.combinations(ranked[:_CANDIDATES], 2), *((ranked[0], other) for other in ranked[_CANDIDATES:])]
    return sorted(min(pairs, key=lambda pair: doubt(*pair)))


def _entropy(codes: Any) -> float:
    """With a charge for each code in use, or a field of many levels would explain a small sample by chance."""
    counts = np.bincount(codes)
    shares = counts[counts > 0] / len(codes)
    return float(-shares @ np.log(shares)) + len(shares) / len(codes)
