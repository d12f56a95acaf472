"""`write_pomdp`."""

from typing import Any

from upslope.api.planning import build_model
from upslope.core.files import PathLike, check_writable
from upslope.exact.chains import continuing
from upslope.formats.pomdp.writer import write_source
from upslope.model.textbook import pomdp_of


def write_pomdp(
    problem: Any, path: PathLike, *, discount: float | None = None, average: bool = False, max_states: int | None = None
) -> None:
    """Write a problem's model in Cassandra's format: as a POMDP if it is partly observed, otherwise as an MDP."""
    check_writable(path)
    model = build_model(problem, discount=discount, average=average, max_states=max_states)
    write_source(pomdp_of(continuing(model)), path)
