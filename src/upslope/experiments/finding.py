"""What an experiment returns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Check(NamedTuple):
    """One part of a claim, whether this run bears it out, and the figures that say so."""

    claim: str
    holds: bool
    evidence: str


@dataclass(frozen=True)
class Finding:
    title: str
    checks: list[Check]
    data: dict[str, Any]  # every number that is drawn
    draw: Callable[["Figure"], None]  # onto an empty figure, which it may resize

    @property
    def holds(self) -> bool:
        return all(check.holds for check in self.checks)
