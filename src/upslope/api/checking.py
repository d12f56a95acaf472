"""`check`: looks for mistakes in a problem by running it."""

import contextlib
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from upslope.api.worlds import prepare
from upslope.core.errors import ProblemError, UpslopeWarning
from upslope.policy.table import uniform_policy
from upslope.problem.contract import Problem, parameters_of
from upslope.results.records import Evaluation
from upslope.results.status import Status
from upslope.simulation.evaluation import Effort, evaluate_policies


@dataclass(frozen=True, kw_only=True)
class Checkup(Evaluation):
    """What a problem is, and how uniformly random actions fare on it."""

    state: tuple[str, ...]
    observation: tuple[str, ...]
    actions: str
    parameters: dict[str, Any]
    compiled: bool
    remarks: list[str]


def check(problem: Any, *, discount: float | None = None, average: bool = False) -> Checkup:
    """Raise ProblemError for the first mistake that random play meets. Doubts come back as `remarks`."""
    with _remarks() as notices:
        world = prepare(problem, discount=discount, average=average)
        if not world.repeatable:
            raise ProblemError(str(notices[-1].message))
        least = Effort.usual(world.compiled).least
        [score] = evaluate_policies(
            world, [uniform_policy(world.spaces)], 0, effort=Effort(least, least, 4 * least, 3.0)
        )
    remarks = [str(notice.message) for notice in notices]
    if score.status is not Status.OK:
        remarks.append(f"Under random actions, {score.status.message}.")
    parameters = parameters_of(world.problem) if isinstance(world.problem, Problem) else {}
    return Checkup(
        **score.fields(name=world.name),
        state=world.state.names,
        observation=world.spaces.observation.names,
        actions=str(world.spaces.actions),
        parameters={name: _shown(value) for name, value in parameters.items()},
        compiled=world.compiled,
        remarks=remarks,
    )


@contextlib.contextmanager
def _remarks() -> Iterator[list[warnings.WarningMessage]]:
    """Collects notices. One that comes before a mistake may be its cause, so the error repeats it."""
    with warnings.catch_warnings(record=True) as notices:
        warnings.simplefilter("always", UpslopeWarning)
        try:
            yield notices
        except ProblemError as error:
            error.args = ("\n".join(dict.fromkeys([str(error), *(str(notice.message) for notice in notices)])),)
            raise


def _shown(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return f"array of shape {value.shape}"
    return value if isinstance(value, bool | int | float | str | tuple | None) else repr(value)
