"""A crew of Ray actors."""

import contextlib
import dataclasses
import logging
import os
import socket
import warnings
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from upslope.adapters.extras import need
from upslope.core import clock
from upslope.core.errors import InputError, SimulatorError, require
from upslope.problem.world import World
from upslope.simulation.crew import Crew, Lost, host_from, recipe_of

_CONNECT_SECONDS, _START_SECONDS = 5.0, 300.0


class _Worker:
    def __init__(self, recipe: bytes) -> None:
        self._host = host_from(recipe)

    def ready(self) -> None:
        pass

    def serve(self, request: bytes, call: bytes) -> bytes:
        return self._host.serve(request, call)


class Actors(Crew):
    def __init__(self, ray: Any, world: World, size: int) -> None:
        super().__init__(size)
        self._ray, self._recipe, self._kind = ray, ray.put(recipe_of(world)), ray.remote(num_cpus=1)(_Worker)
        self.actors: dict[int, Any] = {}
        self._starting: dict[int, Any] = {}
        self._calls: dict[int, Any] = {}

    def send(self, worker: int, request: bytes, call: bytes) -> None:
        with self._guarded():
            if worker not in self.actors:
                self.actors[worker] = self._kind.remote(self._recipe)
                self._starting[worker] = self.actors[worker].ready.remote()
            self._calls[worker] = self.actors[worker].serve.remote(request, call)

    def receive(self, worker: int, seconds: float) -> bytes | None:
        with self._guarded():
            if worker in self._starting:
                with clock.paused():
                    started = self._ray.wait([self._starting.pop(worker)], timeout=_START_SECONDS)[0]
                if not started:
                    raise SimulatorError(
                        f"Ray found no free CPU for a worker in {_START_SECONDS:.0f} s: lower --threads"
                    )
            with contextlib.suppress(self._ray.exceptions.GetTimeoutError):
                return self._ray.get(self._calls[worker], timeout=seconds)
        return None

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except self._ray.exceptions.RayActorError as error:
            raise Lost(str(error).strip().splitlines()[-1]) from None
        except (self._ray.exceptions.RayError, ConnectionError) as error:
            raise SimulatorError(f"the Ray cluster failed: {str(error).strip().splitlines()[-1]}") from None

    def stop(self, worker: int) -> None:
        if worker in self.actors:
            with contextlib.suppress(self._ray.exceptions.RayError, ConnectionError):
                self._ray.kill(self.actors.pop(worker))


def _connected(address: str) -> Any:
    """Ray, joined to a cluster. One that this process has already joined is kept."""
    if address == "local":
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # On any system, this keeps Ray to the loopback address.
    ray = need("ray", "ray")
    if ray.is_initialized():
        return ray
    options: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
    try:
        if address == "local":
            options |= {"include_dashboard": False, "_node_ip_address": "127.0.0.1"}
        elif address != "auto":  # Ray itself would retry for minutes.
            place = urlsplit(address if "://" in address else f"//{address}")
            require(place.hostname and place.port, "give HOST:PORT, ray://HOST:PORT or auto")
            socket.create_connection((place.hostname, place.port), _CONNECT_SECONDS).close()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            ray.init(address, **options)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"cannot reach a Ray cluster at {address}: {error}") from None
    return ray


@contextlib.contextmanager
def on_cluster(world: World, address: str | bool | None, workers: int | None) -> Iterator[World]:
    """The world with its lanes on Ray, if an address or True is given."""
    if not address:
        yield world
        return
    with clock.paused():
        ray = _connected("local" if address is True else str(address))
        cpus = int(ray.cluster_resources().get("CPU", 0))
        require(cpus or workers, "the Ray cluster has no CPUs: give --threads to wait for that many")
        try:
            crew = Actors(ray, world, min(workers or cpus, cpus or workers or 1))
        except (TypeError, AttributeError, ValueError) as error:
            raise InputError(f"{world.name} cannot be sent to Ray's workers: {error}") from None
    with contextlib.closing(crew):
        yield dataclasses.replace(world, crew=crew)
