"""A crew of local processes, for simulators that hold the interpreter's lock."""

import contextlib
import multiprocessing
import os
import random
import signal
import sys
import warnings
import weakref
from typing import Any

import numpy as np

from upslope.problem.world import World
from upslope.simulation.crew import Crew, Host, Lost, host_from, recipe_of

# A fork starts at once, with the problem and the loaded kernels. Off Linux it is unsafe.
FORKS = sys.platform == "linux"

_crews: weakref.WeakKeyDictionary[World, "Processes"] = weakref.WeakKeyDictionary()
_our_ends: weakref.WeakSet[Any] = weakref.WeakSet()


def processes_for(world: World, size: int) -> "Processes":
    """They last as long as the world does."""
    if world not in _crews or (_crews[world].size, _crews[world].owner) != (size, os.getpid()):
        _crews[world] = Processes(world, size)
    return _crews[world]


def _serve(connection: Any, world: World | bytes, parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    random.seed()  # Forks would otherwise share the global streams.
    np.random.seed()
    for end in _our_ends:  # While a fork holds one, its worker would not see the parent go.
        end.close()
    host = host_from(world) if isinstance(world, bytes) else Host(world)
    with contextlib.suppress(EOFError, OSError):
        while os.getppid() == parent:
            if connection.poll(1.0):
                connection.send_bytes(host.serve(*connection.recv()))


def _end(workers: dict[int, tuple[Any, Any]], owner: int, forked: bool, only: int | None = None) -> None:
    for worker in [key for key in workers if only in (None, key) and os.getpid() == owner]:
        process, connection = workers.pop(worker)
        process.kill() if forked else process.terminate()
        process.join()
        connection.close()


class Processes(Crew):
    def __init__(self, world: World, size: int) -> None:
        super().__init__(size)
        self._world, self.owner = weakref.ref(world), os.getpid()
        self.known = frozenset(sys.modules if FORKS else ())
        self._workers: dict[int, tuple[Any, Any]] = {}
        weakref.finalize(self, _end, self._workers, self.owner, FORKS)

    def _start(self) -> tuple[Any, Any]:
        world: Any = self._world()
        if FORKS:
            context: Any = multiprocessing.get_context("fork")
        else:
            from loky.backend import get_context  # Unlike spawning, it does not run the user's script again.

            context, world = get_context("loky"), recipe_of(world)
        ours, theirs = context.Pipe()
        _our_ends.add(ours)
        process = context.Process(target=_serve, args=(theirs, world, self.owner), daemon=True)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*fork")  # upslope's own threads are idle here.
            process.start()
        theirs.close()
        return process, ours

    def send(self, worker: int, request: bytes, call: bytes) -> None:
        if worker not in self._workers:
            self._workers[worker] = self._start()
        with contextlib.suppress(OSError):  # `receive` reports it.
            self._workers[worker][1].send((request, call))

    def receive(self, worker: int, seconds: float) -> bytes | None:
        process, connection = self._workers[worker]
        with contextlib.suppress(EOFError, OSError):
            if connection.poll(seconds):
                return connection.recv_bytes()
            if process.is_alive():
                return None
        process.join(1.0)
        raise Lost(f"its process ended with status {process.exitcode}")

    def stop(self, worker: int) -> None:
        _end(self._workers, self.owner, FORKS, worker)
