"""A world's observations and actions as Gymnasium's spaces."""

import numpy as np
from gymnasium import spaces

from upslope.core.arrays import Floats
from upslope.model.table import Model
from upslope.problem.actions import Actions
from upslope.problem.world import World
from upslope.simulation.binding import random_play
from upslope.simulation.meter import Meter


def labels_of(world: World) -> tuple[str | None, ...]:
    """The name of each observation. Many learners need Discrete to start at 0, so a POMDP's "nothing" comes last."""
    return world.spaces.labels + (None,) * world.spaces.starts_blind


def observation_space(world: World, bounded: bool) -> spaces.Box | spaces.Discrete:
    if world.spaces.labels:
        return spaces.Discrete(len(labels_of(world)))
    if isinstance(world.problem, Model) and not world.observed and world.spaces.observation.kind is int:
        return spaces.Discrete(world.problem.state_count)
    infinite = np.full(len(world.spaces.observation.kinds), np.inf)
    low, high = (bounded and _limits(world)) or (-infinite, infinite)
    return spaces.Box(low, high, dtype=np.float64)


def _limits(world: World) -> tuple[Floats, Floats] | None:
    if isinstance(world.problem, Model):
        seen = world.problem.seen.observations
        return seen.min(axis=0), seen.max(axis=0)
    if world.bounds is None or world.observed:
        return None
    # `bounds` says where to lay a grid and promises nothing, so drop each side that random play crosses.
    seen = np.concatenate([world.sample_states, random_play(world, 0, Meter())])
    low, high = world.bounds.T
    return np.where(seen.min(axis=0) < low, -np.inf, low), np.where(seen.max(axis=0) > high, np.inf, high)


def action_space(actions: Actions, flat: bool) -> spaces.Discrete | spaces.MultiDiscrete:
    return spaces.MultiDiscrete(list(actions.sizes)) if actions.fields and not flat else spaces.Discrete(len(actions))
