"""A policy as a table that people and spreadsheets can read."""

import csv
import io
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.core.files import PathLike, write_atomically
from upslope.problem.spaces import Spaces


def as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula, unless it is only a number."""
    if re.fullmatch(r"-[0-9]+(\.[0-9]+)?", cell):
        return cell
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r")) else cell


def write_policy_table(path: PathLike, spaces: Spaces, observations: Floats, choices: Array) -> None:
    """A row for each observation, in rising order, with the action taken there."""
    order, actions = np.lexsort(observations.T[::-1]), spaces.actions
    headings = [f"action.{field}" if field in spaces.observation.names else field for field in actions.fields]
    headings = headings or ["action" if "action" not in spaces.observation.names else "action.taken"]
    seen = ("observation" if spaces.starts_blind else "state",) if spaces.labels else spaces.observation.names

    def columns() -> Iterator[Any]:
        if spaces.labels:
            yield [as_text(spaces.describe(row)) for row in observations[order]]
        for column in () if spaces.labels else observations[order].T:
            whole = (column == np.rint(column)).all() and np.abs(column).max() < 2**53
            yield (column.astype(np.int64) if whole else column).tolist()
        for labels, indices in zip(actions.labels, np.unravel_index(choices[order], actions.sizes), strict=True):
            yield np.array([as_text(label) for label in labels], object)[indices]

    with write_atomically(path) as file:
        text = io.TextIOWrapper(file, "utf-8", newline="")
        writer = csv.writer(text)
        writer.writerow(map(as_text, (*seen, *headings)))
        writer.writerows(zip(*columns(), strict=True))
        text.detach()
