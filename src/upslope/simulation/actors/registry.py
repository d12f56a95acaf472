"""The actor for any policy or rule."""

import dataclasses
from typing import Any

from upslope.core import clock
from upslope.core.errors import PolicyError
from upslope.policy.averaged import AveragedPolicy
from upslope.policy.base import Policy
from upslope.policy.basis import BasisPolicy
from upslope.policy.controller import ControllerPolicy
from upslope.policy.features import FeaturePolicy
from upslope.policy.lookahead import LookaheadPolicy
from upslope.policy.lookup import LookupPolicy
from upslope.policy.network import NetworkPolicy
from upslope.policy.table import TablePolicy
from upslope.problem.world import World
from upslope.simulation.actors.averaged import averaged_actor
from upslope.simulation.actors.basis import basis_actor
from upslope.simulation.actors.controller import controller_actor
from upslope.simulation.actors.features import features_actor
from upslope.simulation.actors.gaussian import even_drawer
from upslope.simulation.actors.lookahead import lookahead_actor
from upslope.simulation.actors.network import network_actor
from upslope.simulation.actors.rule import has_memory, rule_actor
from upslope.simulation.actors.seat import Actor, Seat
from upslope.simulation.actors.table import lookup_actor, table_actor


def actor_for(world: World, policy: Any) -> Actor:
    return dataclasses.replace(_actor_for(world, policy), source=policy)


def _actor_for(world: World, policy: Any) -> Actor:
    if isinstance(policy, Policy):
        policy.spaces.check_fits(world.spaces)
    with clock.paused():
        if isinstance(policy, NetworkPolicy):
            return network_actor(policy)
        if isinstance(policy, Policy) and world.spaces.actions.continuous:
            if isinstance(policy, TablePolicy) and not len(policy.observations):
                return Actor(lambda block, learning: Seat([even_drawer()]))
            raise PolicyError(f"{world.name} has continuous actions, which take a network, uniform or a rule")
        if isinstance(policy, ControllerPolicy):
            return controller_actor(policy)
        if isinstance(policy, TablePolicy):
            return table_actor(world, policy)
        if isinstance(policy, AveragedPolicy):
            return averaged_actor(policy)
        if isinstance(policy, LookupPolicy):
            return lookup_actor(policy)
        if isinstance(policy, BasisPolicy):
            return basis_actor(world, policy)
        if isinstance(policy, LookaheadPolicy):
            return lookahead_actor(world, policy)
        if isinstance(policy, FeaturePolicy):
            return features_actor(world, policy)
        if callable(policy) or has_memory(policy):
            return rule_actor(world, policy)
    raise PolicyError(f"{policy!r} is not a policy, a function of the observation, or an object with reset and act")
