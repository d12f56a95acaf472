"""Groups of lanes in other processes. Only jobs, their arguments and their sums travel."""

import itertools
import pickle
import sys
import sysconfig
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np

from upslope.core import clock
from upslope.core.arrays import Array
from upslope.core.errors import SimulatorError
from upslope.problem.world import World
from upslope.simulation.actors.registry import actor_for
from upslope.simulation.group import Group
from upslope.simulation.meter import Exhausted, Meter

_MOST_LOSSES = 3  # of one worker in a row
_GRACE_SECONDS = 1.0


class Share(NamedTuple):
    """All that a worker needs to make its groups."""

    policy: Any
    keys: list[Array]
    rows: int
    learning: bool
    floor: float


class Host:
    """The worker's side."""

    def __init__(self, world: World) -> None:
        self._world, self._groups = world, dict[int, list[Group]]()

    def serve(self, request: bytes, call: bytes) -> bytes:
        try:
            number, share, dropped = pickle.loads(request)
            for old in dropped:
                self._groups.pop(old, None)
            if share is not None:
                actor, never = actor_for(self._world, share.policy), np.zeros(1, np.int64)
                self._groups[number] = [
                    Group(self._world, actor, keys, share.rows, share.learning, share.floor, never)
                    for keys in share.keys
                ]
            job, arguments = pickle.loads(call)
            return packed([job(group, *arguments) for group in self._groups[number]])
        except Exception as error:
            return packed(error)


def _own_modules() -> list[Any]:
    """Those loaded from Python files that are neither installed nor upslope's."""
    installed = tuple(sysconfig.get_path(kind) for kind in ("stdlib", "platstdlib", "purelib", "platlib"))
    return [
        module
        for name, module in list(sys.modules.items())
        if name.partition(".")[0] not in ("upslope", "__main__", "__mp_main__")
        and name == getattr(module, "__name__", None)
        and (file := str(vars(module).get("__file__"))).endswith(".py")
        and not (file.startswith(installed) or "site-packages" in file)
    ]


def packed(value: Any, known: Collection[str] | None = None) -> bytes:
    """Pickle. Given the modules that the receiver is `known` to have, code from the user's other ones goes whole."""
    import cloudpickle

    if known is None:
        return cloudpickle.dumps(value)
    skipped = {*known, *cloudpickle.list_registry_pickle_by_value()}
    own = [module for module in _own_modules() if module.__name__ not in skipped]
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(value)
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)


class Lost(Exception):
    """A worker died."""


class Crew(ABC):
    """Workers, numbered from 0, that start when they are first needed."""

    def __init__(self, size: int) -> None:
        self.size, self.known, self.bytes, self.losses = size, frozenset[str](), 0, 0
        self.held: list[set[int]] = [set() for _ in range(size)]  # which lanes each worker has made
        self.dropped, self.tried, self.numbers = set[int](), set[Any](), itertools.count()

    @abstractmethod
    def send(self, worker: int, request: bytes, call: bytes) -> None: ...

    @abstractmethod
    def receive(self, worker: int, seconds: float) -> bytes | None:
        """The answer, or None if it is not ready in time. Raises Lost."""

    @abstractmethod
    def stop(self, worker: int) -> None: ...

    def dismiss(self, worker: int) -> None:
        self.held[worker].clear()
        self.tried.clear()
        self.stop(worker)

    def close(self) -> None:
        for worker in range(self.size):
            self.dismiss(worker)


class Remote:
    """One set of lanes, spread over a crew.

    A lost worker's successor begins its lanes afresh if they are learning. Lanes that measure repeat their earlier
    jobs, so the figures do not change.
    """

    def __init__(self, crew: Crew, share: Share) -> None:
        self._crew, self._number, count = crew, next(crew.numbers), min(crew.size, len(share.keys))
        edges = [len(share.keys) * worker // count for worker in range(count + 1)]
        self._shares = [share._replace(keys=share.keys[first:last]) for first, last in itertools.pairwise(edges)]
        self._log: list[bytes] | None = None if share.learning else []
        weakref.finalize(self, crew.dropped.add, self._number)

    def each(self, job: Callable[..., Any], arguments: tuple[Any, ...], meter: Meter) -> list[Any]:
        crew, call, busy = self._crew, packed((job, arguments)), list(range(len(self._shares)))
        is_new = job not in crew.tried  # Workers start, and compile, on a first call.
        try:
            with clock.paused() if is_new else nullcontext():
                for worker in busy:
                    self._send(worker, call)
                answers = []
                while busy:
                    answers.append(self._answer(busy[0], call, meter))
                    busy.pop(0)
        finally:
            for worker in busy:
                crew.dismiss(worker)
        crew.tried.add(job)
        for error in (answer for answer in answers if isinstance(answer, Exception)):
            raise error
        if self._log is not None:
            self._log.append(call)
        return [sums for answer in answers for sums in answer]

    def _send(self, worker: int, call: bytes) -> None:
        crew, held = self._crew, self._crew.held[worker]
        share, dropped = None if self._number in held else self._shares[worker], held & crew.dropped.copy()
        if share is not None and self._log:
            call = packed((_repeat, ([*self._log, call],)))
        request = packed((self._number, share, dropped), None if share is None else crew.known)
        held.add(self._number)
        held -= dropped
        crew.bytes += len(request) + len(call)
        crew.send(worker, request, call)

    def _answer(self, worker: int, call: bytes, meter: Meter) -> Any:
        crew = self._crew
        for _ in range(_MOST_LOSSES):
            try:
                while (answer := crew.receive(worker, 0.2)) is None:
                    if meter.seconds_left < -_GRACE_SECONDS:
                        raise Exhausted
            except Lost as lost:
                crew.losses, cause = crew.losses + 1, lost
                crew.dismiss(worker)
                self._send(worker, call)
            else:
                crew.bytes += len(answer)
                return pickle.loads(answer)
        raise SimulatorError(f"a worker died {_MOST_LOSSES} times in a row: {cause}")


def _repeat(group: Group, calls: list[bytes]) -> Any:
    return [job(group, *arguments) for job, arguments in map(pickle.loads, calls)][-1]


def recipe_of(world: World) -> bytes:
    """What `host_from` needs, in a process that has none of the user's files."""
    return packed((world.problem, world.compiled, world.discount, world.averaged), known=())


def host_from(recipe: bytes) -> Host:
    import warnings

    from upslope.core.errors import UpslopeWarning
    from upslope.model.simulator import world_for

    warnings.simplefilter("ignore", UpslopeWarning)  # The user has had them once.
    problem, compiled, discount, averaged = pickle.loads(recipe)
    return Host(world_for(problem, compiled, 1.0 if discount is None and not averaged else discount, averaged))
