"""Logged transitions."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.core.errors import InputError, require
from upslope.core.layout import Layout
from upslope.functions.basis import Basis
from upslope.functions.families import Domain, basis_on
from upslope.problem.actions import Actions
from upslope.problem.objective import Judged
from upslope.problem.spaces import Spaces
from upslope.value.transitions import Chunk, Source


@dataclass(frozen=True, eq=False, repr=False)
class Transitions:
    """Arrays with a row for each step. A trace runs on while a row starts where the one before it ended."""

    observations: Any  # (steps,) or (steps, numbers)
    rewards: Any
    next_observations: Any  # ignored where `terminated`
    terminated: Any = None  # the step reached a terminal state, whose value is 0
    truncated: Any = None  # the record breaks off after this step, though the process did not end
    durations: Any = None
    ratios: Any = None  # the action's chance under the policy, over its chance under the one that was logged


def _numbers(name: str, given: Any) -> Floats:
    try:
        return np.asarray(given, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be an array of numbers") from None


def _check(name: str, sound: Any, wanted: str) -> None:
    require(sound.all(), f"{name} must be {wanted}, but row {sound.argmin()} is not")


class Log(Source):
    def __init__(self, log: Transitions, discount: float | None, average: bool, seed: int) -> None:
        seen, following = (_numbers(name, getattr(log, name)) for name in ("observations", "next_observations"))
        require(
            seen.ndim in (1, 2) and seen.size, f"observations must be (steps,) or (steps, numbers), not {seen.shape}"
        )
        require(
            following.shape == seen.shape,
            f"next_observations has shape {following.shape}, but observations has {seen.shape}",
        )
        self.count, self._seed, self.off_policy = len(seen), seed, log.ratios is not None
        self._rewards = self._column("rewards", _numbers("rewards", log.rewards))
        self._durations, self._ratios = self._column("durations", log.durations), self._column("ratios", log.ratios)
        _check("durations", self._durations >= 0, "at least 0")
        _check("ratios", self._ratios >= 0, "at least 0")
        require(self._ratios.any(), "every ratio is 0, so the log says nothing about the policy")
        ended, broken = self._flags("terminated", log.terminated), self._flags("truncated", log.truncated)
        self.judged = Judged(episodic=bool(ended.any())).with_objective(discount, average)
        require(discount != 1 or ended.any(), "without a discount episodes must end: give terminated, or average=True")
        if self.averaged:
            require(not ended.any(), "for an average, leave out terminated and let an episode lead to the next start")
            require(self._durations @ self._ratios > 0, "no time passes in this log, so it has no average")
        self._seen = seen.reshape(self.count, -1)
        self._following = np.where(ended[:, None], self._seen, following.reshape(self.count, -1))
        _check("observations", np.isfinite(self._seen).all(axis=1), "finite")
        _check("next_observations", np.isfinite(self._following).all(axis=1), "finite")
        self._discounts = self.discounts(self._durations, ~ended)
        self._links = self._discounts * ~broken * np.append((self._following[:-1] == self._seen[1:]).all(axis=1), False)
        whole = all((points == np.rint(points)).all() for points in (self._seen, self._following))
        number = Layout(int if whole else float)
        self.spaces = Spaces(number if seen.ndim == 1 else Layout(tuple, (number,) * seen.shape[1]), Actions.of(1))

    def _column(self, name: str, given: Any) -> Floats:
        column = np.ones(self.count) if given is None else _numbers(name, given)
        require(column.shape == (self.count,), f"{name} has shape {column.shape}, but there are {self.count} steps")
        _check(name, np.isfinite(column), "finite")
        return column

    def _flags(self, name: str, given: Any) -> Array:
        column = np.zeros(self.count) if given is None else self._column(name, given)
        _check(name, np.isin(column, (0, 1)), "true or false")
        return column != 0

    def basis(self, features: Any) -> Basis:
        seen = np.vstack([self._seen, self._following[self._links == 0]])
        return basis_on(Domain(self.spaces.observation, seen, seed=self._seed), features)

    def chunks(self, steps: int, size: int, twice: bool = False) -> Iterator[Chunk]:
        """One lane, which goes round the log as often as it takes."""
        columns = (self._rewards, self._durations, self._discounts, self._links, self._ratios)
        for first in range(0, steps, size):
            rows = np.arange(first, min(first + size, steps)) % self.count
            points, here = np.vstack([self._seen[rows], self._following[rows]]), np.arange(len(rows))[None]
            rewards, durations, discounts, links, ratios = (column[rows][None] for column in columns)
            there = here + len(rows)
            yield Chunk(points, here, there, rewards, durations, discounts, links, ratios, there, discounts)
