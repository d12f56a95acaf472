"""A world: a problem made ready to simulate, with its objective settled."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.core.block import Block, new_block
from upslope.core.errors import require
from upslope.core.layout import Layout, ShapeError
from upslope.core.pinned import Pinned
from upslope.core.routine import Routine
from upslope.core.streams import lane_keys
from upslope.problem.loops import Menu
from upslope.problem.objective import Judged
from upslope.problem.spaces import Spaces

_LANES = 2048


class Foreign(ABC):
    """A problem from another library. Its simulator keeps the state to itself."""

    @abstractmethod
    def world(self, discount: float | None, average: bool) -> "World": ...

    @abstractmethod
    def model(self) -> Any:
        """Its exact model, or None."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class World(Judged):
    problem: Any
    name: str
    spaces: Spaces
    state: Layout
    measures: tuple[str, ...]
    observed: bool  # whether the observation is other than the state
    timed: bool
    step: Routine  # fills in row + 1 of states, and the row's rewards, durations, continues and measures
    look: Routine | None  # fills in the row's observations and masks
    start: Routine | None  # fills in the states of lanes that wait; a lane whose start is terminal goes on waiting
    first_state: Floats | None  # replaces `start` when that draws nothing
    sample_states: Floats  # (state, number): a few reachable states that are not terminal
    compiled: bool
    repeatable: bool = True
    bounds: Floats | None = None  # (state number, 2)
    finite: bool = True  # False once a continuous draw has been seen
    horizon: int | None = None  # the steps after which an episode is truncated
    crew: Any = None  # where the lanes run, if on a cluster

    @property
    def placeable(self) -> bool:
        """Whether a step can be taken from any given state."""
        return not isinstance(self.problem, Foreign)

    def require_placeable(self) -> None:
        require(
            self.placeable, f"this method steps from states of its own choosing, which {self.name} cannot be put in"
        )

    @cached_property
    def menu(self) -> Menu:
        sizes = self.spaces.actions.sizes
        return Menu(np.indices(sizes, np.float64).reshape(1, len(sizes), -1))

    def numbers_of_state(self, state: Any) -> list[float]:
        """A state that the user gave, in its own form or flat."""
        try:
            numbers = Layout.of(state).flatten(state, [])
        except ShapeError:
            numbers = []
        require(
            len(numbers) == len(self.state.names),
            f"a state is the numbers ({', '.join(self.state.names)}), not {state!r}",
        )
        return numbers

    def new_block(self, rows: int, lanes: int) -> Block:
        observations = len(self.spaces.observation.kinds) if self.observed else None
        return new_block(
            rows,
            lanes,
            len(self.state.kinds),
            observations,
            len(self.spaces.actions),
            len(self.measures),
            len(self.spaces.actions.low),
        )

    def blocks_of(self, states: Floats) -> Iterator[tuple[slice, Block]]:
        """The states a few at a time, in the first row of a block."""
        self.require_placeable()
        block, most = None, max(16, min(_LANES, (1 << 24) // len(self.spaces.actions)))
        for first in range(0, len(states), most):
            some = states[first : first + most]
            block = block if block and block.lanes == len(some) else self.new_block(1, len(some))
            block.states[0, :, : block.lanes] = some.T
            yield slice(first, first + most), block

    def looked_at(self, states: Floats) -> tuple[Floats, Array]:
        """An observation and the mask of each state, which must not be terminal."""
        seen = np.zeros((len(states), len(self.spaces.observation.kinds)))
        masks = np.zeros((len(states), len(self.spaces.actions)), bool)
        for rows, block in self.blocks_of(states):
            if self.look:
                self.look(Pinned(block), 0)
            seen[rows], masks[rows] = block.observations[0, :, : block.lanes].T, block.masks[0, :, : block.lanes].T
        return seen, masks

    def sample_block(self) -> Block:
        """A block whose first row holds the sample states, not yet looked at."""
        block = self.new_block(1, len(self.sample_states))
        block.states[0, :, : block.lanes] = self.sample_states.T
        block.counters[:] = lane_keys(len(block.counters), 0, "sample")
        return block

    def looked_at_samples(self) -> Block:
        block = self.sample_block()
        if self.look:
            self.look(Pinned(block), 0)
        return block
