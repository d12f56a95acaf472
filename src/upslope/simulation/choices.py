"""The exact chances with which any policy or rule takes each action."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.core.draws import ContinuousDraw
from upslope.core.errors import PolicyError, ProblemError
from upslope.core.jit import kernel
from upslope.core.pinned import Pinned
from upslope.core.tape import attach_tapes, first_path, next_path, path_probability
from upslope.policy.base import Policy
from upslope.policy.controller import ControllerPolicy
from upslope.policy.features import FeaturePolicy
from upslope.problem.world import World
from upslope.simulation.actors.registry import actor_for
from upslope.simulation.actors.rule import has_memory, name_of

_LANES = 512


def chooser_of(world: World, policy: Any) -> Callable[[Floats, Array], Floats]:
    """A function from observations and masks, one in each row, to chances."""
    if isinstance(policy, ControllerPolicy) and len(policy.successors) > 1:
        raise PolicyError("this needs a policy without memory, and a controller has some")
    if isinstance(policy, Policy):
        policy.spaces.check_fits(world.spaces)
        return (
            dataclasses.replace(policy, problem=world.problem) if isinstance(policy, FeaturePolicy) else policy
        ).probabilities
    if has_memory(policy):
        raise PolicyError(f"the rule {name_of(policy)} keeps memory, so it can be scored only by simulation")
    actor = actor_for(world, policy)

    def choose(observations: Floats, masks: Array) -> Floats:
        chances = np.zeros(masks.shape)
        for first in range(0, len(masks), _LANES):
            rows = slice(first, first + _LANES)
            block = world.new_block(1, len(masks[rows]))
            block.observations[0, :, : block.lanes], block.masks[0, :, : block.lanes] = (
                observations[rows].T,
                masks[rows].T,
            )
            block.irregular[0] = not world.spaces.observation.holds(observations[rows].T)
            [decide], tapes, pinned = actor.seat(block, False).deciders, attach_tapes(block.streams), Pinned(block)
            going = np.ones(block.lanes, bool)
            while going.any():
                try:
                    decide(pinned, 0)
                except ProblemError as error:
                    if isinstance(error.__cause__, ContinuousDraw):
                        raise PolicyError(
                            f"the rule {name_of(policy)} makes a continuous draw: use rng.bernoulli or rng.categorical"
                        ) from None
                    raise
                _add_paths(tapes, block.actions[0], going, chances[rows])
        return chances / chances.sum(axis=1, keepdims=True)

    return choose


@kernel
def _add_paths(tapes: Floats, actions: Array, going: Array, chances: Floats) -> None:
    for lane in range(len(going)):
        tape: Any = np.int64(tapes[lane].ctypes.data)
        if going[lane]:
            chances[lane, actions[lane]] += path_probability(tape)
            going[lane] = next_path(tape)
        if not going[lane]:
            first_path(tape)
