"""A `Pomdp` as a file. Numbers keep all their digits, so the file reads back bit for bit."""

import io
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from upslope.core.errors import TooLargeError
from upslope.core.files import PathLike, write_atomically
from upslope.formats.pomdp.entries import MAX_CELLS
from upslope.formats.pomdp.preamble import LIMITS, MAX_PAIRS
from upslope.formats.pomdp.scanner import MAX_BYTES, NAME, RESERVED
from upslope.model.pomdp import Pomdp
from upslope.problem.spaces import are_numbers


def write_source(source: Pomdp, path: PathLike) -> None:
    def within(what: str, size: int, limit: int) -> None:
        if size > limit:
            raise TooLargeError(f"cannot write {path}: it could not be read back, with over {limit:,} {what}")

    for heading, limit in LIMITS.items():
        within(heading, len(getattr(source, heading)), limit)
    within("pairs of a state and an action", source.rewards.size, MAX_PAIRS)
    within("probabilities", max(source.transitions.nnz, getattr(source.sightings, "nnz", 0)), MAX_CELLS)
    with write_atomically(path) as file:
        text, size = io.TextIOWrapper(file, "utf-8", newline=""), 0
        try:
            for line in _lines(source):
                size += text.write(f"{line}\n")
                within("bytes", size, MAX_BYTES)
        finally:
            text.detach()


def _lines(source: Pomdp) -> Iterator[str]:
    names = {heading: _legal(getattr(source, heading)) for heading in LIMITS}
    states, actions, observations = names.values()
    if source.discount is not None:
        yield f"discount: {source.discount!r}"
    yield f"values: {'cost' if source.costs else 'reward'}"
    for heading, listed in names.items():
        if listed:
            yield f"{heading}: {len(listed) if are_numbers(listed) else ' '.join(listed)}"
    # pomdp-solve takes only one state for an MDP, and refuses a state's number for a POMDP.
    if not observations and source.start.max() == 1:
        yield f"start: {states[source.start.argmax()]}"
    elif (source.start != 1 / len(states)).any():
        yield f"start: {' '.join(map(repr, source.start.tolist()))}"

    def chances(letter: str, matrix: Any, columns: tuple[str, ...]) -> Iterator[str]:
        yield ""
        for row in range(matrix.shape[0]):
            head = f"{letter}: {actions[row // len(states)]} : {states[row % len(states)]}"
            run = slice(matrix.indptr[row], matrix.indptr[row + 1])
            for column, chance in zip(matrix.indices[run].tolist(), matrix.data[run].tolist(), strict=True):
                yield f"{head} : {columns[column]} {chance!r}"

    yield from chances("T", source.transitions, states)
    if observations:
        yield from chances("O", source.sightings, observations)
    yield ""
    values, rest = -source.rewards if source.costs else source.rewards, "* : *" if observations else "*"
    for action, state in zip(*np.nonzero(values), strict=True):
        yield f"R: {actions[action]} : {states[state]} : {rest} {float(values[action, state])!r}"


def _legal(names: tuple[str, ...]) -> tuple[str, ...]:
    """Distinct names that the format allows. One that it allows already is kept."""
    if are_numbers(names):
        return names
    kept = {name for name in names if NAME.fullmatch(name) and name not in RESERVED}
    taken, repeats, legal = kept | RESERVED, dict[str, int](), []
    for name in names:
        if name in kept:
            kept.remove(name)
        else:
            stem = re.sub(r"[^\w-]+", "_", name).strip("_")
            name = stem = stem if NAME.fullmatch(stem) else f"x{stem}"
            while name in taken:
                repeats[stem] = repeats.get(stem, 1) + 1
                name = f"{stem}_{repeats[stem]}"
            taken.add(name)
        legal.append(name)
    return tuple(legal)
