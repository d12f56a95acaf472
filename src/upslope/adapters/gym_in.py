"""A Gymnasium environment as a world. Each lane owns an environment, and its state is the observation."""

import contextlib
import dataclasses
import weakref
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from upslope.adapters.extras import need
from upslope.adapters.gym_sources import maker_of
from upslope.adapters.gym_spaces import decoder, flattener, spaces_of
from upslope.adapters.gym_tables import table_of
from upslope.core import clock
from upslope.core.arrays import Array
from upslope.core.blame import describe
from upslope.core.block import Block
from upslope.core.errors import InputError, SimulatorError
from upslope.core.routine import Routine
from upslope.model.table import Model
from upslope.problem.world import Foreign, World


class GymProblem(Foreign):
    def __init__(self, source: Any, **parameters: Any) -> None:
        need("gymnasium", "gym")
        self.make, self.name = maker_of(source, parameters), source if isinstance(source, str) else "the environment"
        self.home = getattr(source, "__module__", "")  # where its rules may be

    @contextlib.contextmanager
    def blamed(self, doing: str) -> Iterator[None]:
        try:
            yield
        except SimulatorError:
            raise
        except Exception as error:
            own = isinstance(error, InputError) or type(error).__module__ == "gymnasium.error"
            raise SimulatorError(f"{self.name} failed {doing}: {error if own else describe(error)}") from error

    def model(self) -> Model | None:
        with self.blamed("while its table was read"), contextlib.closing(self.make()) as environment:
            return table_of(environment, self.name)

    def world(self, discount: float | None, average: bool) -> World:
        with clock.paused(), self.blamed("to load"):
            environments = _Environments(self, self.make())
            world = environments.world().with_objective(discount, average)
        environments.endless = world.objective != "total"
        return dataclasses.replace(world, horizon=None) if environments.endless else world

    def __repr__(self) -> str:
        return f"<Gymnasium problem: {self.name}>"


def _time_limits(environment: Any) -> list[Any]:
    gymnasium, limits = need("gymnasium", "gym"), []
    while isinstance(environment, gymnasium.Wrapper):
        limits += [environment] * isinstance(environment, gymnasium.wrappers.TimeLimit)
        environment = environment.env
    return limits


class _Environments:
    """Under a total, truncation ends the episode but is marked, so that a critic does not take it for termination.

    Under a discount or an average there is no time limit, and an environment that truncates by itself is reset without
    ending the episode.
    """

    def __init__(self, problem: GymProblem, first: Any) -> None:
        self._problem, self._first, self.endless = problem, first, False
        self._seen, info = first.reset(seed=0)
        self._asks = hasattr(first, "has_wrapper_attr") and first.has_wrapper_attr("action_masks")
        masked = self._asks or any(isinstance(part, Mapping) and "action_mask" in part for part in (info, self._seen))
        self._spaces = spaces_of(first.observation_space, first.action_space, masked)
        self._flatten, self._decode = (
            flattener(first.observation_space),
            decoder(first.action_space, self._spaces.actions),
        )
        self._idle: list[Any] = [first]
        self._held: dict[int, list[Any]] = {}

    def world(self) -> World:
        limits = [limit._max_episode_steps for limit in _time_limits(self._first)]
        return World(
            problem=self._problem,
            name=self._problem.name,
            spaces=self._spaces,
            state=self._spaces.observation,
            measures=(),
            observed=False,
            timed=False,
            episodic=True,
            step=Routine(interpreted=self._step),
            look=None,
            start=Routine(interpreted=self._start),
            first_state=None,
            sample_states=self._flatten([self._seen]),
            compiled=False,
            finite=False,
            horizon=min(limits, default=None),
        )

    def _of(self, block: Block) -> list[Any]:
        """Environments return to the idle ones when their block is gone."""
        if id(block.keys) not in self._held:
            held = [self._idle.pop() if self._idle else self._problem.make() for _ in range(block.lanes)]
            if len({id(environment.unwrapped) for environment in held}) < len(held):
                raise InputError("the function must make a new environment each time")
            for limit in (limit for environment in held if self.endless for limit in _time_limits(environment)):
                limit._max_episode_steps = np.inf
            self._held[id(block.keys)] = held
            weakref.finalize(block.keys, self._release, id(block.keys))
        return self._held[id(block.keys)]

    def _release(self, key: int) -> None:
        self._idle += self._held.pop(key)

    def _start(self, block: Block, row: int) -> None:
        self._reset(block, row, np.flatnonzero(block.restarts[: block.lanes]))
        block.restarts[:] = 0

    def _reset(self, block: Block, row: int, lanes: Array) -> None:
        with self._problem.blamed("in reset"):
            environments, seeds = (
                [self._of(block)[lane] for lane in lanes],
                (block.counters[lanes] >> np.uint64(33)).tolist(),
            )
            seen, infos = zip(
                *(one.reset(seed=seed) for one, seed in zip(environments, seeds, strict=True)), strict=True
            )
            self._show(block, row, lanes, seen)
            self._mask(block, row, lanes, zip(environments, seen, infos, strict=True))

    def _step(self, block: Block, row: int) -> None:
        lanes = slice(block.lanes)
        with self._problem.blamed("in step"):
            environments = self._of(block)
            results = [one.step(action) for one, action in zip(environments, self._decode(block, row), strict=True)]
            seen, rewards, terminated, truncated, infos = zip(*results, strict=True)
            block.rewards[row, lanes] = np.array(rewards, np.float64).reshape(block.lanes)
            if not np.isfinite(block.rewards[row]).all():
                raise InputError("a reward was not a finite number")
            self._show(block, row + 1, lanes, seen)
            block.truncated[row] = 0
            if not (any(terminated) or any(truncated) or self._spaces.masked):
                return
            ended = np.array(terminated, bool)
            cut = np.array(truncated, bool) & ~ended
            going = np.flatnonzero(~(ended | cut))
            self._mask(block, row + 1, going, ((environments[k], seen[k], infos[k]) for k in going))
        block.continues[row, lanes] = ~ended if self.endless else ~(ended | cut)
        block.truncated[row, lanes] = cut
        if self.endless and cut.any():
            self._reset(block, row + 1, np.flatnonzero(cut))

    def _show(self, block: Block, row: int, lanes: Any, seen: Sequence[Any]) -> None:
        numbers = self._flatten(seen)
        if numbers.shape[1] != block.states.shape[1] or not np.isfinite(numbers).all():
            raise InputError(
                f"an observation is not the {block.states.shape[1]} finite numbers that its space declares"
            )
        block.states[row].T[lanes] = numbers

    @cached_property
    def _parts(self) -> Array:
        """Where each action's choices stand in a mask that lists the choices one after another."""
        sizes = self._spaces.actions.sizes
        return np.indices(sizes).reshape(len(sizes), -1) + np.cumsum([0, *sizes[:-1]])[:, None]

    def _mask(self, block: Block, row: int, lanes: Array, views: Any) -> None:
        for lane, (environment, seen, info) in zip(lanes, views, strict=True) if self._spaces.masked else ():
            holder = next((part for part in (info, seen) if isinstance(part, Mapping) and "action_mask" in part), None)
            mask = (
                np.hstack(environment.get_wrapper_attr("action_masks")() if holder is None else holder["action_mask"])
                != 0
            )
            if len(mask) == sum(self._spaces.actions.sizes):
                mask = mask[self._parts].all(axis=0)
            if len(mask) != block.masks.shape[1] or not mask.any():
                raise InputError(
                    f"an action mask must allow some of the {block.masks.shape[1]} actions, but was {mask.tolist()}"
                )
            block.masks[row, :, lane] = mask
