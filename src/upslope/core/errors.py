"""What upslope raises and warns."""

import difflib
import logging
import warnings
from collections.abc import Iterable
from typing import Any

log = logging.getLogger("upslope")


class UpslopeError(Exception):
    """Base of every error whose message is meant for the user."""


class InputError(UpslopeError, ValueError):
    """An argument or a file cannot be used."""


class ProblemError(InputError):
    """A problem, or other code of the user's, has a mistake."""


class SimulatorError(ProblemError):
    """An environment or a worker failed. `policy` is the best that training had found by then, if any."""

    policy: Any = None


class PolicyError(InputError):
    """A policy is damaged or does not fit the problem."""


class TooLargeError(InputError):
    """A problem has no finite model, or none within the limits."""


class NoAnswerError(UpslopeError):
    """The input is well formed, but no trustworthy answer was found."""


class UpslopeWarning(UserWarning):
    """A notice: the answer is right, but something deserves attention."""


def notice(message: str) -> None:
    warnings.warn(message, UpslopeWarning, stacklevel=2)


def unknown(kind: str, name: str, known: Iterable[str]) -> str:
    """Words for a name that is not among the known ones."""
    names = list(known)
    if not names:
        return f"unknown {kind} {name!r}: there are none"
    close = difflib.get_close_matches(name.lower(), names, n=1)
    guess = f" Did you mean {close[0]!r}?" if close else ""
    return f"unknown {kind} {name!r}.{guess} Choose from: {', '.join(names[:30])}"


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)
