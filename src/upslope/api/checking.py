"""`check`: looks for mistakes in a problem by running it."""

import difflib
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from upslope.api.worlds import prepare
from upslope.core.errors import ProblemError, UpslopeWarning
from upslope.policy.table import uniform_policy
from upslope.problem.checked import OPTIONAL_METHODS
from upslope.problem.contract import Problem, parameters_of
from upslope.problem.world import World
from upslope.results.records import Evaluation
from upslope.results.status import Status
from upslope.simulation.evaluation import Effort, evaluate_policies

_OTHER_NAMES = {
    "is_terminal": ("terminal", "is_done", "done", "terminated", "is_final"),
    "observe": ("observation", "obs"),
    "allowed": ("is_allowed", "action_mask", "mask", "feasible", "legal"),
    "discount": ("gamma", "discount_factor"),
}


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
    with warnings.catch_warnings(record=True) as notices:
        warnings.simplefilter("always", UpslopeWarning)
        world = prepare(problem, discount=discount, average=average)
        if not world.repeatable:
            raise ProblemError(str(notices[-1].message))
        least = Effort.usual(world.compiled).least
        [score] = evaluate_policies(
            world, [uniform_policy(world.spaces)], 0, effort=Effort(least, least, 4 * least, 3.0)
        )
    remarks = [str(notice.message) for notice in notices] + (
        _misnamed(world) if isinstance(world.problem, Problem) else []
    )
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


def _shown(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return f"array of shape {value.shape}"
    return value if isinstance(value, bool | int | float | str | tuple | None) else repr(value)


def _misnamed(world: World) -> list[str]:
    """An optional member under a wrong name would be ignored in silence."""
    members = [name for name in dir(world.problem) if not name.startswith("_")]
    remarks = []
    for wanted in (name for name in (*OPTIONAL_METHODS, "discount", "bounds") if name not in members):
        close = difflib.get_close_matches(wanted, members, cutoff=0.85)
        for name in dict.fromkeys([*close, *(other for other in _OTHER_NAMES.get(wanted, ()) if other in members)]):
            remarks.append(f"upslope does not look at {world.name}.{name}. Did you mean {wanted}?")
    return remarks
