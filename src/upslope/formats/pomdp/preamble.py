"""The declarations at the top of a file, and the start."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from upslope.core.arrays import Floats
from upslope.core.errors import InputError, TooLargeError, unknown
from upslope.formats.pomdp.cells import ALL
from upslope.formats.pomdp.scanner import HEADINGS, INDEX, NAME, RESERVED, Scanner, quoted
from upslope.problem.actions import MAX_ACTIONS

# With these limits the number of a cell of R fits in 64 bits.
LIMITS = {"states": 2_000_000, "actions": MAX_ACTIONS, "observations": 100_000}
MAX_PAIRS = 10_000_000
DECLARATIONS = ("discount", "values", *LIMITS)
_NAME_RULE = "a name is a letter, then letters, digits, _ or -, and spaces separate names"


class Names:
    """The states, the actions or the observations."""

    def __init__(self, scanner: Scanner, heading: str) -> None:
        self.kind, self.place, self._scanner = heading[:-1], scanner.at, scanner
        words = scanner.words()
        counted = len(words) == 1 and re.fullmatch("[0-9]+", words[0][0])
        self._known: dict[str, int] = {}
        for word, place in () if counted else words:
            if not NAME.fullmatch(word):
                rule = "save the file as UTF-8" if "\ufffd" in word else _NAME_RULE
                raise scanner.error(
                    f"{heading}: takes a count or names, and {quoted(word)} is not a name: {rule}", place
                )
            if word in self._known:
                raise scanner.error(f"the {self.kind} {quoted(word)} is declared twice", place)
            self._known[word] = len(self._known)
        self._declared = tuple(self._known)
        count = float(words[0][0]) if counted else len(words)
        if not count:
            word = scanner.peek()
            why = f": {word!r} is a reserved word" if word in RESERVED and not words else ""
            raise scanner.error(f"{heading}: needs a count above 0, or names{why}")
        if count > LIMITS[heading]:
            raise scanner.error(f"{count:,.15g} {heading} exceed the limit of {LIMITS[heading]:,}", kind=TooLargeError)
        self.count = int(count)
        self._known["*"] = ALL

    def index(self, word: str, place: int | None = None) -> int:
        if word not in self._known:
            if not (INDEX.fullmatch(word) and int(word) < self.count):
                raise self._scanner.error(self._fault(word), place)
            self._known[word] = int(word)
        return self._known[word]

    def _fault(self, word: str) -> str:
        if NAME.fullmatch(word) and word not in RESERVED and self._declared:
            return unknown(self.kind, word[:40], self._declared[:10_000])
        misplaced = word in ("uniform", "identity", "reset") or "." in word
        hint = ". No colon comes before a row or a matrix" if misplaced else ""
        return f"there is no {self.kind} {quoted(word)}: the {self.kind}s are numbered 0 to {self.count - 1}{hint}"

    def name(self, index: int) -> str:
        return self._declared[index] if self._declared else str(index)

    def all(self) -> tuple[str, ...]:
        return self._declared or tuple(map(str, range(self.count)))


@dataclass(frozen=True)
class Start:
    """A start as it is written, which may be before the states are declared."""

    place: int
    form: str  # "uniform", "include", "exclude" or "numbers"
    words: list[tuple[str, int]]
    numbers: list[float]

    def weights(self, scanner: Scanner, states: Names) -> Floats:
        """Numbers come as they are written; the other forms sum to 1."""
        if self.form == "numbers":
            if len(self.numbers) == states.count and self.numbers != [0]:
                return np.array(self.numbers)
            if not (len(self.words) == 1 and INDEX.fullmatch(self.words[0][0])):
                why = f"start: needs {states.count:,} probabilities, but has {len(self.numbers):,}"
                raise scanner.error(f"{why}. To list states by number, write start include:", self.place)
        chosen = np.zeros(states.count, bool)
        for index in {states.index(word, place) for word, place in self.words}:
            chosen[slice(None) if index == ALL else index] = True
        chosen ^= self.form in ("uniform", "exclude")
        if not chosen.any():
            raise scanner.error("start exclude: leaves no state to start in", self.place)
        return chosen / chosen.sum()


class Preamble:
    def __init__(self, scanner: Scanner) -> None:
        self._scanner = scanner
        self._given: dict[str, Any] = {}
        while scanner.peek() not in ("T", "O", "R", ""):
            self.declare(scanner.take())
        for heading in ("states", "actions", "values"):
            if heading not in self._given:
                word = scanner.take()
                if word and scanner.peek() != ":":
                    raise self.stray(word)
                form = "values: reward (or cost)" if heading == "values" else f"{heading}:"
                raise scanner.error(f"{form} must be declared before {'the first entry' if word else 'the file ends'}")
        self.states: Names = self._given["states"]
        self.actions: Names = self._given["actions"]
        self.observations: Names | None = self._given.get("observations")
        self.discount: float | None = self._given.get("discount")
        self.costs: bool = self._given["values"]
        if (pairs := self.states.count * self.actions.count) > MAX_PAIRS:
            why = f"{pairs:,} pairs of a state and an action exceed the limit of {MAX_PAIRS:,}"
            raise scanner.error(why, max(self.states.place, self.actions.place), TooLargeError)

    @property
    def start(self) -> Start:
        return self._given.get("start") or Start(0, "uniform", [], [])

    def declare(self, heading: str) -> None:
        scanner = self._scanner
        form = scanner.take() if heading == "start" and scanner.peek() in ("include", "exclude") else ""
        if heading not in (*DECLARATIONS, "start") or not scanner.skip(":"):
            raise self.stray(heading)
        if heading in self._given:
            raise scanner.error(f"{heading}: is declared twice")
        if heading in LIMITS:
            self._given[heading] = Names(scanner, heading)
        elif heading == "start":
            self._given[heading] = self._start(form)
        elif heading == "values":
            if (word := scanner.take()) not in ("reward", "rewards", "cost", "costs"):
                raise scanner.error(f"values: is reward or cost, not {quoted(word)}")
            self._given[heading] = word.startswith("cost")
        else:
            numbers = scanner.numbers()
            if len(numbers) != 1 or not 0 <= numbers[0] <= 1:
                found = " ".join(map("{:g}".format, numbers[:3])) or quoted(scanner.peek())
                raise scanner.error(f"discount: is one number from 0 to 1, not {found}")
            self._given[heading] = numbers[0]

    def _start(self, form: str) -> Start:
        scanner, place = self._scanner, self._scanner.at
        if not form and scanner.skip("uniform"):
            return Start(place, "uniform", [], [])
        numbers, after_numbers = scanner.numbers(), scanner.at
        scanner.at = place
        words = scanner.words()
        if not words:
            raise scanner.error(f"start: needs probabilities or states, not {quoted(scanner.peek())}")
        if not form and numbers and scanner.at == after_numbers:
            return Start(place, "numbers", words[:2], numbers)
        if not form and numbers and not INDEX.fullmatch(words[0][0]):
            scanner.at = after_numbers
            raise scanner.error(f"{quoted(scanner.take())} stands among the probabilities of start:")
        return Start(place, form or "include", words, [])

    def stray(self, word: str) -> InputError:
        """The error for a word just taken that begins nothing."""
        scanner = self._scanner
        if word in RESERVED and scanner.peek() != ":":
            colon = ", or lacks its colon" if word in HEADINGS else ""
            return scanner.error(f"{word!r} is out of place{colon}. It is a reserved word, so it cannot be a name")
        if word in DECLARATIONS:
            return scanner.error(f"{word}: must come before the first T:, O: or R: entry")
        if NAME.fullmatch(word) and scanner.peek() == ":":
            known = ", ".join(f"{heading}:" for heading in HEADINGS)
            return scanner.error(f"{word[:40]}: is not part of the format, which has {known}")
        return scanner.error(f"expected a declaration or a T:, O: or R: entry, not {quoted(word)}")
