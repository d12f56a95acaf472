"""Lanes: independent copies of a problem under one policy, spread over threads or processes.

Work is a job, `job(group, *arguments)`, that returns sums for each lane or each pack of lanes. Nothing in a pack
depends on its neighbours, and sums are joined in lane order, so the bits do not depend on the threads.
"""

import multiprocessing
import queue
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, wait
from typing import Any, TypeVar

import numpy as np

from upslope.core.errors import require
from upslope.core.simd import PACK
from upslope.core.streams import lane_keys
from upslope.core.threads import core_count, pool
from upslope.problem.world import World
from upslope.simulation.actors.seat import Actor
from upslope.simulation.crew import Remote, Share, packed
from upslope.simulation.group import Group
from upslope.simulation.meter import Exhausted, Meter
from upslope.simulation.processes import processes_for

Sums = TypeVar("Sums")

MAX_LANES = 65_536
_ROWS, _BLOCK_NUMBERS = 32, 1 << 14


def _can_leave(world: World, actor: Actor) -> bool:
    """A problem that draws from a generator of its own would draw the same numbers in every process."""
    if actor.source is None or not world.repeatable or multiprocessing.current_process().daemon:
        return False
    try:
        packed(actor.source)
    except Exception:  # Any of the user's objects may refuse in its own way.
        return False
    return True


def _place(group: Group, states: dict[int, Any]) -> None:
    group.place(states[int(group.block.keys[0])])


class Lanes:
    """`use` names the purpose, so that training, selection and measurement draw different numbers from one seed."""

    def __init__(
        self,
        world: World,
        actor: Actor,
        count: int,
        seed: int,
        use: str,
        threads: int | None = None,
        meter: Meter | None = None,
        *,
        learning: bool = False,
        rows: int | None = None,
        floor: float = 1.0,
    ) -> None:
        require(isinstance(count, int) and 0 < count <= MAX_LANES, f"lanes must be from 1 to {MAX_LANES:,}")
        require(threads is None or threads >= 1, "threads must be at least 1")
        self.world, self.count, self.meter = world, count, meter or Meter()
        self.compiled = world.compiled and actor.compiled
        threads, crew = threads or core_count(), None if actor.source is None else world.crew
        if not (self.compiled or crew) and threads > 1 and count > PACK and _can_leave(world, actor):
            crew = processes_for(world, threads)
        threads = crew.size if crew else threads if self.compiled else 1
        numbers = actor.footprint + len(world.spaces.actions) + 2 * len(world.state.kinds)
        # Wide groups spread the cost of each call; narrow ones keep a large policy's block in the cache.
        width = PACK
        while width < 4 * PACK and count >= 4 * width * threads and width * numbers < 1000:
            width *= 2
        rows = rows or max(2, min(_ROWS, _BLOCK_NUMBERS // numbers))
        self._stop = np.zeros(16, np.int64)
        self.rows, self.keys, self._width = rows, lane_keys(count, seed, use), width
        keys = [self.keys[first : first + width] for first in range(0, count, width)]
        self._remote = Remote(crew, Share(actor.source, keys, rows, learning, floor)) if crew else None
        self.groups = [] if crew else [Group(world, actor, own, rows, learning, floor, self._stop) for own in keys]
        self._threads = min(threads, len(keys))

    def place(self, states: Any) -> None:
        """Put the lanes in these states, one in each row."""
        self.each(
            _place,
            dict(
                zip(
                    self.keys[:: self._width].tolist(),
                    np.split(states, range(self._width, self.count, self._width)),
                    strict=True,
                )
            ),
        )

    def run(self, job: Callable[..., Sums], rows: int, *arguments: Any) -> list[Sums]:
        """`job(group, rows, *arguments)` for each group, charged as `rows` steps in each lane."""
        self.meter.charge(rows * self.count)
        return self.each(job, rows, *arguments)

    def each(self, job: Callable[..., Sums], *arguments: Any) -> list[Sums]:
        if self._remote:
            return self._remote.each(job, arguments, self.meter)
        waiting: queue.SimpleQueue[int | None] = queue.SimpleQueue()
        for index in (*range(len(self.groups)), *[None] * self._threads):
            waiting.put(index)
        results: list[Any] = [None] * len(self.groups)

        def work() -> None:
            for index in iter(waiting.get, None):
                results[index] = job(self.groups[index], *arguments)

        # This thread only waits, so that it can answer Ctrl-C and the deadline.
        self._stop[0] = 0
        workers = [pool().submit(work) for _ in range(self._threads)]
        try:
            while self.meter.seconds_left > 0:
                done, busy = wait(workers, min(self.meter.seconds_left, 0.2), FIRST_EXCEPTION)
                if not busy or any(worker.exception() for worker in done):
                    break
        finally:
            self._stop[0] = 1
            wait(workers)
        errors = [error for worker in workers if (error := worker.exception())]
        if errors:
            raise min(errors, key=lambda error: isinstance(error, Exhausted))
        return results
