"""The linear program of a regular system: flows are its variables, and values are its duals."""

from typing import NamedTuple

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.core.errors import NoAnswerError
from upslope.exact.system import System


class Program(NamedTuple):
    flows: Floats  # for each pair
    values: Floats
    gains: Floats  # for each part


def solve_program(system: System, parts: Array | None = None, sources: Floats | None = None) -> Program:
    """Maximise Σ r F over F ≥ 0, subject to Σₐ F(x, a) = f₀(x) + Σ F(y, a) w(x | y, a) (Manne, 1960), with HiGHS.

    `sources` is f₀, by default 1 in every state. For an average f₀ is 0, and Σ time · F = 1 in each part instead.
    """
    from scipy import sparse
    from scipy.optimize import linprog

    pairs, states, live = np.arange(len(system.rewards)), system.pair_states, np.flatnonzero(~system.ended)
    shape = (len(pairs), system.size)
    inflow = sparse.csr_array((system.weights * system.scale, system.targets, system.first_outcome), shape)
    balance = (sparse.csr_array((np.ones(len(pairs)), (pairs, states)), shape) - inflow).T.tocsr()[live]
    if parts is None:
        rows, totals = balance, np.ones(len(live)) if sources is None else sources[live]
    else:
        clocks = sparse.csr_array(
            (system.times, (parts.searchsorted(states, "right") - 1, pairs)), (len(parts), len(pairs))
        )
        rows, totals = sparse.vstack([balance, clocks]), np.append(np.zeros(len(live)), np.ones(len(parts)))
    size = float(np.abs(system.rewards).max()) or 1.0
    found = linprog(-system.rewards / size, A_eq=rows, b_eq=totals, method="highs")
    if not found.success:
        raise NoAnswerError(f"the linear program failed: {found.message} Try the default method.")
    duals, values = -found.eqlin.marginals * size, np.zeros(system.size)
    values[live] = duals[: len(live)]
    return Program(np.maximum(found.x, 0.0), values, duals[len(live) :] if parts is not None else np.zeros(1))
