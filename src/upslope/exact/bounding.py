"""Bounds on the solution of a regular system, including one with pairs that neither leak nor take time.

An error ε in such a pair's equation can add up without a known limit. So the system is solved with a small bonus δ on
those pairs, until no error exceeds δ: the true equations then hold as inequalities, which proves an upper bound. The
policy found is then evaluated with a penalty δ, which proves a lower one.
"""

from typing import NamedTuple

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.exact.iteration import Iteration, Plan
from upslope.exact.linear_program import solve_program
from upslope.exact.system import System


class Bounded(NamedTuple):
    """For each state, bounds on its value, or for an average on its gain. The policy earns at least `low`."""

    low: Floats
    estimate: Floats
    high: Floats
    policy: Array
    values: Floats
    converged: bool

    def of_states(self, states: Array, pairs: Array) -> "Bounded":
        """The same for these states, with pair p renumbered pairs[p]."""
        low, estimate, high = (array[states] for array in self[:3])
        return Bounded(low, estimate, high, pairs[self.policy[states]], self.values[states], self.converged)


def _begin(system: System, plan: Plan, parts: Array | None, policy: Array | None) -> Iteration:
    if plan.method != "linear":
        return Iteration(system, plan, parts, policy)
    # HiGHS stops at its own tolerance, so its policy is solved once more, exactly, for the bounds.
    program, iteration = solve_program(system, parts), Iteration(system, plan, parts, policy)
    iteration.values, iteration.gains[:] = program.values, iteration.spread(program.gains)
    return iteration


def _read(iteration: Iteration, converged: bool) -> Bounded:
    averaged = iteration.parts is not None
    base = iteration.gains if averaged else iteration.values
    low, high = (np.where(np.isfinite(ends), ends, 0.0) for ends in (iteration.low, iteration.high))
    live = iteration.policy >= 0
    lows, highs = base + live * iteration.spread(low), base + live * iteration.spread(high)
    # After an exact solve the iterate is far better than the middle of its bounds.
    estimate = np.clip(base, lows, highs) if iteration.solved_exactly else (lows + highs) / 2
    return Bounded(lows, estimate, highs, iteration.policy, iteration.values if averaged else estimate, converged)


def bound(
    system: System, plan: Plan, parts: Array | None = None, policy: Array | None = None, hasty: bool = False
) -> Bounded:
    """When `hasty`, give up as soon as cheap sweeps prove not to be enough."""
    free = (system.leaks == 0) & (system.times == 0)
    if not free.any():
        iteration = _begin(system, plan, parts, policy)
        return _read(iteration, iteration.run(plan.tolerance, hasty=hasty))
    upper, bonus = _begin(system, plan, parts, policy), plan.tolerance / 1000
    while True:
        upper.system = system._replace(rewards=system.rewards + bonus * free)
        converged = upper.run(plan.tolerance / 4, bonus)
        lower = Iteration(system._replace(rewards=system.rewards - bonus * free).following(upper.policy), plan, parts)
        lower.resume(upper)
        converged = converged and lower.run(plan.tolerance / 4, bonus)
        if not converged:
            unknown = np.full(system.size, np.inf)
            return _read(upper, False)._replace(low=-unknown, high=unknown)
        slack = max(upper.slack, lower.slack)
        above, below = _read(upper, True), _read(lower, True)
        gap, floor = float((above.high - below.low).max()), 64 * max(upper.noise, lower.noise)
        if slack <= bonus and (gap <= plan.tolerance or bonus <= 2 * floor):
            middle = (above.estimate + below.estimate) / 2  # The bonus and the penalty cancel.
            return Bounded(below.low, middle, above.high, upper.policy, (above.values + below.values) / 2, True)
        bonus = max(floor, 2 * slack if slack > bonus else bonus * plan.tolerance / gap / 4)
