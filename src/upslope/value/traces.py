"""Eligibility traces that cost only as much as their entries that are not negligible."""

from typing import NamedTuple

import numpy as np

from upslope.core.arrays import Floats
from upslope.core.jit import inline
from upslope.core.pinned import Doubles2, Indices2, Ints1, aligned_zeros


class Traces(NamedTuple):
    """For each lane, the first `sizes[lane]` of its `columns` and `values` are its trace."""

    sizes: Ints1
    columns: Indices2
    values: Doubles2
    places: Indices2  # where each column stands in the trace, plus 1; or 0
    scales: Doubles2  # (1, column)
    negligible: float  # beside the values lately added to an entry's column


def new_traces(lanes: int, count: int, negligible: float = 3e-4) -> Traces:
    columns, places = (aligned_zeros((lanes, count), np.int32) for _ in range(2))
    values, scales = aligned_zeros((lanes, count), np.float64), aligned_zeros((1, count), np.float64)
    return Traces(aligned_zeros((lanes,), np.int64), columns, values, places, scales, negligible)


@inline
def add_to_trace(traces: Traces, lane: int, column: int, value: float, replacing: bool) -> None:
    place = traces.places[lane, column] - 1
    if place < 0:
        place = traces.sizes[lane]
        traces.sizes[lane], traces.places[lane, column] = place + 1, place + 1
        traces.columns[lane, place], traces.values[lane, place] = column, 0.0
    traces.values[lane, place] = value if replacing else traces.values[lane, place] + value
    traces.scales[0, column] = max(0.99 * traces.scales[0, column], abs(value))


@inline
def apply_trace(traces: Traces, lane: int, weights: Floats, step: float, decay: float) -> None:
    """weights += step · z, then z *= decay. A decay of 0 empties the trace."""
    place, size = 0, traces.sizes[lane]
    while place < size:
        column, value = np.uint32(traces.columns[lane, place]), traces.values[lane, place]
        weights[column] += step * value
        if abs(value * decay) > traces.negligible * traces.scales[0, column]:
            traces.values[lane, place] = value * decay
            place += 1
        else:
            size -= 1
            traces.columns[lane, place], traces.values[lane, place] = (
                traces.columns[lane, size],
                traces.values[lane, size],
            )
            traces.places[lane, traces.columns[lane, place]] = place + 1
            traces.places[lane, column] = 0
    traces.sizes[lane] = size
