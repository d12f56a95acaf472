"""A file as a `Pomdp`: its rows checked and renormalised, and its rewards averaged."""

from typing import Any

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.core.errors import TooLargeError, notice
from upslope.core.files import PathLike
from upslope.core.runs import offsets, owners, spans
from upslope.formats.pomdp.cells import Cells
from upslope.formats.pomdp.entries import MAX_CELLS, MOST_CHANCE, Entries
from upslope.formats.pomdp.preamble import Preamble
from upslope.formats.pomdp.scanner import Scanner
from upslope.model.pomdp import Pomdp

# How far a sum may miss 1.
_EXACT = 1e-12  # Such a row is left alone, so that a written file reads back bit for bit.
_SILENT = 1.0001e-5  # the format's own tolerance
_NOTICED = 5.0001e-3  # admits probabilities typed to three decimals


def read_pomdp(path: PathLike) -> Pomdp:
    scanner = Scanner(path)
    preamble = Preamble(scanner)
    entries, start = Entries(scanner, preamble), _start(scanner, preamble)
    entries.reset_to(start)
    transitions = _distributions(scanner, preamble, "T", entries.tables["T"])
    sightings = _distributions(scanner, preamble, "O", entries.tables["O"]) if preamble.observations else None
    rewards = _expected(scanner, entries.tables["R"], transitions, sightings)
    return Pomdp(
        transitions=transitions,
        sightings=sightings,
        rewards=(0.0 - rewards if preamble.costs else rewards).reshape(preamble.actions.count, -1),
        start=start,
        states=preamble.states.all(),
        actions=preamble.actions.all(),
        observations=preamble.observations.all() if preamble.observations else (),
        discount=preamble.discount,
        costs=preamble.costs,
    )


def _divisors(sums: Array) -> Floats:
    return np.where(np.abs(sums - 1) > _EXACT, sums, 1.0)


def _start(scanner: Scanner, preamble: Preamble) -> Floats:
    weights, place = preamble.start.weights(scanner, preamble.states), preamble.start.place
    for index in np.flatnonzero((weights < 0) | (weights > MOST_CHANCE))[:1]:
        why = f"{weights[index]:.12g} is not a probability, from 0 to 1. To list states by number, write start include:"
        raise scanner.error(why, scanner.place_of_number(place, int(index)))
    total = weights.sum()
    if abs(total - 1) > _NOTICED:
        raise scanner.error(f"start: sums to {total:.7g}, not 1", place)
    if abs(total - 1) > _SILENT:
        notice(f"{scanner.where(place)}: start: sums to {total:.7g}, and was rescaled to 1")
    return weights / _divisors(total)


def _distributions(scanner: Scanner, preamble: Preamble, letter: str, table: Cells) -> Any:
    from scipy.sparse import csr_array

    (keys, values), (actions, states, width) = table.nonzero(), table.shape
    rows, columns = np.divmod(keys, width)
    sums = np.bincount(rows, values, actions * states)
    misses = np.abs(sums - 1)
    if (doubtful := int(np.count_nonzero(misses > _SILENT))) > 0:
        wrong = misses > _NOTICED
        row = int(wrong.argmax() if wrong.any() else misses.argmax())
        action, state = divmod(row, states)
        place = table.last_place(action, state)
        words = f"the row {letter}: {preamble.actions.name(action)} : {preamble.states.name(state)}"
        if place is None:
            raise scanner.error(f"the file ends without setting {words}, which must sum to 1")
        if wrong.any():
            raise scanner.error(f"{words}, last set here, sums to {sums[row]:.7g}, not 1", place)
        others = f", as were {doubtful - 1:,} more" * (doubtful > 1)
        notice(f"{scanner.where(place)}: {words} sums to {sums[row]:.7g}, and was rescaled to 1{others}")
    first = offsets(np.bincount(rows, minlength=len(sums))).astype(np.int32)
    return csr_array((values / _divisors(sums)[rows], columns.astype(np.int32), first), (len(sums), width))


def _expected(scanner: Scanner, table: Cells, transitions: Any, sightings: Any) -> Array:
    """Each pair's reward. R is read only where it can be earned, and only along the axes on which it varies."""
    pairs, count = transitions.shape
    by_sight = sightings is not None and table.varies_along(3)
    if not (by_sight or table.varies_along(2)):
        return table.at(*np.divmod(np.arange(pairs), count))
    rows, ends, chances = owners(transitions.indptr), transitions.indices, transitions.data
    if not by_sight:
        return np.bincount(rows, chances * table.at(*np.divmod(rows, count), ends), pairs)
    arrivals = rows // count * count + ends
    if (size := int(np.diff(sightings.indptr)[arrivals].sum())) > MAX_CELLS:
        why = f"R depends on the observation, so it has {size:,} outcomes to average, over the limit of {MAX_CELLS:,}"
        raise scanner.error(why, kind=TooLargeError)
    steps, sights = spans(sightings.indptr, arrivals)
    earned = table.at(*np.divmod(rows[steps], count), ends[steps], sightings.indices[sights])
    return np.bincount(rows[steps], chances[steps] * sightings.data[sights] * earned, pairs)
