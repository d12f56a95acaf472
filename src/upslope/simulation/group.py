"""A group: the lanes that one worker advances together, with their block and their seat of the policy."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from upslope.core.arrays import Array
from upslope.core.errors import NoAnswerError, ProblemError
from upslope.core.pinned import Pinned, aligned_zeros
from upslope.core.routine import DIVERGED, DONE, NO_START, NO_TIME, OK, STOPPED, Routine, address_of
from upslope.problem.checked import brief
from upslope.problem.world import World
from upslope.simulation import rolling
from upslope.simulation.actors.seat import Actor
from upslope.simulation.meter import Exhausted

Consumer = TypeVar("Consumer")


class Diverged(NoAnswerError):
    """Numbers left the range of floating point."""


class Group:
    def __init__(
        self, world: World, actor: Actor, keys: Array, rows: int, learning: bool, floor: float, stop: Array
    ) -> None:
        self.world = world
        self.block = block = world.new_block(rows, len(keys))
        self.seat = actor.seat(block, learning)
        self._pinned = Pinned(block)
        self._consumers: dict[Any, Any] = {}
        self._rollers: dict[Routine | None, Routine] = {}
        first_state = np.zeros(0) if world.first_state is None else world.first_state
        self._restart = rolling.restart(rolling.Restarting(address_of(world.start), first_state))
        restarts = world.episodic or world.discount is not None
        self._rolling = rolling.Rolling(
            deciders=np.array([decider.address for decider in self.seat.deciders], np.int64),
            step=world.step.address,
            look=address_of(world.look),
            restart=self._restart.address if restarts else 0,
            consumer=0,
            discount=1.0 if world.discount is None else world.discount,
            floor=floor,
            averaged=world.objective == "average",
            timeless=aligned_zeros((len(keys) if world.timed and world.objective != "total" else 0,), np.int64),
            stop=stop,
            failed_row=np.zeros(1, np.int64),
        )
        block.keys[: len(keys)] = keys
        self.begin()
        self._remembered = [array.copy() for array in self._position()]

    def begin(self, episode: int = 0) -> None:
        """Put every lane at the start of this episode."""
        self.block.episodes[0] = episode - 1
        self.restart(True)

    def restart(self, lanes: Array | bool) -> None:
        """Move the lanes in a mask on to their next episode."""
        self.block.restarts[:] = lanes
        self._check(self._restart(self._pinned, 0))
        self.block.episodes[1:] = self.block.episodes[0]
        if self.world.look:
            self.world.look(self._pinned, 0)

    def restart_some(self, chosen: Array) -> None:
        """Restart the lanes that have these keys."""
        if (own := np.isin(self.block.keys, chosen)).any():
            self.restart(own)

    def place(self, states: Array) -> None:
        """Put the lanes in these states, one in each row."""
        self.world.require_placeable()
        self.block.states[0, :, : self.block.lanes] = states.T
        if self.world.look:
            self.world.look(self._pinned, 0)

    def consumer(self, make: Callable[..., Consumer], *settings: Any) -> Consumer:
        """`make(group, *settings)`, made once and kept with the lanes."""
        if (make, settings) not in self._consumers:
            self._consumers[make, settings] = make(self, *settings)
        return self._consumers[make, settings]

    def roll(self, rows: int, consumer: Routine | None = None) -> bool:
        """Advance each lane by this many steps. Returns True if the consumer ended the run early."""
        if consumer not in self._rollers:
            self._rollers[consumer] = rolling.roll(self._rolling._replace(consumer=address_of(consumer)))
        status = self._rollers[consumer](self._pinned, rows)
        self._check(status)
        return status == DONE

    def consume(self, consumer: Routine) -> None:
        """Run a consumer on the block as it stands."""
        self._check(consumer(self._pinned, len(self.block.actions)))

    def remember(self) -> None:
        self._remembered = [array.copy() for array in self._position()]

    def restore(self) -> None:
        """Go back to the remembered states and random numbers; or where states cannot be set, to the next episode."""
        for array, saved in zip(self._position(), self._remembered, strict=True):
            array[...] = saved
        if not self.world.placeable:
            self.restart(True)

    def _position(self) -> list[Array]:
        block = self.block
        return [
            block.states[0],
            block.observations[0],
            block.masks[0],
            block.episodes[0],
            block.weights[0],
            block.counters,
        ]

    def timeless_error(self, row: int = 0, lane: int = 0) -> ProblemError:
        numbers, spaces = self.block.states[row, :, lane], self.world.spaces
        named = spaces.labels and not self.world.observed
        state = spaces.describe(numbers) if named else brief(self.world.state.build(numbers))
        action = self.world.spaces.actions.names[self.block.actions[row, lane]]
        message = f"{self.world.name} has a cycle that takes no time: step after step has duration 0"
        return ProblemError(f"{message}\n  in state {state} with action {action}")

    def _check(self, status: int) -> None:
        if status == STOPPED:
            raise Exhausted
        if status == DIVERGED:
            raise Diverged("the policy's scores overflowed: its parameters or the observations are too large")
        if status == NO_TIME:
            raise self.timeless_error(self._rolling.failed_row[0], int(self._rolling.timeless.argmax()))
        if status == NO_START:
            raise ProblemError(f"{self.world.name}.start gives only terminal states, so there is nothing to decide")
        if status not in (OK, DONE):
            raise RuntimeError(f"a kernel failed with status {status}")
