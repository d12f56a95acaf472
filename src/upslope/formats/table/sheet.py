"""A table's cells as text, each with the row that a spreadsheet would show it in."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from upslope.core.arrays import Array
from upslope.core.errors import InputError, TooLargeError, require
from upslope.formats.table.header import Header, find_header

MAX_BYTES, MAX_ROWS, MAX_COLUMNS = 1000 << 20, 20_000_000, 1000

Cells = Any  # an Arrow column of strings


@dataclass(frozen=True)
class Sheet:
    path: str
    header: Header
    rows: Array
    columns: dict[str, Cells]  # trimmed, and none empty

    def heading(self, name: str) -> str:
        return self.header.headings[self.header.places[name]]

    def place(self, name: str, at: int) -> str:
        return f"row {self.rows[at]}, column {self.heading(name)}"

    def cell(self, name: str, at: int) -> str:
        return repr(self.columns[name][int(at)].as_py()[:80])

    def fault(self, name: str, at: int, why: str) -> InputError:
        return InputError(f"{self.path}, {self.place(name, at)}: {why}")


def flags(booleans: Any) -> Array:
    return booleans.to_numpy(zero_copy_only=False)


def matching(cells: Cells, pattern: str) -> Array:
    return flags(pc.match_substring_regex(cells, pattern))


def read_sheet(path: str) -> Sheet:
    header, body = _header_and_body(path)
    last, quoted = max(header.places.values()), b'"' in body
    numbers: list[Array] = []
    tables = []
    for rows, cells in _grids(path, body, header):
        if quoted:
            _check_quotes(path, header, rows + header.row, cells)
        if len(cells) > len(header.headings):
            _check_overflow(path, header, rows + header.row, cells)
        if len(cells) == 1:  # Comments, and the fence around a pasted table.
            cells = [pc.replace_substring_regex(cells[0], r"^\s*(#|```).*", "")]
        cells += [pa.repeat("", len(rows))] * (last + 1 - len(cells))
        numbers.append(rows + header.row)
        tables.append(pa.table({name: pc.utf8_trim_whitespace(cells[at]) for name, at in header.places.items()}))
    del body, cells
    rows, table = np.concatenate(numbers), pa.concat_tables(tables)
    empty = np.array([pc.binary_length(column).to_numpy() == 0 for column in table.columns])
    kept = np.flatnonzero(~empty.all(axis=0))
    require(len(kept), f"{path} has no rows below its header")
    if len(tables) > 1 or len(kept) < len(rows):
        kept = kept[np.argsort(rows[kept], kind="stable")]
        rows, table, empty = rows[kept], table.take(kept), empty[:, kept]
    sheet = Sheet(path, header, rows, dict(zip(table.column_names, table.columns, strict=True)))
    for at in np.flatnonzero(empty.any(axis=0))[:1]:
        remedy = "fill it in" if empty[:, at].sum() == 1 else "fill it in, or delete the row if it is a note or a total"
        raise sheet.fault(table.column_names[empty[:, at].argmax()], at, f"the cell is empty: {remedy}")
    return sheet


def _header_and_body(path: str) -> tuple[Header, bytes]:
    try:
        file = Path(path).expanduser()
        if file.stat().st_size > MAX_BYTES:
            raise TooLargeError(f"{path} is over the limit of {MAX_BYTES >> 20:,} MB")
        text = file.read_text("utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: this is not UTF-8 text: save the file as CSV UTF-8") from None
    header = find_header(path, text)
    _check_width(path, header.row, len(header.headings))
    if text.count("\n", header.end) > MAX_ROWS:
        raise TooLargeError(f"{path} is over the limit of {MAX_ROWS:,} rows")
    text = text[header.end :]
    if ' "' in text:  # Arrow knows a quote only at the very start of a cell.
        text = re.sub(rf'([\n{header.separator}]) +"(?!")', r'\1"', f"\n{text}")[1:]
    return header, f"{text}\n".encode() if text[-1:] != "\n" else text.encode()


def _check_width(path: str, row: int, width: int) -> None:
    if width > MAX_COLUMNS:
        raise TooLargeError(f"{path}, row {row} is over the limit of {MAX_COLUMNS:,} columns")


def _grids(path: str, body: bytes, header: Header) -> Iterator[tuple[Array, list[Cells]]]:
    """The rows of each width, numbered from 1, and their columns. Arrow reads one width at a time."""
    others: defaultdict[int, dict[int, str]] = defaultdict(dict)

    def set_aside(row: Any) -> str:
        others[row.actual_columns][row.number] = row.text
        return "skip"

    def parse(data: bytes, width: int) -> list[Cells]:
        names = list(map(str, range(width)))
        return csv.read_csv(
            pa.BufferReader(data),
            # With one block no cell is too long, and with one thread rows have numbers.
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            csv.ParseOptions(
                delimiter=header.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        ).columns

    cells = parse(body, len(header.headings))
    skipped = np.array([number for rows in others.values() for number in rows], np.int64)
    yield np.delete(np.arange(1, len(cells[0]) + len(skipped) + 1), skipped - 1), cells
    for width, rows in list(others.items()):
        _check_width(path, header.row + min(rows), width)
        yield np.array(list(rows)), parse("".join(f"{text}\n" for text in rows.values()).encode(), width)


def _check_quotes(path: str, header: Header, rows: Array, cells: list[Cells]) -> None:
    """A quote that is left open swallows the rows below it."""
    swallowed = rf"\n([^\n{header.separator}]*[{header.separator}]){{{header.places['probability']}}}[ \d.,%]*\d"
    swallowed += rf"[ %]*([\n{header.separator}]|$)"
    for place, column in enumerate(cells):
        for row in rows[matching(column, swallowed)][:1]:
            raise InputError(f"{path}, row {row}, column {place + 1}: a quote opens here and runs over the next rows")


def _check_overflow(path: str, header: Header, rows: Array, cells: list[Cells]) -> None:
    """A note may trail a row, but a number there has been pushed out of its column."""
    for column in cells[max(header.places.values()) + 1 :]:
        for row in rows[matching(column, r"^[\s(+\-−$€£.]*\d[\d\s.,%)$€£eE+\-]*$")][:1]:
            raise InputError(
                f"{path}, row {row} has {len(cells)} cells, but the header has {len(header.headings)}: put quotes "
                f"around any number or label that holds {header.separator!r}, or head the extra column"
            )
