"""Numbers a table's labels in order of appearance, and catches those that were meant to be the same."""

import re
import unicodedata
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from upslope.core.arrays import Array
from upslope.formats.table.sheet import Cells, Sheet, matching

_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200e\u200f\u2060\ufeff"))


class Labelled(NamedTuple):
    labels: tuple[str, ...]
    codes: dict[str, Array]  # for each column, each row's label

    def first(self, code: int) -> tuple[str, int]:
        """The first cell that holds a label."""
        return next((name, int(held.argmax())) for name, codes in self.codes.items() if (held := codes == code).any())


def read_labels(sheet: Sheet, *names: str) -> Labelled:
    """Several columns share one numbering."""
    cells: Cells = pa.chunked_array([chunk for name in names for chunk in sheet.columns[name].chunks])
    encoded = pc.dictionary_encode(cells).combine_chunks()
    codes, labels = encoded.indices.to_numpy(), encoded.dictionary.to_pylist()
    if not all(map(str.isascii, labels)):  # An accent may be stored with its letter or after it.
        numbers: dict[str, int] = {}
        merged = [numbers.setdefault(unicodedata.normalize("NFC", label), len(numbers)) for label in labels]
        codes, labels = np.array(merged, np.int32)[codes], list(numbers)
    for code in np.flatnonzero(matching(encoded.dictionary, r"[\x00-\x08\x0b-\x1f\x7f]"))[:1]:
        column, at = divmod(int((encoded.indices.to_numpy() == code).argmax()), len(sheet.rows))
        raise sheet.fault(names[column], at, f"{sheet.cell(names[column], at)} holds a control character")
    return Labelled(tuple(labels), dict(zip(names, np.split(codes, len(names)), strict=True)))


def check_twins(sheet: Sheet, found: Labelled, suspects: Array, among: int, what: str) -> None:
    """Refuse a suspect label that differs only by case or spacing from another of the first `among`."""
    if not len(suspects):
        return
    keys = ["".join(_words(label)) for label in found.labels]
    alike: dict[str, list[int]] = {keys[code]: [] for code in suspects.tolist()}
    for code, key in enumerate(keys[:among]):
        if key in alike:
            alike[key].append(code)
    for code in suspects[::-1].tolist():
        for twin in alike[keys[code]]:
            own, other = found.labels[code], found.labels[twin]
            if twin != code and _digits(own) == _digits(other):
                raise sheet.fault(
                    *found.first(code),
                    f"{own!r} {what} only by case or spacing from {other!r} in {sheet.place(*found.first(twin))}: "
                    "spell them alike, or rename one",
                )


def _words(label: str) -> list[str]:
    return (label if label.isascii() else unicodedata.normalize("NFKC", label).translate(_INVISIBLE)).casefold().split()


def _digits(label: str) -> list[str]:
    """The points "1 11" and "11 1" of a grid are not twins."""
    return re.findall(r"\d+", " ".join(_words(label)))
