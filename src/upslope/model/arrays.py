"""Checks users' arrays and copies them into a model's table."""

from functools import lru_cache, partial
from typing import Any

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.core.errors import InputError, require
from upslope.core.jit import kernel
from upslope.core.layout import Layout
from upslope.core.runs import offsets
from upslope.core.threads import over_ranges
from upslope.problem.actions import Actions
from upslope.problem.spaces import Spaces

ROW_TOLERANCE = 2e-4  # admits probabilities typed to four decimals

Rows = tuple[Array, Array, Array]  # one action's matrix in compressed rows: offsets, columns, values


@kernel
def _count(rows: Rows, allowed: Array, action: int, counts: Array, first: int, last: int) -> None:
    begins, _, values = rows
    for state in range(first, last):
        count = 0
        for entry in range(np.uint64(begins[state]), np.uint64(begins[state + 1])):
            count += values[entry] != 0.0
        counts[state, action] = count if allowed[state, action] else 0


@kernel
def _fill(
    rows: Rows, allowed: Array, action: int, places: Array, table: tuple[Array, Array], first: int, last: int
) -> int:
    """Copy and renormalise. Returns the first state whose row is not a distribution, or -1."""
    (begins, columns, values), (successors, probabilities) = rows, table
    for state in range(first, last):
        if allowed[state, action]:
            entries = range(np.uint64(begins[state]), np.uint64(begins[state + 1]))
            total, sound = 0.0, True
            for entry in entries:
                total += values[entry]
                sound &= (values[entry] >= 0.0) & (columns[entry] >= 0) & (columns[entry] < len(allowed))
            if not (sound and abs(total - 1.0) <= ROW_TOLERANCE):
                return state
            place, share = np.uint64(places[state * allowed.shape[1] + action]), 1.0 / total
            for entry in entries:
                if values[entry] != 0.0:
                    successors[place], probabilities[place] = columns[entry], values[entry] * share
                    place += np.uint64(1)
    return -1


def _numbers(name: str, given: Any) -> Floats:
    try:
        return np.asarray(given, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a rectangular array of numbers: {error}") from None


def _rows_of(matrix: Any, action: int) -> tuple[Rows, int]:
    sparse = hasattr(matrix, "tocsr")
    matrix = matrix.tocsr() if sparse else _numbers(f"P[{action}]", matrix)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.shape[0]:
        raise InputError(f"P must be (A, S, S), or A square matrices, but P[{action}] has shape {matrix.shape}")
    if sparse:
        return (matrix.indptr, matrix.indices, np.asarray(matrix.data, np.float64)), matrix.shape[0]
    filled = np.flatnonzero(matrix != 0)
    begins = filled.searchsorted(np.arange(0, matrix.size + 1, len(matrix)))
    return (begins, filled % len(matrix), matrix.ravel()[filled]), len(matrix)


def _per_pair(name: str, given: Any, shape: tuple[int, int]) -> Floats:
    array = _numbers(name, given)
    if array.shape == shape[:1]:
        return np.broadcast_to(array[:, None], shape)
    if array.shape != shape:
        hint = ": transpose it" if array.shape == shape[::-1] else ""
        raise InputError(f"{name} must have shape (S, A) = {shape}, not {array.shape}{hint}")
    return array


def _states(name: str, given: Any, count: int) -> Array:
    """A mask, from a mask or from state numbers."""
    array = np.atleast_1d(given)
    if array.dtype == bool and array.shape == (count,):
        return array
    numbers = not array.size or (
        array.dtype.kind in "iu" and array.ndim == 1 and 0 <= array.min() <= array.max() < count
    )
    require(numbers, f"{name} must be states from 0 to {count - 1}, not {given!r}")
    return np.isin(np.arange(count), array)


def _start(given: Any, count: int) -> Floats:
    if given is None:
        return np.eye(1, count)[0]
    if np.ndim(given) == 0:
        return _states("start", given, count).astype(np.float64)
    start = _numbers("start", given)
    sound = start.shape == (count,) and (start >= 0).all() and abs(start.sum() - 1) <= ROW_TOLERANCE
    require(sound, f"start must be a state, or {count} probabilities that sum to 1")
    return start / start.sum()


@lru_cache(maxsize=16)
def _spaces(actions: Any, masked: bool) -> Spaces:
    return Spaces(Layout(int), Actions.of(actions), masked)


def _row_fault(rows: Rows, state: int) -> str:
    values = rows[2][rows[0][state] : rows[0][state + 1]]
    if not (values >= 0).all():
        return f"has the probability {values[~(values >= 0)][0]}"
    if abs(values.sum() - 1) <= ROW_TOLERANCE:
        return "leads to a state that does not exist"
    return f"sums to {values.sum():.7g}, not 1" + ("" if values.any() else "; to forbid the action, pass allowed=")


def table_from_arrays(
    P: Any, R: Any, allowed: Any, start: Any, durations: Any, terminal: Any, names: Any
) -> dict[str, Any]:
    listed = not hasattr(P, "tocsr") and hasattr(P, "__len__") and len(P)
    require(listed, "P must be (A, S, S), or a list of A sparse (S, S) matrices")
    matrices, sizes = zip(*(_rows_of(matrix, action) for action, matrix in enumerate(P)), strict=True)
    if len(set(sizes)) > 1:
        raise InputError(f"P's matrices must all have one size, not {sizes}")
    shape = count, _ = sizes[0], len(matrices)
    mask = np.ones(shape, bool) if allowed is None else np.ascontiguousarray(_per_pair("allowed", allowed, shape) != 0)
    spaces = _spaces(shape[1] if names is None else tuple(names), False)
    require(len(spaces.actions) == shape[1], f"actions must be {shape[1]} names")
    if allowed is not None or terminal is not None:
        ended = _states("terminal", [] if terminal is None else terminal, count)
        for state in np.flatnonzero(~(mask.any(axis=1) | ended))[:1]:
            raise InputError(f"state {state} has no allowed action: allow one, or list the state in terminal=")
        spaces = Spaces(spaces.observation, spaces.actions, not mask[~ended].all())
        mask &= ~ended[:, None]
        require(mask.any(), "every state is terminal, so there is nothing to decide")

    def per_allowed(name: str, given: Any, least: float) -> Floats:
        array = _per_pair(name, given, shape)
        chosen = array.flatten() if allowed is None and terminal is None else array[mask]
        if not (least <= chosen.min() and chosen.max() < 1e300):
            state, action = np.argwhere(mask & ~((least <= array) & (array < 1e300)))[0]
            raise InputError(
                f"{name} is {array[state, action]} at state {state}, action {spaces.actions.names[action]}"
            )
        return chosen

    rewards, counts = per_allowed("R", R, -1e300), np.empty(shape, np.int32)
    for action, rows in enumerate(matrices):
        over_ranges(partial(_count, rows, mask, action, counts), count, len(rows[2]))
    places = offsets(counts.ravel())
    table = np.empty(places[-1], np.int32), np.empty(places[-1])
    for action, rows in enumerate(matrices):
        for state in over_ranges(partial(_fill, rows, mask, action, places, table), count, len(rows[2])):
            if state >= 0:
                raise InputError(
                    f"P's row for state {state}, action {spaces.actions.names[action]} {_row_fault(rows, state)}"
                )
    full = len(rewards) == mask.size
    return {
        "name": "arrays",
        "spaces": spaces,
        "state": spaces.observation,
        "states": np.arange(count, dtype=np.float64)[:, None],
        "start": _start(start, count),
        "first_pair": np.arange(0, mask.size + 1, shape[1]) if full else offsets(mask.sum(axis=1)),
        "pair_actions": np.broadcast_to(np.arange(shape[1], dtype=np.int32), shape)[mask],
        "rewards": rewards,
        "first_outcome": places if full else offsets(counts[mask]),
        "successors": table[0],
        "probabilities": table[1],
        "durations": None if durations is None else np.repeat(per_allowed("durations", durations, 0.0), counts[mask]),
        "measures": {},
        "episodic": terminal is not None and bool(ended.any()),
    }
