"""A network in training: its plan, its rounds of games, and its checkpoints."""

import math
import numbers
import threading
from dataclasses import dataclass
from typing import Any

import numpy as np

from upslope.backgammon.net import Net, read_net
from upslope.backgammon.network import new_desk
from upslope.backgammon.selfplay import learn_from_games, new_record
from upslope.backgammon.steps import Soap
from upslope.core import clock
from upslope.core.errors import PolicyError, require
from upslope.core.files import PathLike
from upslope.core.streams import lane_keys, seed_sequence
from upslope.core.threads import share_out
from upslope.results.records import jsonable

_FIRST_WEIGHTS, _FIRST_LAMBDA = 0.02, 0.7
_STEP_SIZE = {"raw": 0.015, "expert": 0.008}  # Expert inputs are dense, so a step moves the hidden sums further.
_LONG_RUN = 300_000  # Shorter runs take larger steps.
_FEWEST_ROUNDS, _MOST_ROUND, _GAMES_A_SHARE = 1000, 128, 4


@dataclass(frozen=True)
class Plan:
    games: int
    hidden: int = 80
    inputs: str = "raw"
    outputs: int = 5
    lam: float | None = None  # None: falling to 0 halfway through
    seed: int = 0

    def __post_init__(self) -> None:
        is_fraction = isinstance(self.lam, numbers.Real) and 0 <= self.lam <= 1
        require(self.lam is None or is_fraction, f"lambda must be from 0 to 1, not {self.lam!r}")


class _Total:
    """Adds shares into the first, in order, as they finish: other threads play on meanwhile."""

    def __init__(self, shares: list[Net]) -> None:
        self._shares, self._finished, self._next, self._lock = shares, set[int](), 0, threading.Lock()

    def finish(self, share: int) -> None:
        with self._lock:
            self._finished.add(share)
            while self._next in self._finished:
                if self._next:
                    self._shares[0].absorb(self._shares[self._next])
                self._next += 1


class Learner:
    """Each round plays some games with fixed weights, and then takes one step along their summed TD updates.

    Games are summed in fixed shares and the shares in order, so any number of threads gives the same bits.
    """

    def __init__(self, plan: Plan) -> None:
        self.plan, self.net = plan, Net(plan.inputs, plan.hidden, plan.outputs)
        self.played, self.seconds = 0, 0.0
        generator = np.random.default_rng(seed_sequence(plan.seed, "weights"))
        self.net.add(*(generator.normal(0.0, _FIRST_WEIGHTS, layer.shape) for layer in self.net.layers))
        self._steppers = [Soap(layer.shape) for layer in self.net.layers]
        self._sums: list[Net] = []
        self._tools: list[tuple[Any, Any]] = []

    def play_round(self, threads: int) -> None:
        began, done, size = clock.now(), self.played / self.plan.games, self._round_size()
        keys = lane_keys(size, self.plan.seed, "self-play", self.played)
        shares = [keys[first : first + _GAMES_A_SHARE] for first in range(0, size, _GAMES_A_SHARE)]
        lam = _FIRST_LAMBDA * max(0.0, 1 - 2 * done) if self.plan.lam is None else float(self.plan.lam)
        step_size = _STEP_SIZE[self.plan.inputs] * max(1.0, _LONG_RUN / self.plan.games) ** 0.25 * (1 - done)
        threads = min(threads, len(shares) + 1)
        self._sums += [self.net.blank() for _ in range(len(shares) - len(self._sums))]
        self._tools += [(new_desk(self.net.units), new_record()) for _ in range(threads - len(self._tools))]
        total = _Total(self._sums)

        def work(thread: int, job: int) -> int:
            if job == 0:
                for soap in self._steppers:
                    soap.adapt()
                return 0
            (desk, record), sums = self._tools[thread], self._sums[job - 1]
            sums.clear()
            addresses = self.net.weights.address, desk.address, record.address
            turns = learn_from_games(*addresses, shares[job - 1], lam, sums.weights.address)
            total.finish(job - 1)
            return turns

        turns = sum(share_out(work, len(shares) + 1, threads))
        updates = zip(self._steppers, self._sums[0].layers, strict=True)
        self.net.add(*(step_size * soap.step(update / np.float32(math.sqrt(turns))) for soap, update in updates))
        self.played, self.seconds = self.played + size, self.seconds + clock.now() - began

    def _round_size(self) -> int:
        """Rounds grow, since noise matters more as the weights settle; but even a short run needs many steps."""
        wanted = min(8 + math.isqrt(self.played) // 3, self.plan.games // _FEWEST_ROUNDS, _MOST_ROUND)
        return min(max(wanted // _GAMES_A_SHARE, 2) * _GAMES_A_SHARE, self.plan.games - self.played)

    def save(self, path: PathLike) -> None:
        """An unfinished run also keeps what its steps remember."""
        run = {"plan": jsonable(self.plan), "games": self.played, "seconds": self.seconds}
        steppers = enumerate(self._steppers if self.played < self.plan.games else [])
        self.net.save(
            path, {"run": run}, {f"{name}{at}": array for at, soap in steppers for name, array in soap.state.items()}
        )


def read_learner(path: PathLike) -> Learner:
    net, header, arrays = read_net(path)
    try:
        run = header["run"]
        learner = Learner(Plan(**run["plan"] | {"hidden": net.hidden, "inputs": net.inputs, "outputs": net.outputs}))
        learner.net, learner.played, learner.seconds = net, int(run["games"]), float(run["seconds"])
        require(0 <= learner.played <= learner.plan.games, "its count of games is impossible")
        for at, soap in enumerate(learner._steppers if arrays else []):
            for name, array in soap.state.items():
                array[...] = np.asarray_chkfinite(arrays[f"{name}{at}"])
    except (KeyError, TypeError, ValueError) as error:
        raise PolicyError(f"{path} is damaged: its record of the run cannot be read ({error})") from None
    return learner
