"""Finds a table's header, and with it the separator and the meaning of each column."""

import contextlib
import csv
import difflib
import re
from collections.abc import Iterator
from typing import NamedTuple

from upslope.core.errors import InputError, require

MAX_TITLE_ROWS = 100
_NEEDED = ("state", "next_state", "probability")
_SPELLINGS = {  # an earlier spelling wins, and leaves a later one as an extra column
    "state": ("state", "states", "currentstate", "fromstate", "from"),
    "action": ("action", "actions"),
    "next_state": ("nextstate", "nextstates", "tostate", "next", "to"),
    "probability": ("probability", "probabilities", "prob"),
    "reward": ("reward", "rewards"),
    "cost": ("cost", "costs"),
    "duration": ("duration", "durations"),
}
_EXPECTED = "the header must name state, action, next_state, probability, and reward or cost"


class Header(NamedTuple):
    row: int  # from 1, as a spreadsheet counts
    end: int  # where the text below it begins
    separator: str
    headings: list[str]
    places: dict[str, int]  # of the columns that mean something

    @property
    def unread(self) -> tuple[str, ...]:
        return tuple(text for place, text in enumerate(self.headings) if text and place not in self.places.values())


def find_header(path: str, text: str) -> Header:
    require(text and not text.isspace(), f"{path} is empty")
    lines = [f"{line}\n" for line in text[:1_000_000].split("\n", 2 * MAX_TITLE_ROWS)[: 2 * MAX_TITLE_ROWS]]
    header = max(
        (header for separator in ",;\t|" for header in _candidates(lines, separator)),
        key=lambda header: (sum(name in header.places for name in _NEEDED), -header.row, len(header.places)),
        default=None,
    )
    if header is None:
        raise InputError(
            f"{path} has no header in its first {MAX_TITLE_ROWS} rows: {_EXPECTED}, between commas, semicolons or tabs"
        )
    _check(f"{path}, row {header.row}", header)
    return header


def _key(heading: str) -> str:
    """Without case, spacing, or a unit in brackets."""
    return re.sub(r"[(\[][^()\[\]]*[)\]]|[\W_]", "", heading.casefold())


def _candidates(lines: list[str], separator: str) -> Iterator[Header]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    with contextlib.suppress(csv.Error):  # Under the wrong separator a cell may be of any length.
        for row, cells in zip(range(1, MAX_TITLE_ROWS + 1), reader, strict=False):
            keys = [_key(cell) for cell in cells]
            places = {
                name: keys.index(word) for name, words in _SPELLINGS.items() for word in words[::-1] if word in keys
            }
            if places:
                headings = [" ".join(cell.split()) for cell in cells]
                yield Header(row, sum(map(len, lines[: reader.line_num])), separator, headings, places)


def _check(where: str, header: Header) -> None:
    places, keys = header.places, [_key(heading) for heading in header.headings]
    for name, place in places.items():
        twins = [str(other + 1) for other, key in enumerate(keys) if key == keys[place]]
        require(len(twins) == 1, f"{where}: columns {' and '.join(twins)} are each headed {name}: rename all but one")
    paid = places.keys() & {"reward", "cost"}
    require(len(paid) < 2, f"{where}: there is both a reward and a cost column: keep one, holding the net amount")
    # A misspelt optional column would pass for an extra one.
    unread = {_key(heading): heading for heading in header.unread}
    for name, words in _SPELLINGS.items():
        if name not in places and not (paid and name in ("reward", "cost")):
            alike = [key for key in unread if key[:1] == name[0]]  # "fraction" is no slip for "action"
            for close in difflib.get_close_matches(words[0], alike, n=1, cutoff=0.8):
                raise InputError(f"{where}, column {unread[close]!r}: if this means {name}, head it so; else rename it")
    missing = [name for name in _NEEDED if name not in places] + ["reward or cost"] * ("action" in places and not paid)
    if missing:
        found = ", ".join(repr(heading[:40]) for heading in header.headings[:20])
        raise InputError(f"{where}: there is no {missing[0]} column among {found}: {_EXPECTED}")
