"""A table's numbers. One decimal mark serves the whole file, and any cell that shows which it is settles the rest."""

import contextlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from upslope.core.arrays import Floats
from upslope.formats.table.sheet import Cells, Sheet, flags, matching

_PLAIN = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_LARGEST = 1e300
_TIDYING = (
    ("[−–]", "-"),
    (r"^\((.*)\)$", r"-\1"),  # an accountant's negative
    (r"^([-+]?)\pZ*\p{Sc}\pZ*|\pZ*\p{Sc}$", r"\1"),
    (r"(\d)[\pZ'’](\d{3})", r"\1_\2"),
    (r"(\d)[\pZ'’](\d{3})", r"\1_\2"),  # Neighbouring groups share a digit, so one pass marks every other.
)


def read_numbers(sheet: Sheet) -> dict[str, Floats]:
    texts = {name: cells for name, cells in sheet.columns.items() if name not in ("state", "action", "next_state")}
    numbers = None
    if sheet.header.separator == ",":
        with contextlib.suppress(pa.ArrowInvalid):  # Most files need no tidying.
            numbers = {name: pc.cast(cells, pa.float64()).to_numpy() for name, cells in texts.items()}
    percent = np.full(len(sheet.rows), "%" in sheet.heading("probability"))
    if numbers is None:
        if (signed := flags(pc.ends_with(texts["probability"], "%"))).any():
            texts["probability"] = pc.replace_substring_regex(texts["probability"], r"\pZ*%$", "")
            percent |= signed
        texts = {name: _tidied(sheet, name, cells) for name, cells in texts.items()}
        mark = _decimal_mark(sheet, texts)
        numbers = {name: _parsed(sheet, name, cells, mark) for name, cells in texts.items()}
    numbers["probability"] = np.where(percent, numbers["probability"] / 100, numbers["probability"])
    for name, values in numbers.items():
        for at in np.flatnonzero(~(np.abs(values) < _LARGEST))[:1]:
            raise sheet.fault(name, at, f"{sheet.cell(name, at)} is not a finite number")
        for at in np.flatnonzero(values < 0)[:1] if name in ("probability", "duration") else ():
            raise sheet.fault(name, at, f"{sheet.cell(name, at)} is negative")
    return numbers


def _tidied(sheet: Sheet, name: str, cells: Cells) -> Cells:
    """Without currency signs, with a plain minus, and with `_` for a space between thousands."""
    if not matching(cells, r"[^-+\d.,eE]").any():
        return cells
    signs = [sign for sign in "$€£¥₹" if pc.any(pc.match_substring(cells, sign)).as_py()]
    if len(signs) > 1:
        at = max(int(flags(pc.match_substring(cells, sign)).argmax()) for sign in signs)
        raise sheet.fault(name, at, f"the column mixes {' and '.join(signs)}: use one currency")
    for pattern, replacement in _TIDYING:
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    return cells


def _decimal_mark(sheet: Sheet, texts: dict[str, Cells]) -> str:
    sure: dict[str, tuple[str, int]] = {}
    doubtful: dict[str, tuple[str, int]] = {}
    for name, cells in texts.items():
        for mark in ".,":
            if mark in sure or not pc.any(pc.match_substring(cells, mark)).as_py():
                continue
            last = matching(cells, rf"^[^{mark}]*[{mark}]\d+([eE][-+]?\d+)?$")
            grouped = matching(cells, rf"^[-+]?[1-9]\d{{0,2}}[{mark}]\d{{3}}$") & (name != "probability")
            for found, chosen in ((sure, last & ~grouped), (doubtful, grouped)):
                if chosen.any():
                    found.setdefault(mark, (name, int(chosen.argmax())))
    if len(sure) == 2:
        point = f"{sheet.cell(*sure['.'])} in {sheet.place(*sure['.'])}"
        raise sheet.fault(*sure[","], f"{sheet.cell(*sure[','])} has a decimal comma, but {point} has a point: use one")
    if sure:
        return next(iter(sure))
    for mark, where in doubtful.items():
        if mark == "," or sheet.header.separator != ",":
            why = "could be thousands or a fraction: drop the thousands mark, or add a zero to the decimals"
            raise sheet.fault(*where, f"{sheet.cell(*where)} {why}")
    return "."


def _parsed(sheet: Sheet, name: str, cells: Cells, mark: str) -> Floats:
    def plain(cells: Cells) -> Cells:
        return cells if mark == "." else pc.replace_substring(cells, ",", ".")

    other = "," if mark == "." else "."
    if not pc.any(pc.match_substring(cells, other)).as_py():
        with contextlib.suppress(pa.ArrowInvalid):
            return pc.cast(plain(cells), pa.float64()).to_numpy()
    grouped = matching(cells, rf"^[-+]?[1-9]\d{{0,2}}([_{other}]\d{{3}})+([{mark}]\d*)?$")
    stray = matching(cells, f"[_{other}]") & ~grouped
    cells = plain(pc.replace_substring_regex(cells, f"[_{other}]", ""))
    fractions = matching(cells, r"^\d+ ?/ ?[1-9]\d*$") & (name == "probability")
    for at in np.flatnonzero(stray | ~(matching(cells, _PLAIN) | fractions))[:1]:
        raise sheet.fault(name, at, f"{sheet.cell(name, at)} is not a number")
    values = pc.cast(pc.replace_substring_regex(cells, " ?/.*", ""), pa.float64()).to_numpy().copy()
    values[fractions] /= pc.cast(pc.replace_substring_regex(cells.filter(fractions), ".*/ ?", ""), pa.float64())
    return values
