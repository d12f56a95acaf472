"""Linear solves for a chain's matrix, I − W: by sparse LU where it stays sparse, else by a Krylov method."""

from collections.abc import Callable
from typing import Any

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.core.jit import kernel
from upslope.core.threads import one_blas_thread
from upslope.exact.system import System

Operator = Callable[[Floats], Floats]

# The factorisation is of a very slightly discounted chain, which is never singular. Refinement removes the difference.
_SHIFT = 1e-12


def matrix_of(chain: System) -> Any:
    """I − W, with each diagonal entry summed from what leaves its state. A state with no pair gets a 1."""
    from scipy import sparse

    first = chain.first_outcome[chain.first_pair]
    weights, diagonal = chain.weights * -chain.scale, np.ones(chain.size)
    _split_diagonal(chain, weights, diagonal)
    return (sparse.csr_array((weights, chain.targets, first), (chain.size,) * 2) + sparse.diags_array(diagonal)).tocsr()


@kernel
def _split_diagonal(chain: System, weights: Floats, diagonal: Floats) -> None:
    for state in range(len(diagonal)):
        for pair in range(chain.first_pair[state], chain.first_pair[state + 1]):
            diagonal[state] = chain.leaks[pair]
            for outcome in range(chain.first_outcome[pair], chain.first_outcome[pair + 1]):
                weights[outcome] *= chain.targets[outcome] != state
                diagonal[state] -= weights[outcome]


def _hubs(matrix: Any) -> Array:
    """States that very many others touch, such as the one that a replacement leads to."""
    degrees = np.diff(matrix.indptr) + np.bincount(matrix.indices, minlength=matrix.shape[0])
    return degrees > 20 * degrees.mean() + 100


def separator_width(matrix: Any) -> int:
    """About how many states must be removed to cut the chain in two. LU costs roughly its cube."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    hubs = _hubs(matrix)
    rest = matrix[~hubs][:, ~hubs] if hubs.any() else matrix
    places = np.argsort(reverse_cuthill_mckee(rest))
    rows, columns = rest.nonzero()
    return int(hubs.sum() + np.abs(places[rows] - places[columns]).max(initial=0))


def shift_for(matrix: Any, rates: Floats) -> float:
    """A discount rate, to be multiplied by `rates`, that is negligible beside the chain's own pace."""
    return _SHIFT * float(matrix.diagonal().mean() or 1.0) / float(rates.mean())


def factorised(matrix: Any, diagonal: Floats) -> Any:
    """SuperLU of matrix + diag(diagonal). It is an M-matrix, so it needs no pivoting and keeps its ordering."""
    from scipy import sparse
    from scipy.sparse.linalg import splu

    ordering = "COLAMD" if _hubs(matrix).any() else "MMD_AT_PLUS_A"  # The latter is sparser, but quadratic in a hub.
    shifted = (matrix + sparse.diags_array(diagonal)).tocsc()
    with one_blas_thread():
        return splu(shifted, ordering, diag_pivot_thresh=0.0, relax=1, panel_size=4, options={"SymmetricMode": True})


def symmetric_gauss_seidel(matrix: Any) -> Operator:
    """An approximate inverse: one sweep forwards and one backwards, from zero."""
    matrix.sort_indices()
    diagonal = matrix.diagonal()
    inverse = 1.0 / np.where(diagonal > 0, diagonal, 1.0)

    def apply(right: Floats) -> Floats:
        out = np.empty(len(right))
        _sweep_both_ways(matrix.indptr, matrix.indices, matrix.data, inverse, right, out)
        return out

    return apply


@kernel
def _sweep_both_ways(first: Array, columns: Array, values: Floats, inverse: Floats, right: Floats, out: Floats) -> None:
    for row in range(len(out)):
        total, entry = right[row], first[row]
        while entry < first[row + 1] and columns[np.uint64(entry)] < row:
            total -= values[np.uint64(entry)] * out[np.uint64(columns[np.uint64(entry)])]
            entry += 1
        out[row] = total * inverse[row]
    for row in range(len(out) - 1, -1, -1):
        total, entry = 0.0, first[row + 1] - 1
        while entry >= first[row] and columns[np.uint64(entry)] > row:
            total -= values[np.uint64(entry)] * out[np.uint64(columns[np.uint64(entry)])]
            entry -= 1
        out[row] += total * inverse[row]


def krylov(
    apply: Operator, approximate: Operator, right: Floats, reduction: float, rounds: int
) -> tuple[Floats, float]:
    """BiCGSTAB (van der Vorst, 1992). Returns its answer, or zero if that is worse, and the share of residual left."""
    from scipy.sparse.linalg import LinearOperator, bicgstab

    size = float(np.abs(right).max()) or 1.0  # SciPy's tests for breakdown assume a right side of size 1.
    operator, preconditioner = (
        LinearOperator((len(right),) * 2, function, dtype=float) for function in (apply, approximate)
    )
    with np.errstate(all="ignore"), one_blas_thread():
        answer = bicgstab(operator, right / size, rtol=reduction, maxiter=rounds, M=preconditioner)[0]
        left = float(np.linalg.norm(right / size - apply(answer)) / (np.linalg.norm(right / size) or 1.0))
    return (answer * size, left) if left < 1.0 else (np.zeros(len(right)), 1.0)
