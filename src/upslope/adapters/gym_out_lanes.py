"""Lanes that a caller advances a step at a time, by Gymnasium's rules. Both forms of environment wrap them."""

import copy
import math
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from upslope.adapters.gym_out_spaces import action_space, observation_space
from upslope.core.arrays import Array, Floats
from upslope.core.errors import InputError, ProblemError, notice, require, unknown
from upslope.core.pinned import Pinned
from upslope.core.routine import NO_START, OK, Routine, address_of
from upslope.core.streams import NEXT_STEP
from upslope.problem.spaces import NOTHING
from upslope.problem.world import World
from upslope.simulation import rolling
from upslope.simulation.lanes import MAX_LANES

TIME_LIMIT = 1000
_FORBIDDEN = ("replace", "raise")


class SteppedLanes:
    """Row 0 of the block never holds a terminal state, which `observe`, `allowed` and `step` must not get."""

    def __init__(
        self, world: World, count: int, max_episode_steps: float | None, forbidden: str, flat: bool, bounded: bool
    ) -> None:
        require(world.placeable, f"{world.name} is already an environment: use it as it is")
        require(
            isinstance(count, int | np.integer) and 0 < count <= MAX_LANES,
            f"num_envs must be a whole number from 1 to {MAX_LANES:,}, not {count!r}",
        )
        require(forbidden in _FORBIDDEN, unknown("value of forbidden", str(forbidden), _FORBIDDEN))
        self.world, self.count, self.forbidden = world, int(count), forbidden
        self.limit = _time_limit(world, max_episode_steps)
        self.observation_space = observation_space(world, bounded)
        self.action_space = action_space(world.spaces.actions, flat)
        self.ended = np.ones(count, bool)  # lanes that wait for their next episode
        self.started = False
        self._ages = np.zeros(count, np.int64)
        self._noticed: set[str] = set()
        self._block = world.new_block(1, self.count)
        self._pinned = Pinned(self._block)
        first_state = np.zeros(0) if world.first_state is None else world.first_state
        self._restart = rolling.restart(rolling.Restarting(address_of(world.start), first_state))
        self._seen = np.zeros((count, len(world.spaces.observation.kinds)))
        space = self.observation_space
        self._box = (space.low, space.high) if isinstance(space, spaces.Box) and _has_a_side(space) else None

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Compiled code knows a block by its address, so a copy needs a pin of its own. The code is shared."""
        block = self.world.new_block(1, self.count)
        for new, old in zip(block, self._block, strict=True):
            if isinstance(new, np.ndarray):
                new[...] = old
        given = {"world": self.world, "_restart": self._restart, "_block": block, "_pinned": Pinned(block)}
        twin = copy.copy(self)
        for name, value in vars(self).items():
            setattr(twin, name, given[name] if name in given else copy.deepcopy(value, memo))
        return twin

    def seed(self, lane: int, generator: np.random.Generator) -> None:
        self._block.keys[lane] = generator.integers(1 << 64, dtype=np.uint64)
        self._block.episodes[0, lane] = -1

    def reset(self, lanes: Array) -> None:
        self._begin(lanes)
        self._look(lanes)
        self.started = True

    def step(self, actions: Any) -> tuple[Floats, Array, Array, dict[str, Any]]:
        """Rewards, terminations, truncations and the step's info. A lane that had ended starts afresh instead."""
        block, count, idle = self._block, self.count, self.ended.copy()
        live = ~idle
        taken, replaced = self._allowed(self._indices(actions, idle), live)
        block.actions[0, :count] = taken
        self._run(self.world.step)  # Idle lanes step too, which spares packing the others together.
        block.counters[:] += NEXT_STEP
        self._ages += 1
        terminated = live & (block.continues[0, :count] == 0.0)
        truncated = live & ~terminated & (self._ages >= self.limit)
        self.ended = terminated | truncated
        np.copyto(block.states[0, :, :count], block.states[1, :, :count], where=live & ~terminated)
        if idle.any():
            self._begin(idle)
        self._look(~terminated)
        if not self.world.observed and terminated.any():
            final = block.states[1, :, :count].T
            np.copyto(self._seen, final, where=(terminated & ~self._outside(final))[:, None])
        info: dict[str, Any] = {"duration": np.where(live, block.durations[0, :count], 0.0)}
        if self.world.measures:
            figures = np.where(live, block.measures[0, :, :count], 0.0)
            info["measures"] = dict(zip(self.world.measures, figures, strict=True))
        if self.world.spaces.masked:
            info |= {"forbidden": replaced, "action": self._in_space(np.where(live, taken, 0))}
        return np.where(live, block.rewards[0, :count], 0.0), terminated, truncated, info

    def observations(self) -> Array:
        if isinstance(self.observation_space, spaces.Box):
            return self._seen.copy()
        seen = self._seen[:, 0].astype(np.int64)
        return np.where(seen == NOTHING, self.observation_space.n - 1, seen)

    def masks(self) -> Array:
        """(lane, action), in the type that `Discrete.sample` takes."""
        return self._block.masks[0, :, : self.count].T.astype(np.int8, order="C")

    def masks_by_choice(self) -> Array:
        """For MultiDiscrete, each choice's options that occur in some allowed action, side by side."""
        masks, sizes = self.masks().astype(bool), self.world.spaces.actions.sizes
        if isinstance(self.action_space, spaces.Discrete):
            return masks
        joint, axes = masks.reshape(-1, *sizes), range(1, len(sizes) + 1)
        return np.hstack([joint.any(axis=tuple(set(axes) - {axis})) for axis in axes])

    def _begin(self, lanes: Array) -> None:
        self._block.restarts[: self.count] = lanes
        self._run(self._restart)
        self._ages[lanes], self.ended[lanes] = 0, False

    def _look(self, lanes: Array) -> None:
        if self.world.look:
            self._run(self.world.look)
        np.copyto(self._seen, self._block.observations[0, :, : self.count].T, where=lanes[:, None])
        if self._box and (outside := self._outside(self._seen)).any():
            seen = self.world.spaces.describe(self._seen[outside.argmax()])
            message = f"{self.world.name} shows {seen}, outside its bounds and so outside the observation space"
            self._notice_once("bounds", f"{message}: widen them, or pass bounded=False")

    def _outside(self, seen: Floats) -> Array:
        if self._box is None:
            return np.zeros(self.count, bool)
        return np.asarray(((seen < self._box[0]) | (seen > self._box[1])).any(axis=1))

    def _indices(self, actions: Any, idle: Array) -> Array:
        space = self.action_space
        sizes: Any = space.nvec if isinstance(space, spaces.MultiDiscrete) else space.n
        try:
            given = np.array(actions)
        except ValueError:  # ragged
            given = np.zeros(0)
        if given.shape == (self.count, *np.shape(sizes)) and given.dtype.kind in "iub":
            given[idle] = 0
            if ((given >= 0) & (given < sizes)).all():
                given = given.astype(np.int64)
                return given if given.ndim == 1 else np.asarray(np.ravel_multi_index(tuple(given.T), tuple(sizes)))
        many = f", one for each of {self.count} environments" if self.count > 1 else ""
        raise InputError(f"actions must be integers in {space}{many}, not {actions!r}")

    def _in_space(self, indices: Array) -> Array:
        if isinstance(self.action_space, spaces.Discrete):
            return indices
        return np.stack(np.unravel_index(indices, self.world.spaces.actions.sizes), axis=1)

    def _allowed(self, actions: Array, live: Array) -> tuple[Array, Array]:
        """Each forbidden action replaced by the nearest allowed one, and the live lanes where that happened."""
        masks, world = self._block.masks[0], self.world
        barred = masks[actions, np.arange(self.count)] == 0
        replaced = barred & live
        if replaced.any():
            lane = replaced.argmax()
            action, seen = world.spaces.actions.names[actions[lane]], world.spaces.describe(self._seen[lane])
            message = f"{world.name} forbids action {action} at {seen}"
            require(self.forbidden == "replace", f'{message}: choose among info["action_mask"]')
            remedy = 'Choose among info["action_mask"]; info["forbidden"] marks each such step'
            self._notice_once("forbidden", f"{message}, so the nearest allowed action is taken. {remedy}")
        if barred.any():
            lanes = np.flatnonzero(barred)
            distances = sum(abs(part[:, None] - part[actions[lanes]]) for part in world.menu.actions[0])
            actions[lanes] = np.where(masks[:, lanes], distances, np.inf).argmin(axis=0)
        return actions, replaced

    def _notice_once(self, topic: str, message: str) -> None:
        if topic not in self._noticed:
            self._noticed.add(topic)
            notice(message)

    def _run(self, routine: Routine) -> None:
        status = routine(self._pinned, 0)
        if status == NO_START:
            raise ProblemError(f"{self.world.name}.start gives only terminal states, so there is nothing to decide")
        if status != OK:
            raise RuntimeError(f"a kernel failed with status {status}")


def _has_a_side(box: spaces.Box) -> bool:
    return bool(box.bounded_below.any() or box.bounded_above.any())


def _time_limit(world: World, steps: float | None) -> float:
    if steps is None:
        return math.inf if world.episodic else TIME_LIMIT
    require(
        isinstance(steps, int | float | np.integer) and steps >= 1 and (steps == math.inf or steps == int(steps)),
        f"max_episode_steps must be a whole number from 1, or math.inf, not {steps!r}",
    )
    return steps if steps == math.inf else int(steps)
