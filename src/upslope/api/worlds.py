"""Making anything that names a problem ready to run."""

from typing import Any

from upslope.api.problems import load_problem
from upslope.model.simulator import world_for
from upslope.problem.world import World


def prepare(problem: Any, *, discount: float | None = None, average: bool = False, compiled: bool = True) -> World:
    """Check and compile a problem. Any call accepts the result in its place, which spares repeating that work.

    `discount` and `average` override the problem's objective. With `compiled=False` its methods run in the
    interpreter, where a debugger can follow them.
    """
    return world_for(problem if isinstance(problem, World) else load_problem(problem), compiled, discount, average)
