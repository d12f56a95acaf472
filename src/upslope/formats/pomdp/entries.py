"""The T, O and R entries of a file."""

import math

import numpy as np

from upslope.core.arrays import Floats
from upslope.core.errors import InputError, TooLargeError
from upslope.formats.pomdp.cells import ALL, Cells
from upslope.formats.pomdp.preamble import Preamble
from upslope.formats.pomdp.scanner import RESERVED, Scanner, quoted

MAX_CELLS = 20_000_000
MOST_CHANCE = 1 + 1e-9  # Generated files carry rounding errors.
_MOST_REWARD = 1e300


class Entries:
    """Reads the rest of the file into `tables`."""

    def __init__(self, scanner: Scanner, preamble: Preamble) -> None:
        self._scanner, self._preamble = scanner, preamble
        steps, seen = [preamble.actions, preamble.states, preamble.states], preamble.observations
        self._axes = {"T": steps, "R": steps}
        if seen:
            self._axes |= {"O": [*steps[:2], seen], "R": [*steps, seen]}
        self.tables = {letter: Cells(*(names.count for names in axes)) for letter, axes in self._axes.items()}
        self._resets: list[tuple[list[int], int]] = []
        while word := scanner.take():
            if word in self.tables:
                self._entry(word)
            elif word == "start":
                preamble.declare(word)
            elif word == "O" and scanner.peek() == ":":
                raise scanner.error("an O: entry needs observations: to be declared before the first entry")
            else:
                raise preamble.stray(word)

    def reset_to(self, start: Floats) -> None:
        """Apply the `reset` entries, which wait because the start may come after them."""
        states = np.flatnonzero(start)
        for indices, place in self._resets:
            self.tables["T"].replace(indices, states, start[states], place)
            self._check_size("T", place)

    def _entry(self, letter: str) -> None:
        scanner, axes, table, place = self._scanner, self._axes[letter], self.tables[letter], self._scanner.at
        fields = scanner.fields(len(axes))
        if not fields:
            raise self._preamble.stray(letter) if scanner.peek() != ":" else scanner.error(f"{letter}: needs an action")
        indices = [names.index(word, place) for names, word in zip(axes, fields, strict=False)]
        rest = table.shape[len(fields) :]
        if len(rest) > 2:
            raise scanner.error("in a POMDP, R: needs at least an action and a state")
        begin, numbers = scanner.at, scanner.numbers()
        if not (numbers or rest) and scanner.skip(":"):
            if letter == "R" and len(axes) == 3 and scanner.skip("*"):  # An MDP's observation, which means nothing.
                scanner.skip(":")
            begin, numbers = scanner.at, scanner.numbers()
        if not numbers and rest and letter != "R" and scanner.peek() in ("uniform", "identity", "reset"):
            self._keyword(letter, indices, place)
        else:
            if len(numbers) != math.prod(rest):
                raise self._miscount(letter, fields, len(numbers), place)
            low, high = (-_MOST_REWARD, _MOST_REWARD) if letter == "R" else (0.0, MOST_CHANCE)
            if not low <= min(numbers) <= max(numbers) <= high:
                index = next(index for index, number in enumerate(numbers) if not low <= number <= high)
                why = "is too large for a reward" if letter == "R" else "is not a probability, from 0 to 1"
                raise scanner.error(f"{numbers[index]:.12g} {why}", scanner.place_of_number(begin, index))
            if rest:
                values = np.array(numbers)
                table.replace(indices, np.flatnonzero(values), values[values != 0], place)
            else:
                table.fill(indices, numbers[0], place)
        self._check_size(letter, place)

    def _keyword(self, letter: str, indices: list[int], place: int) -> None:
        word, table = self._scanner.take(), self.tables[letter]
        (_, count, width), state = table.shape, indices[1] if len(indices) > 1 else ALL
        if word == "uniform":
            table.fill(indices, 1 / width, place)
        elif word == "reset":
            if letter != "T":
                raise self._scanner.error("reset stands for the start distribution, so it goes only with T:")
            self._resets.append(([indices[0], state], place))
        elif width != count:
            raise self._scanner.error(f"identity needs as many observations as states, not {width:,} and {count:,}")
        elif state == ALL:
            table.replace(indices[:1], np.arange(count) * (count + 1), np.ones(count), place)
        else:
            table.replace(indices, np.array([state]), np.ones(1), place)

    def _check_size(self, letter: str, place: int) -> None:
        if letter != "R" and (filled := self.tables[letter].filled) > MAX_CELLS:
            why = f"this brings {letter} to {filled:,} probabilities above 0, over the limit of {MAX_CELLS:,}"
            raise self._scanner.error(why, place, TooLargeError)

    def _miscount(self, letter: str, fields: list[str], found: int, place: int) -> InputError:
        scanner, rest = self._scanner, self._axes[letter][len(fields) :]
        entry, needed = f"{letter}: {' : '.join(fields)}", math.prod(names.count for names in rest)
        word = scanner.take()
        if found < needed and word and word not in RESERVED and scanner.peek() != ":":
            hint = ": write decimals with a point, and only spaces between numbers" if "," in word else ""
            return scanner.error(f"{quoted(word)} is not a number{hint} (in {entry})")
        shape = " by ".join(f"{names.count:,} {names.kind}s" for names in rest)
        wanted = f"{needed:,} numbers, for {shape}," if needed > 1 else "one number,"
        return scanner.error(f"{entry} takes {wanted} but has {found:,}", place)
