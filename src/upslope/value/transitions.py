"""Transitions in chunks, whether simulated or logged, so that each rule is written once."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.core.errors import PolicyError
from upslope.core.streams import lane_keys
from upslope.functions.basis import Basis
from upslope.model.simulator import world_of
from upslope.model.table import Model
from upslope.problem.objective import Judged
from upslope.problem.spaces import Spaces
from upslope.problem.world import World
from upslope.simulation.actors.registry import actor_for
from upslope.simulation.actors.rule import has_memory
from upslope.simulation.choices import chooser_of
from upslope.simulation.group import Group
from upslope.training.session import Session

CHUNK_STEPS = 1 << 14
_LANES, _LANE_STEPS = 16, 4096


class Chunk(NamedTuple):
    """Arrays laid out (lane, row). A lane's rows are consecutive steps, and go on in the next chunk."""

    points: Floats  # (point, number): observations
    here: Array  # the point that a step leaves
    there: Array  # the point that it reaches
    rewards: Floats
    durations: Floats
    discounts: Floats  # discount ** duration, or 0 when the step reached a terminal state
    links: Floats  # the discount if the lane's next step goes on from this one, else 0
    ratios: Floats  # the action's chance under the policy, over its chance under the behaviour
    other: Array  # where a second, independent step from `here` leads; `there` if none was drawn
    other_discounts: Floats


class Source(ABC):
    judged: Judged
    spaces: Spaces
    off_policy: bool
    resamples: bool = False  # whether a second step can be drawn from the same state

    @abstractmethod
    def basis(self, features: Any) -> Basis: ...

    @abstractmethod
    def chunks(self, steps: int, size: int, twice: bool = False) -> Iterator[Chunk]:
        """At most `steps` in all, about `size` at a time. `twice` asks for second samples."""

    @property
    def averaged(self) -> bool:
        return self.judged.objective == "average"

    def discounts(self, durations: Floats, going: Array) -> Floats:
        discount = self.judged.discount
        if discount is None:
            return np.ones(going.shape) if self.averaged else going.astype(np.float64, order="C")
        return np.ascontiguousarray(going * (discount if (durations == 1).all() else discount**durations))


def _undiscounted(world: World) -> World:
    """A discounted world restarts lanes at random, which would lose the state that the last step reached."""
    if world.discount is None:
        return world
    if isinstance(world.problem, Model):
        # States that absorb and pay nothing become terminal, so that lanes do not stay there for good.
        model = world.problem.with_objective(1)
        if model.start[~model.terminal].any():
            return world_of(model)
    return world.with_objective(1)


def _by_lane(rows: Array, lanes: int) -> Array:
    """A copy of (row, ..., lane) as (lane, row, ...)."""
    return np.moveaxis(rows[..., :lanes], -1, 0).copy()


class Simulator(Source):
    def __init__(self, world: World, policy: Any, behaviour: Any, seed: int) -> None:
        self.judged, self.spaces, self.off_policy = world, world.spaces, behaviour is not None
        self.resamples = world.repeatable and not has_memory(policy)
        self._world, self._seed = _undiscounted(world), seed
        self._actor = actor_for(self._world, policy)
        self._behaving = actor_for(self._world, behaviour) if self.off_policy else self._actor
        self._choosers = [chooser_of(self._world, one) for one in (policy, behaviour)] if self.off_policy else []

    def basis(self, features: Any) -> Basis:
        return Session(self._world, self._seed).basis(features)

    def _group(self, actor: Any, lanes: int, rows: int, use: str) -> Group:
        return Group(self._world, actor, lane_keys(lanes, self._seed, use), rows, False, 1.0, np.zeros(1, np.int64))

    def chunks(self, steps: int, size: int, twice: bool = False) -> Iterator[Chunk]:
        # Lanes must be long, or the steps that follow the start would outweigh the rest.
        lanes = max(1, min(_LANES, steps // _LANE_STEPS))
        left, most = steps // lanes, max(1, size // lanes)
        group = self._group(self._behaving, lanes, most, "prediction")
        second = self._group(self._actor, lanes * most, 1, "second sample") if twice and self.resamples else None
        block = group.block
        paths = (block.observations, block.masks, block.states)[: 3 if second else 2 if self.off_policy else 1]
        while left:
            rows = min(left, most)
            left -= rows
            firsts = [path[0, :, :lanes].T.copy() for path in paths]
            group.roll(rows)
            visited = [_by_lane(path[: rows + 1], lanes) for path in paths]
            for path, first in zip(visited, firsts, strict=True):
                path[:, 0] = first  # Rolling ends by copying the last row over the first.
            visited = [path.reshape(lanes * (rows + 1), -1) for path in visited]
            here = np.arange(lanes * (rows + 1)).reshape(lanes, -1)[:, :-1].copy()
            rewards, durations, going = (
                _by_lane(array[:rows], lanes) for array in (block.rewards, block.durations, block.continues)
            )
            discounts, there, ratios = self.discounts(durations, going), here + 1, np.ones(here.shape)
            if self.off_policy:
                actions = _by_lane(block.actions[:rows], lanes)
                ratios = self._ratios(visited[0][here.ravel()], visited[1][here.ravel()] != 0, actions)
            chunk = Chunk(visited[0], here, there, rewards, durations, discounts, discounts, ratios, there, discounts)
            if second:
                second.block.irregular[0] |= block.irregular[0]
                chunk = self._with_second_sample(chunk, second, visited)
            yield chunk

    def _ratios(self, seen: Floats, masks: Array, actions: Array) -> Floats:
        # A rule's chances are dear to work out, and observations often recur.
        cases = np.column_stack([seen, masks])
        _, firsts, case_of = np.unique(
            cases.view(f"V{cases[0].nbytes}").ravel(), return_index=True, return_inverse=True
        )
        seen = seen[firsts]
        wanted, offered = (choose(seen, masks[firsts]) for choose in self._choosers)
        if (missed := np.argwhere((wanted > 0) & (offered == 0))).size:
            row, action = missed[0]
            raise PolicyError(
                f"the policy takes action {self.spaces.actions.names[action]} at observation "
                f"{self.spaces.describe(seen[row])}, but the behaviour never does"
            )
        taken = case_of, actions.ravel()
        return (wanted[taken] / offered[taken]).reshape(actions.shape)

    def _with_second_sample(self, chunk: Chunk, group: Group, visited: list[Array]) -> Chunk:
        """The policy itself chooses the second action, which therefore needs no ratio."""
        block, count, shape = group.block, chunk.here.size, chunk.here.shape
        for rows, path in zip((block.observations, block.masks, block.states), visited, strict=True):
            rows[0, :, :count] = path[chunk.here.ravel()].T
        group.roll(1)
        return chunk._replace(
            points=np.vstack([chunk.points, block.observations[1, :, :count].T]),
            other=len(chunk.points) + np.arange(count).reshape(shape),
            other_discounts=self.discounts(block.durations[0, :count], block.continues[0, :count]).reshape(shape),
        )
