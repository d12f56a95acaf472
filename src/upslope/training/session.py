"""What a learner is given, and what it gives back."""

import contextlib
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from upslope.core.errors import TooLargeError, require
from upslope.exact.enumeration import enumerate_world
from upslope.functions.basis import Basis
from upslope.functions.families import MAX_FEATURES, basis_on
from upslope.model.table import Model
from upslope.policy.base import Policy
from upslope.policy.basis import BasisPolicy
from upslope.problem.world import World
from upslope.results.status import Status
from upslope.simulation.actors.registry import actor_for
from upslope.simulation.binding import bind, domain_of
from upslope.simulation.evaluation import Effort, evaluate_policies
from upslope.simulation.lanes import Lanes
from upslope.simulation.meter import Meter


class Iterate(NamedTuple):
    """A policy that the learner tried, with a rough estimate of its reward (NaN if there is none yet)."""

    policy: Policy
    reward: float
    error: float

    @property
    def assured(self) -> float:
        return self.reward - 2 * self.error


class Raced(NamedTuple):
    iterate: Iterate
    beats_first: bool = False


@dataclass
class Session:
    world: World
    seed: int = 0
    threads: int | None = None
    meter: Meter = field(default_factory=Meter)
    settings: dict[str, Any] = field(default_factory=dict)  # every choice made, for the result
    finalists: dict[str, Policy] = field(default_factory=dict)  # policies that the result must not fall clearly below
    sure: Policy | None = None  # the best on a model of the whole problem, so it needs no selecting
    model: Model | None = None  # when there is one, policies are selected and measured exactly
    bound: float | None = None  # on what any policy earns
    deterministic: bool | None = None  # what the user asked for
    patience: float = 1.0  # scales the least steps of a run with no budget; a learner with costly steps lowers it

    def bind(self, form: Any) -> Policy:
        return bind(self.world, form, self.seed, self.meter)

    def basis(self, features: Any = None) -> Basis:
        """Features on the problem's observations: all of them if they are few, else a sample."""
        require(not self.world.spaces.actions.continuous, "continuous actions need auto, conjpomdp or olpomdp")
        domain = domain_of(self.world, self.seed, self.meter)
        if self.world.finite and not isinstance(self.world.problem, Model):
            with contextlib.suppress(TooLargeError):
                domain = domain._replace(
                    seen=enumerate_world(self.world, 20_000 if self.world.compiled else 500).seen.observations
                )
        return basis_on(domain, features)

    def action_values(self, features: Any = None) -> BasisPolicy:
        """The greedy policy of action values that are all zero."""
        basis = self.basis(features)
        count = basis.count * len(self.world.spaces.actions)
        require(count <= MAX_FEATURES, f"{count:,} weights exceed the limit of {MAX_FEATURES:,}: use fewer features")
        return BasisPolicy(self.world.spaces, np.zeros(count), basis, deterministic=True)

    def scored(self, policy: Policy, steps: int) -> Iterate:
        """A rough score for a policy that the learner does not itself follow, out of the budget."""
        return self.raced([policy], steps)[0].iterate

    def raced(self, policies: list[Policy], steps: int) -> list[Raced]:
        """Rough scores on common random numbers, and which policies are clearly better than the first."""
        left = self.meter.steps_left / len(policies)
        steps = int(max(min(steps, left / 2), min(1 << 12, left / 2), 1024))
        if steps > left:
            return [Raced(Iterate(policy, math.nan, math.nan)) for policy in policies]
        effort = Effort(steps, steps, steps, patience=max(steps, int(min(1 << 16, left))))
        scores = evaluate_policies(
            self.world, policies, self.seed, "scoring", self.threads, effort, self.meter.seconds_left
        )
        self.meter.steps += int(min(sum(score.steps or 0 for score in scores), self.meter.steps_left))
        found: list[Raced] = []
        for policy, score in zip(policies, scores, strict=True):
            if score.status in (Status.ENDLESS, Status.UNMEASURED):
                found.append(Raced(Iterate(policy, math.nan, math.nan)))
                continue
            iterate = Iterate(policy, score.reward, (score.interval[1] - score.interval[0]) / 4)
            better = bool(found) and (math.isnan(found[0].iterate.reward) or (score.gain_interval or (0, 0))[0] > 0)
            found.append(Raced(iterate, better))
        return found

    def lanes(self, policy: Policy, count: int, use: str = "training", **options: Any) -> Lanes:
        actor = actor_for(self.world, policy)
        return Lanes(self.world, actor, count, self.seed, use, self.threads, self.meter, learning=True, **options)


# A learner yields its starting policy before any costly work. It returns when it has converged, or with another status.
Learner = Callable[[Session], Iterator[Iterate]]
