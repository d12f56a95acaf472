"""The policy that is greedy on state values, which it looks one step ahead to."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from upslope.core.arrays import Array, Floats
from upslope.core.errors import PolicyError
from upslope.functions.basis import Basis
from upslope.policy.base import Policy
from upslope.policy.basis import stored_basis


@dataclass(frozen=True, eq=False, repr=False)
class LookaheadPolicy(Policy):
    """The parameters weigh the basis into state values. Acting calls the problem's `step`, and so needs Numba."""

    kind = "lookahead"

    basis: Basis
    gain: float
    discount: float
    problem: Any
    deterministic: bool = field(default=True, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.problem is None:
            raise PolicyError("this policy looks ahead in its problem: pass problem=")
        if not (self.deterministic and 0 <= self.discount <= 1 and abs(self.gain) < 1e300):
            raise PolicyError("a lookahead policy is deterministic, with a finite gain and a discount from 0 to 1")

    @property
    def parameter_count(self) -> int:
        return self.basis.count

    def in_world(self, world: Any) -> Any:
        from upslope.functions.encoding import encoder_for
        from upslope.functions.lookahead import Lookahead

        self.spaces.check_fits(world.spaces)
        return Lookahead(world, encoder_for(world, self.basis), self.parameters, self.gain, self.discount)

    @cached_property
    def _lookahead(self) -> Any:
        from upslope.model.simulator import world_for

        return self.in_world(world_for(self.problem))

    def scores(self, observations: Floats, allowed: Array) -> Floats:
        return self._lookahead.scores(observations, allowed)

    def stored(self) -> tuple[dict[str, Any], dict[str, Array]]:
        settings, arrays = stored_basis(self.basis)
        return settings | {"gain": self.gain, "discount": self.discount}, arrays
