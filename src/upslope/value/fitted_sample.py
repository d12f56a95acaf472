"""The sample points: a grid or an even scatter within bounds, or states met in simulation."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from upslope.core.arrays import Floats
from upslope.core.errors import require
from upslope.core.pinned import Pinned
from upslope.core.streams import seed_sequence
from upslope.functions.averagers import Averager, Grid, Neighbours
from upslope.policy.table import uniform_policy
from upslope.problem.world import World
from upslope.simulation.actors.registry import actor_for
from upslope.simulation.binding import observe
from upslope.simulation.group import Group
from upslope.simulation.lanes import Lanes
from upslope.value.fitted_outcomes import too_large

_LANES, _STARTS, _EXCURSION, _ROUNDS, _MOST_ROUNDS = 64, 256, 32, 6, 64


def scale_of(points: Floats) -> Floats:
    spans = np.ptp(points, axis=0)
    return np.where(spans > 0, spans, 1.0)


def first_states(world: World, seed: int) -> Floats:
    if world.first_state is not None:
        return world.first_state[None]
    groups = Lanes(world, actor_for(world, uniform_policy(world.spaces)), _STARTS, seed, "starts", 1).groups
    return np.concatenate([group.block.states[0, :, : group.block.lanes].T for group in groups])


class Sampler:
    """Makes averagers of any size. Fields that are int or bool get only values of their own kind."""

    def __init__(self, world: World, name: str, bounds: Floats | None, neighbours: int | None, seed: int) -> None:
        self.world, self.name, self.bounds, self.neighbours, self.seed = world, name, bounds, neighbours, seed
        self.whole = np.array([kind is not float for kind in world.state.kinds])
        self._generator = np.random.default_rng(seed_sequence(seed, "sample"))
        self._met = first_states(world, seed)
        self._runs, self._seeking = 0, world.episodic and not world.averaged  # until an episode is seen to end

    def averager(self, size: int | Sequence[int], most: int, policy: Any = None) -> Averager:
        """On about `size` points, or with this many knots on each axis. Simulation follows `policy`, and strays."""
        count = size if isinstance(size, int) else math.prod(size)
        if count > most:
            raise too_large(self.world, f"{count:,} points")
        followed = self._explore(count, policy) if self.bounds is None else None
        if self.name == Neighbours.name:
            if followed is None:
                return self.on(np.unique(self._scatter(count), axis=0))
            chosen = np.unique(
                np.vstack([self._spread(followed, count // 2), self._spread(self._met, count)])[:count], axis=0
            )
            return self.on(chosen)
        low, high = self._box()
        room = np.where(self.whole, high - low + 1, np.where(high > low, np.inf, 1))
        knots = _shared_out(count, room) if isinstance(size, int) else np.minimum(size, room).astype(int).tolist()
        if math.prod(knots) > most:
            raise too_large(self.world, f"a grid of 2^{len(knots)} points or more")
        axes = [np.linspace(*ends) for ends in zip(low, high, knots, strict=True)]
        return Grid(self.name, tuple(np.unique(np.rint(a) if w else a) for a, w in zip(axes, self.whole, strict=True)))

    def on(self, points: Floats) -> Neighbours:
        """Unless told, as many neighbours as a point of a grid has."""
        return Neighbours(points, scale_of(points), self.neighbours or min(2 * points.shape[1], len(points)))

    def _box(self) -> tuple[Floats, Floats]:
        low, high = (self._met.min(axis=0), self._met.max(axis=0)) if self.bounds is None else self.bounds.T
        low, high = np.where(self.whole, np.ceil(low), low), np.where(self.whole, np.floor(high), high)
        truths = np.array([kind is bool for kind in self.world.state.kinds])
        low, high = np.where(truths, np.maximum(low, 0), low), np.where(truths, np.minimum(high, 1), high)
        for axis in np.flatnonzero(low > high):
            require(False, f"the bounds of {self.world.state.names[axis]} hold none of its values")
        return low, high

    def _scatter(self, count: int) -> Floats:
        """Multiples of powers of the generalised golden ratio, which leave fewer gaps than random points."""
        (low, high), ratio = self._box(), 2.0
        for _ in range(60):
            ratio = (1 + ratio) ** (1 / (len(low) + 1))
        shares = (
            self._generator.random(len(low)) + np.arange(count)[:, None] / ratio ** np.arange(1, len(low) + 1)
        ) % 1
        return np.where(self.whole, low + np.floor(shares * (high - low + 1)), low + shares * (high - low))

    def _spread(self, states: Floats, count: int) -> Floats:
        """At most `count` of the states, one from each cell of the coarsest grid that they fill enough of."""
        if not len(states):
            return states
        shares, chosen = (states - states.min(axis=0)) / scale_of(states), np.zeros(0, np.int64)
        mixers = self._generator.integers(1 << 62, size=states.shape[1:])
        cells = count ** (1 / states.shape[1])
        while len(chosen) < count and cells < 1e3 * count:
            before, chosen = len(chosen), np.unique((shares * cells).astype(np.int64) @ mixers, return_index=True)[1]
            cells *= 1.25 if len(chosen) > before else 4.0
        return states[self._generator.permutation(chosen)[:count]]

    def _explore(self, count: int, policy: Any) -> Floats:
        """Add to the states met, and return those that the policy met."""
        uniform, steps = uniform_policy(self.world.spaces), max(2 * count, 1 << (14 if self.world.compiled else 11))
        played = self._play(policy or uniform, _LANES, steps // _LANES, None)
        self._met = np.vstack([self._met, played])
        # Random excursions from all over the known region push its edge out, which plain random play seldom does.
        rounds = 1 if policy else _ROUNDS
        for _ in range(_ROUNDS if policy else _MOST_ROUNDS):
            origins = self._spread(self._met, min(steps // _EXCURSION, 4096))
            strayed = self._play(uniform, len(origins), steps // len(origins), origins)
            self._met = np.vstack(
                [self._spread(self._met, steps) if len(self._met) > 4 * steps else self._met, strayed]
            )
            if not (rounds := rounds - (not self._seeking)):
                break
        return played if policy else played[:0]

    def _play(self, policy: Any, count: int, rows: int, origins: Floats | None) -> Floats:
        self._runs += 1
        lanes = Lanes(self.world, actor_for(self.world, policy), count, self.seed, f"sample {self._runs}", 1)
        for group in lanes.groups:
            if origins is not None:
                _put(group, origins[: group.block.lanes])
                origins = origins[group.block.lanes :]
        states = np.concatenate(lanes.each(observe, rows))
        self._seeking &= all(group.block.continues.all() for group in lanes.groups)
        return states


def _put(group: Group, states: Floats) -> None:
    group.block.states[0, :, : len(states)] = states.T
    if group.world.look:
        group.world.look(Pinned(group.block), 0)


def _shared_out(count: int, room: Floats) -> list[int]:
    """Equal numbers of knots, except on axes with fewer values. Each axis that has two ends gets both."""
    knots = [1] * len(room)
    for done, axis in enumerate(np.argsort(room, kind="stable")):
        share = (count / math.prod(knots)) ** (1 / (len(room) - done))
        # A whole field is worth more than its share, since interpolating between its values blurs what is exact.
        knots[axis] = int(
            room[axis]
            if room[axis] <= min(2 * share, count / math.prod(knots))
            else min(room[axis], max(2, share + 1e-9))
        )
    return knots
