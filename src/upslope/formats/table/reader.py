"""A table of transitions as a model."""

import os
import unicodedata
from typing import Any

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.core.errors import InputError, TooLargeError, notice, require, unknown
from upslope.core.layout import Layout
from upslope.core.runs import offsets
from upslope.formats.table.labels import check_twins, read_labels
from upslope.formats.table.numbers import read_numbers
from upslope.formats.table.sheet import Sheet, read_sheet
from upslope.model.arrays import ROW_TOLERANCE
from upslope.model.table import Model
from upslope.problem.actions import MAX_ACTIONS, Actions
from upslope.problem.spaces import Spaces

MAX_CELLS = 50_000_000  # states × actions, which masks and flows hold densely
_ROUNDING, _MOST_ROUNDING = 0.005, 0.02  # what two decimals can lose in one row, and what is forgiven in all


def read_table(path: str, start: Any = None) -> Model:
    sheet = read_sheet(path)
    numbers = read_numbers(sheet)
    possible = numbers["probability"] > 0
    labels, states, successors = _states(sheet, possible)
    names, actions = _actions(sheet)
    if len(labels) * len(names) > MAX_CELLS:
        raise TooLargeError(
            f"{path} has {len(labels):,} states × {len(names):,} actions, over the limit of {MAX_CELLS:,}"
        )
    offered = np.zeros((len(labels), len(names)), bool)
    offered[states, actions] = True
    pairs = np.flatnonzero(offered).searchsorted(states.astype(np.int64) * len(names) + actions)
    probabilities = _rescaled(sheet, pairs, numbers["probability"])
    earned = 0.0 - numbers["cost"] if "cost" in numbers else numbers.get("reward", 0.0)
    order = np.flatnonzero(possible)
    order = order[np.argsort(pairs[order], kind="stable")]
    live = int(states.max()) + 1
    layout, masked = Layout(int), not offered[:live].all()
    return Model(
        name=os.path.basename(path),
        spaces=Spaces(layout, Actions.of(names), masked, labels, offers=np.packbits(offered, axis=1).tobytes()),
        state=layout,
        states=np.arange(len(labels), dtype=np.float64)[:, None],
        start=np.eye(1, len(labels), _start(path, start, labels, live))[0],
        first_pair=offsets(offered.sum(axis=1)),
        pair_actions=np.nonzero(offered)[1].astype(np.int32),
        rewards=np.bincount(pairs, probabilities * earned).astype(np.float64),
        first_outcome=offsets(np.bincount(pairs[order])),
        successors=successors[order],
        probabilities=probabilities[order],
        durations=numbers["duration"][order] if "duration" in numbers else None,
        measures={},
        episodic=live < len(labels),
        state_labels=labels,
        costs="cost" in numbers,
        unread=sheet.header.unread,
    )


def _states(sheet: Sheet, possible: Array) -> tuple[tuple[str, ...], Array, Array]:
    """The labels, with the terminal ones last; then each row's state and next state."""
    found = read_labels(sheet, "state", "next_state")
    labels, states, successors = found.labels, found.codes["state"], found.codes["next_state"]
    live = int(states.max()) + 1
    check_twins(sheet, found, np.arange(live, len(labels)), live, "has no rows, so it would be terminal, but differs")
    # Twins such as AA and Aa are meant if rows lead to both.
    unnamed = np.flatnonzero(np.bincount(successors, minlength=live)[:live] == 0)
    check_twins(sheet, found, unnamed, live, "is never a next state, and differs")
    # An ending that cannot happen must not make the problem episodic.
    kept = np.arange(len(labels)) < live
    kept[successors[possible]] = True
    if not kept.all():
        labels = tuple(labels[code] for code in np.flatnonzero(kept))
        successors = (kept.cumsum(dtype=np.int32) - 1)[successors]
    return labels, states, successors


def _actions(sheet: Sheet) -> tuple[tuple[str, ...], Array]:
    if "action" not in sheet.columns:
        return ("step",), np.zeros(len(sheet.rows), np.int32)
    found = read_labels(sheet, "action")
    if (count := len(found.labels)) > MAX_ACTIONS:
        raise TooLargeError(f"{sheet.path} has {count:,} actions, over the limit of {MAX_ACTIONS:,}")
    check_twins(sheet, found, np.arange(count), count, "differs")
    return found.labels, found.codes["action"]


def _rescaled(sheet: Sheet, pairs: Array, probabilities: Floats) -> Floats:
    sums = np.bincount(pairs, probabilities)
    misses = np.abs(sums - 1)
    forgiven = np.minimum(_ROUNDING * np.bincount(pairs, probabilities > 0) - 1e-9, _MOST_ROUNDING + 1e-9)

    def words(faulty: Array) -> tuple[str, float]:
        at = int(faulty[pairs].argmax())
        rows, total, others = sheet.rows[pairs == pairs[at]], sums[pairs[at]], int(faulty.sum()) - 1
        listed = f"row{'s' * (len(rows) > 1)} {', '.join(map(str, rows[:12]))}{', ...' * (len(rows) > 12)}"
        pair = ", ".join(f"{name} {sheet.cell(name, at)}" for name in ("state", "action") if name in sheet.columns)
        text = f"{sheet.path}, {listed}, column {sheet.heading('probability')}: the probabilities of {pair} sum to "
        return f"{text}{total:.7g}, not 1" + f" ({others:,} more like this)" * (others > 0), total

    if (wrong := misses > forgiven).any():
        text, total = words(wrong)
        if abs(total - 100) <= 2:
            text += ". Write percentages with a % sign, in the cells or in the heading"
        elif total > 1.5:
            text += ". Are rows listed twice?" if "action" in sheet.columns else ". Is the action column missing?"
        raise InputError(text)
    if (rounded := misses > ROW_TOLERANCE).any():
        notice(f"{words(rounded)[0]}. That is taken for rounding, and rescaled")
    return probabilities / sums[pairs]


def _start(path: str, start: Any, labels: tuple[str, ...], live: int) -> int:
    if start is None:
        return 0
    name = unicodedata.normalize("NFC", str(start).strip())
    if name not in labels:
        raise InputError(f"{path}: {unknown('start state', name, labels[: min(live, 10_000)])}")
    require(labels.index(name) < live, f"{path}: the start {name!r} has no rows, so it is terminal")
    return labels.index(name)
