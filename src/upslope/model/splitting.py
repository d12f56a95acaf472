"""A `Pomdp` as a model.

A model's observation depends on the state alone. So each state of a POMDP is split into a copy for every distinct row
of observation chances that it is entered with, and a start state has one more copy, which shows nothing.
"""

from collections import namedtuple
from typing import Any

import numpy as np

from upslope.core.arrays import Array
from upslope.core.errors import TooLargeError
from upslope.core.layout import Layout
from upslope.core.runs import owners
from upslope.model.pomdp import Pomdp
from upslope.model.table import Model, Sights
from upslope.problem.actions import Actions
from upslope.problem.spaces import NOTHING, Spaces

MAX_TRANSITIONS = 100_000_000

# Its field name keeps a policy that sees the hidden state from passing for one that sees the observation.
_HIDDEN = Layout(namedtuple("Hidden", "state"), (Layout(int),))


def model_of(source: Pomdp, name: str) -> Model:
    """Row k of the model's `states` is the number that state k has in the source."""
    count, width, hidden = len(source.states), len(source.actions), source.sightings is not None
    origins, start, steps, sights = np.arange(count), source.start, source.transitions, None
    if hidden:
        origins, start, steps, sights = _split(source, name)
    steps = steps[(origins[:, None] + count * np.arange(width)).ravel()]
    labels = source.observations if hidden else source.states
    return Model(
        name=name,
        spaces=Spaces(Layout(int), Actions.of(source.actions), labels=labels, starts_blind=hidden),
        state=_HIDDEN if hidden else Layout(int),
        states=origins[:, None].astype(np.float64),
        state_labels=source.states,
        start=start,
        first_pair=np.arange(len(origins) + 1) * width,
        pair_actions=np.tile(np.arange(width, dtype=np.int32), len(origins)),
        rewards=source.rewards.T[origins].ravel(),
        first_outcome=steps.indptr.astype(np.int64),
        successors=steps.indices.astype(np.int32, copy=False),
        probabilities=steps.data,
        measures={},
        sights=sights,
        episodic=False,
        discount=None if source.discount == 1 else source.discount,
        costs=source.costs,
        source=source,
    )


def _split(source: Pomdp, name: str) -> tuple[Array, Array, Any, Sights]:
    """Each copy's state in the source; the start; the source's transitions, led to copies; and what copies show."""
    from scipy.sparse import csr_array

    count, steps, kinds = len(source.states), source.transitions, len(source.observations)
    arrivals = owners(steps.indptr) // count * count + steps.indices  # rows of the sightings
    entered = np.flatnonzero(np.bincount(arrivals))
    keys = entered % count * len(entered) + _equal_rows(source.sightings[entered])
    _, examples, copies = np.unique(keys, return_index=True, return_inverse=True)
    starts = np.flatnonzero(source.start)
    origins = np.concatenate([entered[examples] % count, starts])

    size = int(np.diff(steps.indptr).reshape(-1, count).sum(axis=0)[origins].sum())
    if size > MAX_TRANSITIONS:
        raise TooLargeError(
            f"{name} needs {size:,} transitions once its states are split by what they show, "
            f"over the limit of {MAX_TRANSITIONS:,}"
        )
    copy_of = np.zeros(steps.shape[0], np.int32)
    copy_of[entered] = copies
    shown = source.sightings[entered[examples]]
    sights = Sights(
        np.concatenate([shown.indptr, shown.nnz + 1 + np.arange(len(starts))]),
        np.concatenate([shown.indices, np.full(len(starts), kinds)]).astype(np.int32),
        np.concatenate([shown.data, np.ones(len(starts))]),
        np.append(np.arange(kinds), NOTHING)[:, None].astype(np.float64),
    )
    led = csr_array((steps.data, copy_of[arrivals], steps.indptr), (steps.shape[0], len(origins)))
    return origins, np.concatenate([np.zeros(len(examples)), source.start[starts]]), led, sights


def _equal_rows(matrix: Any) -> Array:
    """For each row of a sparse matrix, the first row that equals it."""
    lengths = np.diff(matrix.indptr)
    firsts, order = np.empty(len(lengths), np.int64), np.argsort(lengths, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(lengths[order])) + 1):
        places = matrix.indptr[rows, None] + np.arange(lengths[rows[0]])
        cells = np.hstack([matrix.indices[places], matrix.data[places]])
        whole = cells.view(f"V{cells[0].nbytes}").ravel()
        _, first, same = np.unique(whole, return_index=True, return_inverse=True)
        firsts[rows] = rows[first[same]]
    return firsts
