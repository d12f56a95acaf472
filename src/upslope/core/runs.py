"""Items grouped in consecutive runs, as the rows of a sparse matrix are."""

import numpy as np

from upslope.core.arrays import Array


def offsets(counts: Array) -> Array:
    """Where each of consecutive runs of these lengths begins, and where the last ends."""
    first = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=first[1:])
    return first


def owners(first: Array) -> Array:
    """The run that each item belongs to."""
    return np.repeat(np.arange(len(first) - 1, dtype=np.int32), np.diff(first))


def spans(first: Array, chosen: Array) -> tuple[Array, Array]:
    """For each item in the chosen runs: its run's place among the chosen, and its own index."""
    begins = first[chosen]
    packed = offsets(first[chosen + 1] - begins)
    rows = owners(packed)
    return rows, np.arange(packed[-1]) + (begins - packed[:-1])[rows]
