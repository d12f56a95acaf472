"""A POMDP or an MDP in the textbook form, where the observation follows the action and the state that it leads to."""

from dataclasses import dataclass
from typing import Any

from upslope.core.arrays import Floats


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Pomdp:
    """With A actions, S states and Z observations. Every row of a matrix sums to 1 and stores no zeros."""

    transitions: Any  # csr_array (A·S, S); row a·S + s
    sightings: Any  # csr_array (A·S, Z); row a·S + s′, the state reached. None for an MDP
    rewards: Floats  # (A, S), expected; the negative of a cost
    start: Floats  # (S,)
    states: tuple[str, ...]  # "0", "1", ... where a file gives only a count
    actions: tuple[str, ...]
    observations: tuple[str, ...]  # empty for an MDP
    discount: float | None  # as the file gives it, so 1 is possible
    costs: bool

    def __repr__(self) -> str:
        sizes = f"{len(self.states):,} states, {len(self.actions):,} actions"
        return (
            f"<MDP: {sizes}>"
            if self.sightings is None
            else f"<POMDP: {sizes}, {len(self.observations):,} observations>"
        )
