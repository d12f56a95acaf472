"""Values typed on the command line."""

import ast
from collections.abc import Callable
from typing import Any

from upslope.core.errors import InputError, require

_WORDS = {
    "true": True,
    "yes": True,
    "false": False,
    "no": False,
    "none": None,
    "inf": float("inf"),
    "-inf": -float("inf"),
}


def parse_value(text: str) -> Any:
    text = text.strip()
    if text.startswith("@"):
        from upslope.formats.arrays import read_array

        return read_array(text[1:])
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        return text


def parse_assignments(assignments: list[str] | None, parse: Callable[[str], Any] = parse_value) -> dict[str, Any]:
    values = {}
    for assignment in assignments or []:
        name, equals, text = assignment.partition("=")
        require(equals and name.strip(), f"--set takes NAME=VALUE, not {assignment!r}")
        values[name.strip().replace("-", "_")] = parse(text)
    return values


def parse_count(text: str | None, option: str) -> int | None:
    """A count such as 1000000, 1_000_000 or 1e6."""
    try:
        return None if text is None else int(float(text))
    except (ValueError, OverflowError):
        raise InputError(f"{option} takes a number, not {text!r}") from None


def open_problem(source: str, assignments: list[str] | None) -> Any:
    from upslope.api.problems import is_table, load_problem

    # A label such as 1.10 or none stays text.
    return load_problem(source, **parse_assignments(assignments, str if is_table(source) else parse_value))
