"""A model built from the simulator, over the states that matter: an envelope (Dean et al., 1995).

Every allowed action of an open state is stepped along each path through its draws, if those are finite and few; or else
on the same random numbers, which form a lattice.
"""

import math
from typing import Any

import numpy as np

from upslope.auto.sampling import DISTINCT, MOST_PATHS, OUTSIDE, SIZE, Sampling, list_paths, sample
from upslope.core.arrays import Array, Floats
from upslope.core.draws import ContinuousDraw
from upslope.core.errors import ProblemError
from upslope.core.index import new_listing, places_in
from upslope.core.pinned import Pinned
from upslope.core.routine import OK
from upslope.core.runs import offsets, owners
from upslope.core.simd import PACK
from upslope.core.tape import attach_tapes
from upslope.model.table import Model
from upslope.policy.base import Policy
from upslope.problem.world import World
from upslope.simulation.meter import Meter

_FAINT = 1e-8  # the least reach that opens a state
_DISLIKED = 0.02  # the least liking of an action
_RESCUED = 0.2  # of the steps over the edge go to the busiest state instead, so that no cost there is paid forever
_LAYERS = 256  # that one widening may add


class TooManyPaths(Exception):
    """A step cannot be listed after all."""


class Survey:
    """`unit` scales all sizes: it is the count of steps between looks at the budget."""

    def __init__(
        self, world: World, meter: Meter, generator: np.random.Generator, unit: int, listing: bool = False
    ) -> None:
        from scipy import sparse

        self.world, self._meter, self._generator, self._unit = world, meter, generator, unit
        self.room = room = min(unit, (32 * unit) // len(world.state.kinds))
        self.listing, self._block = listing, Pinned(world.new_block(1, 1 if listing else PACK))
        self._tapes = attach_tapes(self._block.record.streams) if listing else None
        self._cost = float(PACK)  # the steps that opening a pair takes
        self._work = work = Sampling(
            step=world.step.address,
            discount=world.discount if world.timed and world.discount is not None else 1.0,
            states=new_listing(len(world.state.kinds), room),
            listed=np.array([OUTSIDE + 1]),
            terminal=np.zeros(room, np.uint8),
            jobs=np.zeros((2 * unit // PACK, 4), np.int32),
            rewards=np.zeros(2 * unit // PACK),
            successors=np.zeros(2 * unit, np.int32),
            tallies=np.zeros((2 * unit, 2)),
        )
        self._sample, self.states = (list_paths if listing else sample)(work), work.states.rows
        self.observations = np.zeros((room, len(world.spaces.observation.kinds))) if world.observed else self.states
        self.draws = np.zeros(room, np.int64)  # for each action of a state; 0 until it is open
        # A visited state's share of the visits, times the root of the chance of the likeliest path from it.
        self._reach = np.zeros(room)
        self._pair_states, self._pair_actions, self._rewards = np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0)
        self._likings = np.zeros(0)  # what each pair multiplies the reach by
        self._tallies = sparse.csr_array((0, room), dtype=complex)  # count + i · time, so that both share one pattern
        self._fresh: list[tuple[Array, Array, Array]] = []

    @property
    def pair_count(self) -> int:
        return len(self._pair_states)

    @property
    def closed(self) -> bool:
        """Whether every state that has been met is open or terminal, so that the envelope has no edge."""
        count = self._work.listed[0]
        return count < self.room and bool((self.draws | self._work.terminal)[OUTSIDE + 1 : count].all())

    def is_inner(self, numbers: Array) -> Array:
        """Whether these states are far enough from the edge for its cost not to bend their choices."""
        return self._reach[numbers] >= min(100 * _FAINT, self._reach[numbers].max())

    def numbers_of(self, states: Floats) -> Array:
        return np.maximum(places_in(self._work.states, self._work.listed, states), OUTSIDE)

    def widen(self, shares: Floats, most_pairs: int, guide: Policy) -> bool:
        """Open states, the likeliest under `guide` first. True if none within reach is left closed."""
        np.maximum(self._reach, shares, out=self._reach)
        if self.listing and self.pair_count and not self.closed:  # No later draws will carry the reach on.
            tallies = self._tallies = self._merged()
            pairs = owners(tallies.indptr)
            self._pass_reach(pairs, tallies.indices, tallies.data.real / PACK)
        for _ in range(_LAYERS):
            known = slice(OUTSIDE + 1, self._work.listed[0])
            layer = np.flatnonzero((self.draws[known] == 0) & (self._work.terminal[known] == 0)) + known.start
            reach = self._reach[layer]
            if self.pair_count > self._unit // 4 or known.stop > self._unit // 16:  # A small world is opened whole.
                layer = layer[reach > max(_FAINT, reach.max(initial=0) / 30)]
            room = self._room_for_states(most_pairs)
            outcomes = self._tallies.nnz + sum(len(piece[0]) for piece in self._fresh)
            if not len(layer) or room <= 0 or outcomes > 16 * self._unit:
                break
            self._open(layer[np.argsort(-self._reach[layer], kind="stable")[:room]], guide)
        return not (self._reach[(self.draws == 0) & (self._work.terminal == 0)] > _FAINT).any()

    def _room_for_states(self, most_pairs: int) -> int:
        """The first layer is small, since it shows what a pair costs."""
        left, count = self._meter.steps_left, len(self.world.spaces.actions)
        pairs = min(most_pairs - self.pair_count, 0.6 * left / self._cost) if self.pair_count else max(1024, count)
        return int(pairs // count) if left > self._unit else 0

    def _open(self, layer: Array, guide: Policy) -> None:
        self.observations[layer], masks = self.world.looked_at(self.states[layer])
        chances, (rows, actions) = guide.probabilities(self.observations[layer], masks), np.nonzero(masks)
        pairs = self.pair_count + np.arange(len(rows))
        self._pair_states = np.append(self._pair_states, layer[rows].astype(np.int32))
        self._pair_actions = np.append(self._pair_actions, actions.astype(np.int32))
        self._likings = np.append(self._likings, np.maximum(chances / chances.max(axis=1)[:, None], _DISLIKED)[masks])
        self._rewards = np.append(self._rewards, np.zeros(len(rows)))
        self._draw(pairs, np.full(len(pairs), PACK))
        self.draws[layer] = PACK

    def _pass_reach(self, pairs: Array, successors: Array, chances: Floats) -> None:
        np.maximum.at(
            self._reach, successors, self._reach[self._pair_states[pairs]] * self._likings[pairs] * np.sqrt(chances)
        )

    def prefer(self, choices: Array) -> None:
        """From now on reach passes undiminished along these actions, one for each state."""
        self._likings[self._pair_actions == choices[self._pair_states]] = 1.0

    def spread(self, shares: Floats) -> Floats:
        """The visits of a walk that strays from these by a few random actions, which is where choices are weighed."""
        tallies = self._tallies = self._merged()
        moves, steps = tallies.real.T, np.bincount(self._pair_states, minlength=self.room) * self.draws
        total = shares
        for _ in range(3):
            shares = 0.5 * (moves @ (shares[self._pair_states] / steps[self._pair_states]))
            total = total + shares
        return total

    def deepen(self, weights: Floats, steps: float) -> None:
        """Spend at most about this many more steps, so that each open state's draws come nearer to its weight."""
        actions = np.bincount(self._pair_states, minlength=len(weights))
        draws, weights = self.draws[: len(weights)], weights * (actions > 0)
        lacking = np.maximum(weights * (steps + draws @ actions) / (weights @ actions) - draws, 0.0)
        lacking *= min(1.0, steps / (lacking @ actions))
        sizes = np.where(lacking < PACK, 0, 1 << np.log2(np.clip(lacking, 1, self._unit)).astype(np.int64))
        pairs = np.flatnonzero(sizes[self._pair_states])
        self._draw(pairs, sizes[self._pair_states[pairs]])
        draws += sizes

    def _draw(self, pairs: Array, sizes: Array) -> None:
        self._block.record.counters[:] = self._generator.integers(2**64, dtype=np.uint64)
        work, most = self._work, np.full(len(sizes), MOST_PATHS) if self.listing else sizes
        cuts = np.flatnonzero(np.diff(offsets(most)[:-1] // self._unit)) + 1
        for some, size in zip(np.split(pairs, cuts), np.split(sizes, cuts), strict=True) if len(pairs) else ():
            jobs = work.jobs[: len(some)]
            jobs[:, :DISTINCT] = np.column_stack([self._pair_states[some], self._pair_actions[some], size])
            self._run(len(some))
            self._meter.charge(int(jobs[:, SIZE].sum()))
            self._cost = float(jobs[:, SIZE].mean()) if self.listing else self._cost
            self._rewards[some] += work.rewards[: len(some)]
            job = owners(offsets(jobs[:, DISTINCT]))
            successors, tallies = work.successors[: len(job)].copy(), work.tallies[: len(job)].copy()
            self._pass_reach(some[job], successors, tallies[:, 0] / size[job])
            self._fresh.append((some.astype(np.int32)[job], successors, tallies.view(complex)[:, 0]))

    def _run(self, jobs: int) -> None:
        try:
            status = self._sample(self._block, jobs)
        except ProblemError as error:
            raise TooManyPaths if isinstance(error.__cause__, ContinuousDraw) else error from error.__cause__
        if status != OK:
            raise TooManyPaths

    def model(self, start: Array, mixing_time: float = 1.0) -> tuple[Model, Array]:
        """The model on the open and the terminal states, and their numbers in the survey."""
        from scipy import sparse

        world, self._tallies = self.world, self._merged()
        kept = np.flatnonzero(self.draws | self._work.terminal)
        places = np.full(self.room, -1, np.int32)
        places[kept] = np.arange(len(kept))
        order = np.argsort(self._pair_states, kind="stable")
        tallies, states = self._tallies[order], self._pair_states[order]
        draws = self.draws[states]
        rewards, shape = self._rewards[order] / draws, (len(states), len(kept))
        if (places[tallies.indices] < 0).any():
            tallies = self._fenced(tallies, states, places, rewards, mixing_time)
        else:
            tallies = sparse.csr_array((tallies.data, places[tallies.indices], tallies.indptr), shape)
        durations = tallies.data.imag / tallies.data.real if world.timed else None
        if durations is not None and self._work.discount < 1:
            durations = np.log(np.maximum(durations, 1e-300)) / math.log(max(self._work.discount, 1e-300))
        model = Model(
            name=world.name,
            spaces=world.spaces,
            state=world.state,
            states=self.states[kept],
            start=start[kept] / start[kept].sum(),
            first_pair=offsets(np.bincount(places[states], minlength=len(kept))),
            pair_actions=self._pair_actions[order],
            rewards=rewards,
            first_outcome=tallies.indptr.astype(np.int64),
            successors=tallies.indices.astype(np.int32),
            probabilities=tallies.data.real / draws[owners(tallies.indptr)],
            durations=durations,
            measures={},
            episodic=world.episodic,
            discount=world.discount,
            averaged=world.averaged,
        )
        return model, kept

    def _fenced(self, tallies: Any, states: Array, places: Array, rewards: Floats, mixing_time: float) -> Any:
        """The tallies by the model's numbers, where a step over the edge stays put instead, and lowers `rewards`.

        Its cost is several mixing times of the pair's distance from the usual reward, which is meant to exceed what
        the step really loses, so that plans keep clear of the edge.
        """
        from scipy import sparse

        pairs, successors, weights = owners(tallies.indptr), places[tallies.indices], self._reach[states] + _FAINT
        leaving, shape = np.flatnonzero(successors < 0), (len(states), places.max() + 1)
        lost = np.bincount(pairs[leaving], tallies.data.real[leaving], len(states)) / self.draws[states]
        unusual = np.abs(rewards - np.average(rewards, weights=weights))
        rewards -= lost * 3 * (10 + mixing_time) * (unusual + (np.average(unusual, weights=weights) or 1.0))
        successors[leaving], rescued = places[states[pairs[leaving]]], _RESCUED * tallies.data[leaving]
        tallies.data[leaving] -= rescued
        staying = sparse.csr_array((tallies.data, successors, tallies.indptr), shape)
        staying.sum_duplicates()
        home = np.full(len(leaving), places[states[weights.argmax()]])
        return staying + sparse.csr_array((rescued, (pairs[leaving], home)), shape)

    def _merged(self) -> Any:
        from scipy import sparse

        self._tallies.resize(shape := (self.pair_count, self.room))
        if not self._fresh:
            return self._tallies
        pairs, successors, tallies = (np.concatenate(part) for part in zip(*self._fresh, strict=True))
        self._fresh.clear()
        return self._tallies + sparse.csr_array((tallies, (pairs, successors)), shape)
