"""Scores that are linear in the user's own features of an observation and an action."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.core.blame import describe, place_of
from upslope.core.errors import PolicyError, ProblemError
from upslope.core.layout import Layout, ShapeError
from upslope.policy.base import Differentiable, Policy
from upslope.policy.forms import Features
from upslope.problem.spaces import Spaces


def names_problem(function: Any) -> bool:
    return function is not None and "problem" in inspect.signature(function).parameters


class FeatureCalls:
    """Calls the user's functions in the interpreter."""

    def __init__(self, features: Features, problem: Any, spaces: Spaces) -> None:
        self.features, self.spaces = features, spaces
        functions = (features.function, features.offset)
        if problem is None and any(map(names_problem, functions)):
            raise PolicyError(f"the features {features.name} take the problem: pass problem=")
        self._extras = [{"problem": problem} if names_problem(function) else {} for function in functions]

    def layout(self, observation: Any, action: Any) -> Layout:
        return self._call(0, observation, action, None)[0]

    def __call__(self, observation: Any, action: Any, count: int) -> list[float]:
        """The features, then the offset."""
        offset = self._call(1, observation, action, 1)[1] if self.features.offset else [0.0]
        return self._call(0, observation, action, count)[1] + offset

    def _call(self, which: int, observation: Any, action: Any, count: int | None) -> tuple[Layout, list[float]]:
        function: Any = (self.features.function, self.features.offset)[which]
        try:
            value = function(observation, action, **self._extras[which])
        except Exception as error:
            message = f"the features {self.features.name} failed: {describe(error, function)}"
            raise ProblemError(f"{message}\n{self._at(observation, action)}") from error
        try:
            layout = Layout.of(value)
            numbers = layout.flatten(value, [])
            if count not in (None, len(numbers)) or not np.isfinite(numbers).all():
                raise ShapeError(f"expected {count or 'only'} finite numbers")
        except ShapeError as error:
            message = f"the features {self.features.name} gave {value!r}: {error}\n{place_of(function)}"
            raise ProblemError(f"{message}\n{self._at(observation, action)}") from None
        return layout, numbers

    def _at(self, observation: Any, action: Any) -> str:
        name = self.spaces.actions.names[self.spaces.actions.index(action)]
        return f"  at observation {self.spaces.describe_given(observation)} with action {name}"


@dataclass(frozen=True, eq=False, repr=False)
class FeaturePolicy(Policy):
    kind = "features"

    features: Features
    count: int
    problem: Any = None  # for features that name it; in simulation, the simulated problem takes its place

    @property
    def parameter_count(self) -> int:
        return self.count

    @cached_property
    def _calls(self) -> FeatureCalls:
        return FeatureCalls(self.features, self.problem, self.spaces)

    def scores(self, observations: Floats, allowed: Array) -> Floats:
        return self.differentiable(observations, allowed)(self.parameters)[0]

    def differentiable(self, observations: Floats, allowed: Array) -> Differentiable:
        table = np.empty((np.count_nonzero(allowed), self.count + 1))
        for entry, (row, action) in enumerate(zip(*np.nonzero(allowed), strict=True)):
            observation = self.spaces.observation.build(observations[row])
            table[entry] = self._calls(observation, self.spaces.actions.values[action], self.count)

        def at(parameters: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
            scores = np.zeros(allowed.shape)
            scores[allowed] = table @ np.append(parameters, 1.0)
            return scores, lambda weights: weights[allowed] @ table[:, :-1]

        return at

    def stored(self) -> tuple[dict[str, Any], dict[str, Array]]:
        return {"features": self.features.name, "offset": self.features.offset is not None}, {}
