"""Calls a problem's methods in the interpreter, and turns each breach of the contract into a located error."""

import contextlib
import inspect
import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from upslope.core.blame import describe, place_of
from upslope.core.errors import ProblemError, UpslopeError
from upslope.core.layout import LARGEST_EXACT, NUMBERS, Layout, ShapeError
from upslope.core.rng import Rng
from upslope.problem.actions import Actions

_SIGNATURES: dict[str, list[tuple[str, ...]]] = {
    "start": [("rng",)],
    "step": [("state", "action", "rng")],
    "allowed": [("state", "action")],
    "observe": [("state",), ("state", "rng")],
    "is_terminal": [("state",)],
    "measures": [("state", "action", "next_state")],
}
OPTIONAL_METHODS = tuple(_SIGNATURES)[2:]


def brief(value: Any) -> str:
    text = repr(value)
    return text if len(text) <= 200 else f"{text[:200]}..."


def finite_numbers(layout: Layout, value: Any) -> list[Any]:
    """The value's numbers. Raises ShapeError unless each can be stored exactly."""
    numbers = layout.flatten(value, [])
    for index, number in enumerate(numbers):
        if not -LARGEST_EXACT < number < LARGEST_EXACT:
            if isinstance(number, int):
                raise ShapeError(f"{layout.names[index]} is a whole number beyond the limit of 2**53")
            if not math.isfinite(number):
                raise ShapeError(f"{layout.names[index]} is {number}")
    return numbers


class Checked:
    def __init__(self, problem: Any) -> None:
        self.problem, self.name = problem, type(problem).__name__
        self.actions = Actions.of(self.attribute("actions", required=True))
        self.methods = {name: self._method(name) for name in _SIGNATURES if hasattr(problem, name)}
        for name in _SIGNATURES.keys() - OPTIONAL_METHODS - self.methods.keys():
            raise ProblemError(f"{self.name} has no method {name}(self, {', '.join(_SIGNATURES[name][0])})")
        self.observes_randomly = "observe" in self.methods and _accepts(self.methods["observe"], ("state", "rng"))
        self.timed: bool | None = None  # settled by the first step
        self.probing = False

    def attribute(self, name: str, required: bool = False) -> Any:
        if name not in dir(self.problem):
            if required:
                raise ProblemError(f"{self.name} has no {name}: give a count, a tuple of names or up.Choices")
            return None
        try:
            return getattr(self.problem, name)
        except UpslopeError:
            raise
        except Exception as error:
            raise ProblemError(f"{self.name}.{name} failed: {describe(error)}") from error

    def _method(self, name: str) -> Callable[..., Any]:
        method = getattr(self.problem, name)
        if not any(callable(method) and _accepts(method, names) for names in _SIGNATURES[name]):
            wanted = " or ".join(f"{name}(self, {', '.join(names)})" for names in _SIGNATURES[name])
            raise ProblemError(f"{self.name}.{name} must be a method {wanted}\n{place_of(method)}")
        return method

    def fault(
        self, name: str, what: str, state: Any = None, action: int | None = None, where: str = ""
    ) -> ProblemError:
        situation = "" if state is None else f"\n  in state {brief(state)}"
        situation += "" if action is None else f" with action {self.actions.names[action]}"
        where = where or f"\n{place_of(self.methods[name])}"
        return ProblemError(f"{self.name}.{name} {what}{where.rstrip()}{situation}")

    def call(self, name: str, state: Any, action: int | None, *rest: Any) -> Any:
        arguments = [] if state is None else [state]
        arguments += (
            [] if action is None else [self.actions.watchful(action) if self.probing else self.actions.values[action]]
        )
        try:
            return self.methods[name](*arguments, *rest)
        except Exception as error:
            raise self.fault(name, f"failed: {describe(error, self.methods[name])}", state, action, " ") from error

    def numbers(self, name: str, layout: Layout, value: Any, state: Any, action: int | None = None) -> list[Any]:
        try:
            return finite_numbers(layout, value)
        except ShapeError as error:
            raise self.fault(name, f"returned {brief(value)}: {error}", state, action) from None

    def step(self, state: Any, action: int, rng: Rng) -> tuple[Any, float, float]:
        result = self.call("step", state, action, rng)
        if type(result) is not tuple or len(result) not in (2, 3):
            what = f"must return (state, reward) or (state, reward, duration), not {brief(result)}"
            raise self.fault("step", what, state, action)
        if self.timed is None:
            self.timed = len(result) == 3
        if self.timed != (len(result) == 3):
            raise self.fault("step", "must return a duration always or never", state, action)
        following, reward, duration = result if self.timed else (*result, 1.0)
        if not (isinstance(reward, NUMBERS) and abs(reward) < 1e300):
            raise self.fault(
                "step", f"returned the reward {brief(reward)}, which is not a finite number", state, action
            )
        if not (isinstance(duration, NUMBERS) and 0 <= duration < 1e300):
            raise self.fault(
                "step", f"returned the duration {brief(duration)}; it must be finite and >= 0", state, action
            )
        return following, reward, duration

    def _answer(self, name: str, state: Any, action: int | None = None) -> bool:
        answer = self.call(name, state, action)
        if not isinstance(answer, NUMBERS) or answer != answer:
            raise self.fault(name, f"must return True or False, not {brief(answer)}", state, action)
        return bool(answer)

    def is_terminal(self, state: Any) -> bool:
        return "is_terminal" in self.methods and self._answer("is_terminal", state)

    def allows(self, state: Any, action: int) -> bool:
        return "allowed" not in self.methods or self._answer("allowed", state, action)

    def mask(self, state: Any) -> list[bool]:
        mask: list[Any] = []
        with contextlib.suppress(Exception):  # Several times faster than checking each call, which is done on doubt.
            mask = list(map(self.methods["allowed"], itertools.repeat(state), self.actions.values))
        if set(map(type, mask)) not in ({bool}, {np.bool_}):
            mask = [self.allows(state, action) for action in range(len(self.actions))]
        if not any(mask):
            raise self.fault("allowed", "allows no action", state)
        return mask

    def observe(self, state: Any, rng: Rng) -> Any:
        return self.call("observe", state, None, *([rng] if self.observes_randomly else []))


def _accepts(method: Callable[..., Any], names: tuple[str, ...]) -> bool:
    try:
        inspect.signature(method).bind(*names)
    except TypeError:
        return False
    return True
