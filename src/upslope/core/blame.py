"""Words for a failure in users' code: what went wrong, and on which of their lines."""

import linecache
import os
import sysconfig
import traceback
from pathlib import Path
from typing import Any

WRITTEN_AS_USERS = ("catalog", "experiments")  # upslope's own problems, which get no special treatment

_PACKAGE = Path(__file__).parent.parent
_FOREIGN = (*(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")), f"{_PACKAGE}{os.sep}", "<frozen")
_HINTS = {
    "Rng' object has no": "rng draws bernoulli, categorical, integers, binomial, poisson, geometric, random, uniform, "
    "normal, exponential, gamma and lognormal",
    "Rng.poisson() got": "it takes mean=",
    "can't set attribute": "a state does not change: use state._replace(name=value)",
    "'tuple' object does not support item assignment": "use up.put(items, index, value)",
    "cannot assign to field": "parameters do not change: keep what does in the state",
    "only 0-dimensional arrays": "is an array wider than expected? NAME=@file.csv:HEADING reads one column",
}


def is_users(filename: str) -> bool:
    return not filename.startswith(_FOREIGN) or filename.startswith(
        tuple(str(_PACKAGE / package) for package in WRITTEN_AS_USERS)
    )


def place(filename: str, line: int) -> str:
    """`shop.py:12`, with the text of that line below it."""
    here = f"{os.getcwd()}{os.sep}"
    text = linecache.getline(filename, line).strip()
    return f"  at {filename.removeprefix(here)}:{line}" + (f": {text}" if text else "")


def place_of(function: Any) -> str:
    code = getattr(function, "__code__", None)
    return place(code.co_filename, code.co_firstlineno) if code else f"  in {function!r}"


def describe(error: BaseException, function: Any = None) -> str:
    """The error and the user's innermost line, or else the definition of the function that was called."""
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        return f"SyntaxError: {error.msg}\n{place(error.filename, error.lineno)}"
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if is_users(frame.filename)]
    where = place(frames[-1].filename, frames[-1].lineno or 0) if frames else place_of(function) if function else ""
    hint = next((f" ({hint})" for symptom, hint in _HINTS.items() if symptom in str(error)), "")
    return f"{type(error).__name__}: {error}{hint}\n{where}".rstrip()
