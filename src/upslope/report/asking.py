"""A policy's actions over a whole map, including where it was not seen to go."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.core.errors import UpslopeError
from upslope.model.table import Model
from upslope.policy.gaussian import GaussianPolicy
from upslope.policy.lookahead import LookaheadPolicy
from upslope.policy.lookup import LookupPolicy
from upslope.problem.world import World
from upslope.report.fields import Axis
from upslope.simulation.choices import chooser_of

_CHUNK, _SECONDS = 1 << 13, 0.15


class Answers(NamedTuple):
    """An observation stands in one row for each action that it may lead to."""

    observations: Floats
    actions: Array
    chances: Floats


def grid_over(axes: Sequence[Axis], example: Floats) -> Floats:
    meshes = np.meshgrid(*(axis.values for axis in axes))
    rows = np.tile(example, (meshes[0].size, 1))
    for axis, mesh in zip(axes, meshes, strict=True):
        rows[:, axis.column] = mesh.ravel()
    return rows


def listed(player: Any) -> Answers | None:
    """A solved policy lists its own."""
    if not isinstance(player, LookupPolicy):
        return None
    return Answers(player.observations, player.choices, np.ones(len(player.choices)))


def asked(world: World, player: Any, rows: Floats) -> Answers | None:
    """None if it takes long, or if the action depends on more than the observation: on memory, or an unknown mask."""
    spaces, masks = world.spaces, None
    if isinstance(player, GaussianPolicy):
        means = player.distribution(rows)[0].reshape(len(rows), -1)
        return Answers(rows, np.clip(means, spaces.actions.low, spaces.actions.high), np.ones(len(rows)))
    if isinstance(model := world.problem, Model) and not model.partly_observed and model.sights is None:
        live = np.flatnonzero(~model.terminal)
        if len(live) * len(spaces.actions) <= 1 << 22:
            rows, masks = model.states[live], model.masks(live)
    # Lookahead would step the user's problem from states that may not exist.
    if (spaces.masked and masks is None) or spaces.actions.continuous or isinstance(player, LookaheadPolicy):
        return None
    masks = np.broadcast_to(True, (len(rows), len(spaces.actions))) if masks is None else masks
    size, found = max(1, _CHUNK // (len(spaces.actions) + 6)), []
    try:
        choose = chooser_of(world, player)
        for first in range(0, len(rows), size):
            chances = choose(rows[first : first + size], masks[first : first + size])
            places, actions = np.nonzero(chances > 1e-3 * chances.max(axis=1, keepdims=True))
            found.append((rows[first + places], actions, chances[places, actions]))
            if not first:  # The first call may have loaded code.
                deadline = time.process_time() + _SECONDS
            elif time.process_time() > deadline:
                return None
    except UpslopeError:  # It has memory, or refuses an observation that it was never meant to see.
        return None
    return Answers(*map(np.concatenate, zip(*found, strict=True)))
