"""Finding rows in a list of rows, in plain NumPy."""

import numpy as np

from upslope.core.arrays import Array, Floats


def _as_keys(rows: Floats) -> Array:
    return np.ascontiguousarray(rows + 0.0).view(f"S{8 * rows.shape[1]}")[:, 0]  # Adding 0 turns -0.0 into 0.0.


class RowFinder:
    def __init__(self, rows: Floats) -> None:
        keys = _as_keys(rows)
        self._order = np.argsort(keys, kind="stable")
        self._keys = keys[self._order]

    def __call__(self, rows: Floats) -> Array:
        """Where each row stands in the list, or the list's length if it is absent."""
        keys, wanted = self._keys, _as_keys(rows)
        if not len(keys):
            return np.zeros(len(wanted), np.int64)
        nearest = np.minimum(keys.searchsorted(wanted), len(keys) - 1)
        return np.where(keys[nearest] == wanted, self._order[nearest], len(keys))
