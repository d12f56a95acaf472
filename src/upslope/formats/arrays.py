"""An array of numbers from a CSV file, as people and spreadsheets save them."""

import csv
import io
import os
import re
from pathlib import Path

import numpy as np

from upslope.core.arrays import Array
from upslope.core.errors import InputError, require, unknown
from upslope.core.files import PathLike

MAX_BYTES = 200 << 20
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)
_WHOLE = re.compile(r"[-+]?\d{1,18}")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_MISSING = {"na", "n/a", "#n/a", "nan", "null", "none", "-"}

Row = tuple[int, list[str]]


def read_array(source: PathLike) -> Array:
    """`file.csv`, or one column of it as `file.csv:name`. A single row or column gives a 1-D array."""
    path = reference = os.fspath(source)
    column = None
    if not Path(reference).exists() and ":" in Path(reference).name:
        path, column = reference.rsplit(":", 1)
    rows, separator = _rows(path)
    first = next((i for i, (_, cells) in enumerate(rows) if any(map(_looks_like_data, cells))), None)
    if first is None:
        raise InputError(f"{path} holds no numbers")
    header, rows = rows[first - 1][1] if first else [], rows[first:]
    width = max(len(cells) for _, cells in rows)
    used = [j for j in range(width) if any(j < len(cells) and cells[j] for _, cells in rows)]
    if header and separator == "," and len(header) == 1 and len(used) == 2:
        raise InputError(f"{path} has one heading over two columns: write decimals with a point, or head both columns")
    if column is not None:
        names = [name.lower() for name in header]
        require(names.count(column.lower()) < 2, f"{path} has two columns named {column!r}")
        require(column.lower() in names, f"{path}: {unknown('column', column, filter(None, header))}")
        used = [names.index(column.lower())]
    cells = [(line, j, row[j] if j < len(row) else "") for line, row in rows for j in used]
    array = _numbers(path, cells, separator).reshape(len(rows), len(used))
    return array.ravel() if 1 in array.shape else array


def _looks_like_data(cell: str) -> bool:
    """A mistyped or missing first value must not pass for a heading."""
    return (
        bool(re.fullmatch(r"[-+$€£(]*[\d.,'%) \xa0]*\d[\d.,'%) \xa0]*\S?", cell) or _NUMBER.fullmatch(cell))
        or cell.lower() in _MISSING
    )


def _rows(path: str) -> tuple[list[Row], str]:
    try:
        file = Path(path).expanduser()
        require(file.stat().st_size <= MAX_BYTES, f"{path} is over the limit of {MAX_BYTES >> 20} MB")
        text = file.read_text("utf-8-sig", errors="replace").replace("−", "-")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    require("\0" not in text, f"{path} is not UTF-8 text: save it as CSV UTF-8")
    # Titles may hold any punctuation, so the separator comes from the last line of data.
    lines = [line for line in text[-100_000:].splitlines() if re.search(r"\d", line) and not line.startswith("#")]
    last = re.sub(r'"[^"]*"', "", lines[-1]).strip(" ") if lines else ""
    separator = next((mark for mark in "\t;|, " if mark in last), ";")
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}") from None
    return [(line, cells) for line, cells in rows if any(cells) and not cells[0].startswith("#")], separator


def _numbers(path: str, cells: list[tuple[int, int, str]], separator: str) -> Array:
    def refuse(cell: tuple[int, int, str], why: str) -> InputError:
        return InputError(f"{path}, line {cell[0]}, column {cell[1] + 1}: {why}")

    for cell in cells:
        if not _NUMBER.fullmatch(cell[2]):
            found = f"{cell[2][:40]!r} is not a plain number" if cell[2] else "the value is missing"
            raise refuse(cell, f"{found}. To read one column only, write {Path(path).name}:HEADING")
    commas, points = ([cell for cell in cells if mark in cell[2]] for mark in ",.")
    if commas and points:
        raise refuse(commas[0], f"{commas[0][2]} has a comma, but {points[0][2]} has a point: use one decimal mark")
    doubtful = commas or (points if separator == ";" and len({cell[1] for cell in cells}) > 1 else [])
    if doubtful and all(_GROUPED.fullmatch(cell[2]) for cell in doubtful):
        raise refuse(
            doubtful[0],
            f"{doubtful[0][2]} could be thousands or a fraction: use plain numbers in a comma-separated file",
        )
    if all(_WHOLE.fullmatch(cell[2]) for cell in cells):
        return np.array([int(cell[2]) for cell in cells])
    return np.array([float(cell[2].replace(",", ".")) for cell in cells])
