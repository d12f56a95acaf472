"""What a learner is given, and what it gives back."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from upslope.core.errors import TooLargeError
from upslope.exact.enumeration import enumerate_world
from upslope.functions.basis import Basis
from upslope.functions.families import basis_on
from upslope.model.table import Model
from upslope.policy.base import Policy
from upslope.problem.world import World
from upslope.simulation.actors.registry import actor_for
from upslope.simulation.binding import bind, domain_of
from upslope.simulation.lanes import Lanes
from upslope.simulation.meter import Meter


class Iterate(NamedTuple):
    """A policy that the learner tried, with a rough estimate of its reward (NaN if there is none yet)."""

    policy: Policy
    reward: float
    error: float


@dataclass
class Session:
    world: World
    seed: int = 0
    threads: int | None = None
    meter: Meter = field(default_factory=Meter)
    settings: dict[str, Any] = field(default_factory=dict)  # every choice made, for the result

    def bind(self, form: Any) -> Policy:
        return bind(self.world, form, self.seed, self.meter)

    def basis(self, features: Any = None) -> Basis:
        """Features on the problem's observations: all of them if they are few, else a sample."""
        domain = domain_of(self.world, self.seed, self.meter)
        if self.world.finite and not isinstance(self.world.problem, Model):
            with contextlib.suppress(TooLargeError):
                domain = domain._replace(
                    seen=enumerate_world(self.world, 20_000 if self.world.compiled else 500).seen.observations
                )
        return basis_on(domain, features)

    def lanes(self, policy: Policy, count: int, use: str = "training", **options: Any) -> Lanes:
        actor = actor_for(self.world, policy)
        return Lanes(self.world, actor, count, self.seed, use, self.threads, self.meter, learning=True, **options)


# A learner yields its starting policy before any costly work, and returns only when it has converged.
Learner = Callable[[Session], Iterator[Iterate]]
