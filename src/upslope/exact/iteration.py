"""Value, policy, modified and Krylov policy iteration on a regular system, stopped by proven bounds.

Regular means: discounted; or ending surely under some policy, while any other loses without limit; or averaged, with
one gain within each part. For any v and g, let ρ be a pair's advantage over its charge. Then the optimum is at most
v + max ρ (for an average, g + max ρ), and the greedy policy earns at least v + min ρ over its own pairs
(MacQueen, 1966; Odoni, 1969). Pairs with no charge are the business of `bounding`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.core.runs import offsets
from upslope.core.threads import over_ranges
from upslope.exact import linear, sweeps
from upslope.exact.sweeps import ADVANTAGE, HIGH, LOW, SLACK
from upslope.exact.system import System

_NARROW, _WIDEST = 50, 3000  # separators up to which LU is the first choice, and is possible
_STALLED, _MOST_SWEEPS = 8, 20


@dataclass
class Plan:
    """How to solve, and the work done so far."""

    method: str = "auto"
    tolerance: float = 1e-7
    max_iterations: int | None = None
    watcher: Callable[[int, float], None] | None = None  # told the iterations and the gap; may raise to end the work
    iterations: int = 0
    used: str = "modified"


class Iteration:
    """`parts` lists where each part's states begin; None unless the system is averaged."""

    def __init__(self, system: System, plan: Plan, parts: Array | None = None, policy: Array | None = None) -> None:
        self.system, self.plan, self.parts = system, plan, parts
        self.values, self.gains = np.zeros(system.size), np.zeros(system.size)
        self.policy = np.full(system.size, -1) if policy is None else policy
        self.report = np.empty((5, system.size))
        self._starts = np.zeros(1, np.int64) if parts is None else parts
        self._sizes = None if len(self._starts) == 1 else np.diff(self._starts, append=system.size)
        self._unit = 1.0 if parts is None else float(system.times.min(initial=np.inf, where=system.times > 0))
        self._shared_starts = self._starts[:0] if parts is None else parts
        self._method = {"auto": "modified", "linear": "policy"}.get(plan.method, plan.method)
        self._width: int | None = None
        self._factors: Any = None
        self.chain = _empty_chain(system)  # Sweeping the policy's pairs in place would waste most of each cache line.
        self._slow_runs = 0

    @property
    def solved_exactly(self) -> bool:
        return self._method in ("policy", "krylov")

    def resume(self, other: "Iteration") -> None:
        """Begin where another left off, on a system that differs only a little."""
        self.values, self.gains = other.values.copy(), other.gains.copy()
        self._method, self._width, self._factors = other._method, other._width, other._factors

    def spread(self, by_part: Floats) -> Any:
        return by_part[0] if self._sizes is None else np.repeat(by_part, self._sizes)

    def back_up(self) -> None:
        system = self.system
        job = partial(sweeps.back_up, system, self.values, self.gains, self._unit, self.policy, self.report)
        self.changed = sum(over_ranges(job, system.size, len(system.targets)))
        self.low = np.minimum.reduceat(self.report[LOW], self._starts)
        self.high = np.maximum.reduceat(self.report[HIGH], self._starts)
        self.slack, self.noise = self.report[SLACK:].max(axis=1).tolist()
        self.gap = float((self.high - self.low).max())

    def run(self, tolerance: float, slack: float = math.inf, hasty: bool = False) -> bool:
        """Iterate until the gap and the slack are met, or rounding stops them shrinking. False if the cap came first.

        When `hasty`, give up as soon as cheap sweeps prove not to be enough.
        """
        plan, least, idle = self.plan, math.inf, 0
        self._packed = np.full(self.system.size, -1)
        while True:
            self.back_up()
            excess = max(self.gap / tolerance, self.slack / slack)
            if excess <= 1:
                return True
            idle = 0 if excess < least * (1 - 1e-9) or self._is_making_exact_changes() else idle + 1
            least = min(least, excess)
            if idle >= 2 and max(self.gap, self.slack) <= 64 * self.noise <= 1e-3 * self._reward_size():
                return True
            exact = self.solved_exactly
            cap = plan.max_iterations or (2000 if exact or plan.method == "auto" else 1_000_000)
            if plan.iterations >= cap or (self._method == "policy" and idle > _STALLED) or math.isnan(excess):
                return False
            if hasty and exact:
                return False
            plan.iterations, plan.used = plan.iterations + 1, self._method
            if plan.watcher:
                plan.watcher(plan.iterations, self.gap)
            self._repack()
            getattr(self, f"_{self._method}_step")(excess)

    def _is_making_exact_changes(self) -> bool:
        """Policy iteration improves at each change, although its bounds may widen."""
        return self._method == "policy" and self.changed > 0 and max(self.gap, self.slack) > 64 * self.noise

    def _reward_size(self) -> float:
        charges = self.system.leaks + self.system.times
        return float(np.abs(self.system.rewards / np.where(charges > 0, charges, 1e-3)).max())

    def _repack(self) -> None:
        system, job = self.system, partial(sweeps.repack, self.system, self.policy, self._packed, self.chain)
        over_ranges(job, system.size, self.changed * len(self.chain.targets) // system.size)

    def _sweep(self, unit: float = 0.0) -> tuple[Floats, float]:
        """The advantages of the policy's own pairs, and their span."""
        chain, out = self.chain, np.empty(self.system.size)
        ends = over_ranges(
            partial(sweeps.sweep, chain, self.values, self.gains, unit, out), chain.size, len(chain.targets)
        )
        return out, max(high for _, high in ends) - min(low for low, _ in ends)

    def _residuals(self) -> Floats:
        return self._sweep()[0]

    def _advance(self, moves: Floats) -> None:
        sweeps.advance(moves, self.chain.times, self._shared_starts, self._unit, self.values, self.gains)

    def _value_step(self, excess: float) -> None:
        """v ← max_a (r + γPv) (Bellman, 1957); for an average, relative and on Schweitzer's (1971) time scale."""
        self._advance(self.report[ADVANTAGE])

    def _modified_step(self, excess: float) -> None:
        """A backup, then sweeps of the greedy policy alone (Puterman and Shin, 1978), for as long as they pay."""
        self._value_step(excess)
        first = float(np.ptp(self.report[ADVANTAGE]))
        wanted = first * max(0.3 / excess, min(0.1, 0.3 * self.changed / self.system.size))
        for _ in range(_MOST_SWEEPS):
            moves, span = self._sweep(self._unit)
            self._advance(moves)
            if span <= wanted:
                break
        # One slow policy on the way says little; two in a row say that the model mixes slowly.
        self._slow_runs = self._slow_runs + 1 if span > max(wanted, first / 20) else 0
        if self.plan.method == "auto" and self._slow_runs == 2:
            self._method = "krylov"

    def _matrix(self) -> tuple[Any, Floats]:
        """The matrix of a good policy, and its times. Before solving, a few cheap backups improve the policy."""
        if self.plan.method == "auto" and self._width is not None:
            for _ in range(1 if self._factors is None else 16):
                sweeps.improve_in_place(self.system, self.values, self.gains)
            changed = self.changed
            self.back_up()
            self.changed += changed
            self._repack()
        times = np.zeros(self.system.size) if self.parts is None else self.chain.times.copy()
        return linear.matrix_of(self.chain), times

    def _correct(self, correction: Floats) -> None:
        """For an average, each part's first entry is the change of its gain, and its first state keeps its value."""
        if self.parts is not None:
            shared = self.spread(correction[self._starts])
            self.gains += shared
            correction = correction - shared
        self.values += correction

    def _bordered(self, matrix: Any, times: Floats) -> linear.Operator:
        if self.parts is None:
            return matrix.dot
        return lambda x: matrix @ x + times * self.spread(x[self._starts])

    def _krylov_step(self, excess: float) -> None:
        """Inexact policy iteration: solve the policy's equations only as closely as the policy deserves."""
        matrix, times = self._matrix()
        chooses = self.plan.method == "auto"
        if self._width is None:
            self._width = linear.separator_width(matrix) if self.system.size > 500 else 0
        if not (chooses and self._width <= _NARROW):
            reduction = max(1e-10, 0.03 / excess, min(1e-2, self.changed / self.system.size))
            rounds = 40 + self._width // 20 if chooses and self._width <= _WIDEST else 1000
            approximate = linear.symmetric_gauss_seidel(matrix)
            correction, left = linear.krylov(
                self._bordered(matrix, times), approximate, self._residuals(), reduction, rounds
            )
            if left < 0.1:
                return self._correct(correction)
            if self._width > _WIDEST:  # Sweeps are slow but sure.
                self._modified_step(excess)
                return None
        self._method = "policy" if chooses else self._method
        return self._solve(matrix, times)

    def _policy_step(self, excess: float) -> None:
        """Policy iteration (Howard, 1960): solve the policy's equations by LU."""
        self._solve(*self._matrix())

    def _solve(self, matrix: Any, times: Floats) -> None:
        self.plan.used = "policy" if self.plan.method == "auto" else self.plan.used
        residuals = self._residuals()
        if self._factors and self.system.size > 5000 and self.changed < self.system.size / 500:
            # So few rows changed that the old factors make a nearly perfect preconditioner.
            correction, left = linear.krylov(self._bordered(matrix, times), self._factors, residuals, 1e-9, 8)
            if left < 1e-3:
                return self._correct(correction)
        rates = np.ones(len(times)) if self.parts is None else times
        shift = linear.shift_for(matrix, rates)
        factors, starts = linear.factorised(matrix, shift * rates), self._starts

        def inverse(right: Floats) -> Floats:
            solved = factors.solve(right)
            return (
                solved
                if self.parts is None
                else solved - self.spread(solved[starts]) + self.spread(shift * solved[starts])
            )

        self._factors, before = inverse, math.inf
        for _ in range(12):
            self._correct(inverse(residuals))
            residuals = self._residuals()
            if not (size := float(np.abs(residuals).max())) < before / 2:
                break
            before = size
        return None


def _empty_chain(system: System) -> System:
    lengths = np.zeros(system.size, np.int64)
    sweeps.longest_rows(system, lengths)
    first = offsets(lengths[lengths > 0])
    outcomes = np.empty(first[-1], np.int32), np.empty(first[-1])
    return System(offsets(lengths > 0), first, *outcomes, system.scale, *np.empty((3, len(first) - 1)))
