"""The words and numbers of a file, which is a stream of tokens: lines matter only to comments and to messages."""

import itertools
import re
from pathlib import Path

from upslope.core.errors import InputError, TooLargeError, require
from upslope.core.files import PathLike

MAX_BYTES = 200 << 20
HEADINGS = ("discount", "values", "states", "actions", "observations", "start", "T", "O", "R")
RESERVED = frozenset((*HEADINGS, "include", "exclude", "uniform", "identity", "reset", "reward", "cost"))
NAME = re.compile(r"[^\W\d_][\w-]*")
INDEX = re.compile(r"[0-9]{1,18}")

# Possessive quantifiers keep the time linear on any text. A sign may touch the number before it.
_ENDS = r"(?![^\s:*+-])"
_NUMBER = rf"(?:[-+]\s*+)?+(?:[0-9]++(?:\.[0-9]*+)?+|\.[0-9]++)(?:[eE][-+]?[0-9]++)?+{_ENDS}"
_WORD = rf"\*|[0-9]++{_ENDS}|[^\s:*]++"
_COMMENT = re.compile(r"#.*")
_TOKEN = re.compile(rf"\s*+(:|{_WORD}|\Z)")
_FIELDS = {most: re.compile(rf"(?:\s*+:\s*+(?:{_WORD})){{0,{most}}}") for most in (3, 4)}
_NUMBERS, _ONE_NUMBER, _GAP = re.compile(rf"(?:\s*+{_NUMBER})*+"), re.compile(_NUMBER), re.compile(r"\s+")


def quoted(word: str) -> str:
    return repr(word[:40]) if word else "the end of the file"


class Scanner:
    """A place is an offset into the text."""

    def __init__(self, path: PathLike) -> None:
        try:
            file = Path(path).expanduser()
            if file.stat().st_size > MAX_BYTES:
                raise TooLargeError(f"{path} is over the limit of {MAX_BYTES >> 20} MB")
            text = file.read_text("utf-8-sig", errors="replace")
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
        self.path, self.text = path, _COMMENT.sub("", text).replace("−", "-").rstrip()
        self.at = 0  # just after the last thing taken
        if "\0" in self.text:
            raise self.error("this is not UTF-8 text: save the file as UTF-8", self.text.index("\0"))
        require(self.text, f"{path} is empty, or holds only comments")

    def _next(self) -> re.Match[str]:
        match = _TOKEN.match(self.text, self.at)
        assert match  # The pattern takes any text, and its end.
        return match

    def peek(self) -> str:
        """The next token, or "" at the end."""
        return self._next()[1]

    def take(self) -> str:
        match = self._next()
        self.at = match.end()
        return match[1]

    def skip(self, token: str) -> bool:
        return self.peek() == token and bool(self.take())

    def words(self) -> list[tuple[str, int]]:
        """The tokens before the next keyword or heading, each with its place."""
        found: list[tuple[str, int]] = []
        while True:
            before, word = self.at, self.take()
            if not word or word in RESERVED or self.peek() == ":":
                self.at = before
                return found
            found.append((word, self.at))

    def fields(self, most: int) -> list[str]:
        """Up to so many words that each follow a colon."""
        return self._run(_FIELDS[most]).replace(":", " ").split()

    def numbers(self) -> list[float]:
        """All the numbers that come next."""
        run = self._run(_NUMBERS)
        try:
            return list(map(float, run.split()))
        except ValueError:  # A sign stands apart from its number, or touches the one before.
            return [float(_GAP.sub("", number)) for number in _ONE_NUMBER.findall(run)]

    def _run(self, pattern: re.Pattern[str]) -> str:
        match = pattern.match(self.text, self.at)
        assert match  # Each pattern takes an empty run.
        self.at = match.end()
        return match[0]

    def place_of_number(self, begin: int, index: int) -> int:
        return next(itertools.islice(_ONE_NUMBER.finditer(self.text, begin), index, None)).end()

    def where(self, place: int | None = None) -> str:
        line = self.text.count("\n", 0, self.at if place is None else place) + 1
        return f"{self.path}, line {line}"

    def error(self, why: str, place: int | None = None, kind: type[InputError] = InputError) -> InputError:
        return kind(f"{self.where(place)}: {why}")
