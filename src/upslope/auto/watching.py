"""What a short run of some policy tells: the scales, how much is due to chance, and actions to imitate."""

from typing import Any, NamedTuple

import numpy as np

from upslope.auto.samples import Points, joined_points, points_in
from upslope.core.arrays import Array, Floats
from upslope.core.pinned import Pinned
from upslope.functions.network import differentiated, standardising
from upslope.gradient.natural import Climber
from upslope.policy.base import softmax
from upslope.problem.world import World
from upslope.simulation.actors.registry import actor_for
from upslope.simulation.group import Group
from upslope.simulation.lanes import Lanes
from upslope.training.session import Session

_LANES, _MOST_NUMBERS = 32, 1 << 21


class Watched(NamedTuple):
    """One step in each row."""

    observations: Floats
    states: Floats
    masks: Array
    actions: Array  # or controls


def watch(session: Session, policy: Any) -> Watched:
    world, meter = session.world, session.meter
    numbers = len(world.state.kinds) + len(world.spaces.observation.kinds) + len(world.spaces.actions)
    most = min(256 if world.compiled else 64, _MOST_NUMBERS / (_LANES * numbers), meter.steps_left / (10 * _LANES))
    rows = int(max(2, most))
    meter.steps += _LANES * rows
    lanes = Lanes(
        world,
        actor_for(world, policy),
        _LANES,
        session.seed,
        "pilot",
        1 if world.compiled else session.threads,
        rows=rows,
    )
    points, actions, controls = zip(*lanes.each(_steps, rows), strict=True)
    taken = np.concatenate(controls if world.spaces.actions.continuous else actions, axis=1)
    return Watched(*joined_points(world, list(points)), taken.reshape(-1, *taken.shape[2:]))


def _steps(group: Group, rows: int) -> tuple[Points, Array, Floats]:
    group.roll(rows)
    later = slice(1, rows)  # Row 0 now holds where the lanes ended.
    return points_in(group, later), group.block.actions[later], group.block.controls[later].swapaxes(1, 2)


def chance_share(world: World, watched: Watched, generator: np.random.Generator) -> float:
    """How far two draws of one step end apart, over how far a step moves. Near 0 for deterministic dynamics."""
    if not world.placeable:
        return 0.0
    chosen = generator.integers(len(watched.states), size=min(len(watched.states) // 8 + 1, 1024))
    states, scale, ends = watched.states[chosen], standardising(watched.states)[1], []
    for _ in range(2):
        for rows, block in world.blocks_of(states):
            block.actions[0, : block.lanes] = watched.actions[chosen[rows]]
            block.counters[:] = generator.integers(2**64, size=len(block.counters), dtype=np.uint64)
            world.step(Pinned(block), 0)
            ends.append(block.states[1, :, : block.lanes].T.copy())
    first, second = np.split(np.concatenate(ends), 2)
    apart, moved = (np.sqrt(np.linalg.norm((first - other) / scale, axis=1)).sum() for other in (second, states))
    return float(min(1.0, 2 * apart / moved)) if moved else 1.0


def imitate(actor: Climber, watched: Watched, generator: np.random.Generator) -> None:
    """Raise the likelihood of the actions watched, leaving a little chance for the others."""
    seen, _, masks, actions = watched
    if actor.gaussian:
        wanted = np.hstack([actions, np.full(actions.shape, -1.0)])
    else:
        wanted = 0.98 * (np.arange(masks.shape[1]) == actions[:, None]) + 0.02 * masks / masks.sum(
            axis=1, keepdims=True
        )
    for round_ in range(200):
        rows = generator.integers(len(seen), size=512)
        actor.take_sample(seen[rows], masks[rows])
        if round_ % 4 == 0:
            actor.refresh(generator)
        scores, pull_back = differentiated(actor.parameters, actor.widths, (seen[rows] - actor.centre) / actor.scale)
        found = scores if actor.gaussian else softmax(np.where(masks[rows], scores, -np.inf))
        actor.natural(pull_back(wanted[rows] - found) / len(rows))
        actor.step(0.5, 0.02)
