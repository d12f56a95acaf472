"""Point-based value iteration along sampled walks (Pineau et al., 2003; Shani et al., 2007).

Each vector in the pool is the value, from each state, of some plan. A backup at a belief b adds the best plan of one
more step, α = r(·, a) + Σₒ T O αₒ, where αₒ is the pool's best vector after a and o. This finds the long detours, such
as going to read a sign, that no small change to a controller reveals.
"""

from collections.abc import Callable

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.core.jit import kernel
from upslope.gradient.memory import beliefs
from upslope.gradient.memory.beliefs import CLAIRVOYANT, GREEDY, OPTIMISTIC, RANDOM, Scratch, Walk
from upslope.gradient.memory.hidden import Hidden

_DEPTH, _MOST_VECTORS, _MOST_NUMBERS = 120, 3000, 1 << 24


@kernel
def _back_up_walk(
    hidden: Hidden,
    pool: tuple[Floats, Array, Array],
    count: int,
    usual: Array,
    path: Walk,
    steps: int,
    gain: float,
    work: Scratch,
    spare: tuple[Array, Floats],
) -> int:
    """Back up a walk's beliefs from last to first, marking the vectors that serve. Returns the new count."""
    (values, actions, ages), (successors, vector) = pool, spare
    for step in range(steps - 1, -1, -1):
        best, before = beliefs.best_vector(values, count, path.beliefs[step], work)
        action, worth = beliefs.back_up(hidden, values, count, path.beliefs[step], usual, work, successors)
        for shown in range(len(successors)):
            ages[successors[shown]] = 0
        if (worth - before) * path.weights[step] > gain:
            beliefs.follow(hidden, values, action, successors, work.onward, vector)
            for state in range(len(vector)):
                values[state, count] = hidden.rewards[action, state] + vector[state]
            best, actions[count], count = count, action, count + 1
        ages[best] = 0
    return count


class Pool:
    def __init__(self, hidden: Hidden, hopes: Floats, generator: np.random.Generator, effort: Floats) -> None:
        self.hidden, self._hopes, self._generator, size = hidden, hopes, generator, len(hidden.start)
        self.room = max(
            min(_MOST_VECTORS, _MOST_NUMBERS // max(size, hidden.observations)), 2 * _DEPTH, 2 * len(hopes.T)
        )
        self.values, self.count, self._walks = np.zeros((size, self.room)), 0, 0
        self.actions, self._ages = np.zeros((2, self.room), np.int32)  # walks since each vector last served
        self._work = beliefs.new_scratch(hidden, self.room, effort)
        self._spare = np.zeros(hidden.observations, np.int32), np.zeros(size)
        self._filled = np.zeros((_DEPTH, size)), np.zeros(_DEPTH), np.zeros(_DEPTH, np.int32)

    def add(self, values: Floats, actions: Array) -> None:
        """`values` has a vector in each row."""
        self._keep(self.room - len(values))
        added = slice(self.count, self.count + len(values))
        self.values[:, added], self.actions[added], self._ages[added], self.count = values.T, actions, 0, added.stop

    def _keep(self, most: int) -> None:
        ages = self._ages[: self.count]
        kept = np.sort(np.argsort(ages, kind="stable")[: min(most, np.count_nonzero(ages <= 24 + self._walks // 4))])
        self.values[:, : len(kept)], self.count = self.values[:, kept], len(kept)
        self.actions[: len(kept)], self._ages[: len(kept)] = self.actions[kept], ages[kept]

    def _walk(self, manners: Array) -> tuple[Walk, int]:
        hidden, path = self.hidden, Walk(manners, self._generator.random((len(manners), 3)), *self._filled)
        state = int(self._generator.choice(len(hidden.start), p=hidden.start))
        self._work.effort[0] += 1e5
        return path, beliefs.walk(hidden, self.values, self.count, self.actions, self._hopes, state, path, self._work)

    def _manners(self) -> Array:
        """Follow the pool for a while, perhaps stray, then finish in one of the three ways."""
        generator = self._generator
        manners = np.full(generator.choice([30, 60, _DEPTH]), generator.choice([GREEDY, CLAIRVOYANT, OPTIMISTIC]))
        followed, strayed = (generator.geometric(1 / generator.choice([1, 2, 12])) - 1 for _ in range(2))
        manners[:followed], manners[followed : followed + strayed] = GREEDY, RANDOM
        return manners

    def search(self, effort: float, gain: float, watcher: Callable[[], None]) -> None:
        """Walk and back up. A vector joins if it adds `gain` to the discounted value of a belief."""
        work, pool = self._work, (self.values, self.actions, self._ages)
        until = work.effort[0] + effort
        while work.effort[0] < until:
            self._keep(self.room - _DEPTH)
            usual = beliefs.usual_successors(self.hidden, self.values, self.count, work)
            for _ in range(8):
                watcher()
                if self.count + _DEPTH <= self.room:
                    self._walks, self._ages[:] = self._walks + 1, self._ages + 1
                    path, steps = self._walk(self._manners())
                    self.count = _back_up_walk(
                        self.hidden, pool, self.count, usual, path, steps, gain, work, self._spare
                    )

    def visits(self, effort: float, watcher: Callable[[], None]) -> Floats:
        """(vector, state): the discounted beliefs at which each vector is best, when the pool is followed."""
        visits, until = np.zeros((self.count, len(self.hidden.start))), self._work.effort[0] + effort
        for walks in range(1000):
            watcher()
            path, steps = self._walk(np.full(_DEPTH, GREEDY))
            _add_visits(path, steps, visits)
            if walks >= 30 and self._work.effort[0] > until:
                break
        return visits


@kernel
def _add_visits(path: Walk, steps: int, visits: Floats) -> None:
    for step in range(steps):
        for state in range(visits.shape[1]):
            visits[path.vectors[step], state] += path.weights[step] * path.beliefs[step, state]
