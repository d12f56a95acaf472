"""A short simulation of a policy: where it goes, and what it does there."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from upslope.core import clock
from upslope.core.arrays import Array, Floats
from upslope.model.simulator import world_for, world_of
from upslope.model.table import Model
from upslope.problem.world import World
from upslope.simulation.actors.registry import actor_for
from upslope.simulation.group import Group
from upslope.simulation.lanes import Lanes

_MOST_ROWS, _MOST_NUMBERS = 8192, 1 << 21
_SLOW_ROWS, _COMPILED_PATIENCE = 4, 2
_RECORDED = ("states", "observations", "episodes")


class Visits(NamedTuple):
    """One step in each row. The lanes take turns."""

    states: Floats
    observations: Floats
    actions: Array  # an index, or a row of continuous actions
    times: Floats  # durations; 0 for steps that would bias the share of time
    episodes: Array  # (row, lane)


def world_of_result(result: Any) -> World | None:
    """A world in which the result's policies can act; None if the result no longer knows its problem."""
    model = getattr(result, "model", None)
    if isinstance(model, Model) and getattr(result, "policy", None) and not hasattr(result, "averager"):
        # A solved policy sees the whole state.
        spaces = result.policy.spaces
        return world_of(dataclasses.replace(model, sights=None, spaces=spaces) if model.partly_observed else model)
    problem = result.origin.recall()[0] if result.origin else None
    if problem is None:
        return None
    discount = 1.0 if result.objective == "total" else result.discount  # 1 overrides the problem's own
    return world_for(problem, result.origin.compiled, discount, result.objective == "average")


def visits_of(world: World, player: Any, seconds: float) -> Visits:
    actor = actor_for(world, player)
    count, rows = (16, 256) if world.compiled and actor.compiled else (4, _SLOW_ROWS)
    numbers = len(world.state.kinds) + len(world.spaces.observation.kinds)
    most = max(rows, min(_MOST_ROWS, _MOST_NUMBERS // (count * numbers)))
    rows = max(1, min(rows, _MOST_NUMBERS // (count * len(world.spaces.actions))))
    groups = Lanes(world, actor, count, 0, "report", threads=1, rows=rows).groups
    parts = [_record(group, most, seconds / len(groups)) for group in groups]
    length = min(len(part["actions"]) for part in parts)
    found = {name: np.concatenate([part[name][:length] for part in parts], axis=-1) for name in parts[0]}

    def flat(name: str) -> Array:
        return np.concatenate(np.moveaxis(found[name], -1, 1))

    actions = world.spaces.actions
    taken = actions.applied(flat("controls")).reshape(-1, len(actions.low)) if actions.continuous else flat("actions")
    times = found["durations"] * _counted(world, found["episodes"])
    return Visits(flat("states"), flat("observations"), taken, times.ravel(), found["episodes"])


def _record(group: Group, most: int, seconds: float) -> dict[str, Array]:
    block, rows = group.block, len(group.block.actions)
    kept: dict[str, list[Array]] = {name: [] for name in (*_RECORDED, "actions", "controls", "durations")}
    # The clock stands still while kernels load, and a busy machine should not cut a compiled run short.
    deadline = clock.now() + seconds * (_COMPILED_PATIENCE if rows > _SLOW_ROWS else 1)
    for _ in range(most // rows):
        for name in _RECORDED:  # Rolling overwrites the first row.
            kept[name].append(getattr(block, name)[:1, ..., : block.lanes].copy())
        group.roll(rows)
        for name, arrays in kept.items():
            arrays.append(getattr(block, name)[int(name in _RECORDED) : rows, ..., : block.lanes].copy())
        if clock.now() > deadline:
            break
    return {name: np.concatenate(arrays) for name, arrays in kept.items()}


def _counted(world: World, episodes: Array) -> Array:
    """An average leaves out its warm-up, and episodes the unfinished one. Under a discount they end at random."""
    if world.objective == "average":
        return (np.arange(len(episodes)) >= len(episodes) // 4)[:, None]
    return (episodes < episodes[-1]) | (episodes[0] == episodes[-1])
