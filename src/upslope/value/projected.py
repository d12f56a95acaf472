"""The weights that each kind of approximate solution to the Bellman equations arrives at.

Φ holds the features, D the weighting, W the policy's transitions with their discount, and E = W − I. Under an average,
r is the reward less the gain over the step's duration.
"""

from typing import NamedTuple

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.results.approximation import ExpectedUpdate
from upslope.results.status import Status
from upslope.value.weighted import Weighted

_NOISE = 1e-11  # a singular value below this, for columns of size 1, is rounding
_UNSOLVED = 1e-7  # the share of a right side that equations may leave and still count as solved


class Fit(NamedTuple):
    weights: Floats
    rank: int
    status: Status = Status.OK
    states: list[int] | None = None


def _span(rows: Floats, sizes: Floats) -> tuple[Floats, Floats]:
    """An orthonormal basis U of the columns, and the T of least norm with rows @ T = U.

    Each column is judged beside its own size before any cancellation, so that the rank does not depend on units.
    """
    from scipy.linalg import solve_triangular, svd

    sizes = np.where(sizes > 0, sizes, 1.0)
    left, singular, right = svd(rows / sizes, len(rows) < len(sizes), overwrite_a=True, check_finite=False)
    rank = np.count_nonzero(singular > _NOISE)
    directions = right.T / sizes[:, None]
    null, inverse = np.linalg.qr(directions[:, rank:])[0], directions[:, :rank] / singular[:rank]
    if rank in (0, len(sizes)):
        return left[:, :rank], inverse
    # What was dropped is only nearly null, so removing it from T bends the basis, which must be set straight.
    inverse -= null @ (null.T @ inverse)
    basis, triangle = np.linalg.qr(rows @ inverse)
    return basis, solve_triangular(triangle, inverse.T, "T").T


def _sizes(on: Weighted) -> Floats:
    """A feature that lives where there is next to no weight must not be scaled up until rounding decides it."""
    return np.maximum(on.norm(on.features), 1e-3 * np.abs(on.features).max(axis=0))


def _feature_span(on: Weighted) -> tuple[Floats, Floats]:
    return _span(on.rooted(on.centred(on.features)), _sizes(on))


def _unsolved(left: Floats, size: float) -> bool:
    return bool(np.linalg.norm(left) > _UNSOLVED * size)


def regression(on: Weighted) -> Fit:
    """The least weighted squared error from the true values v: ΦᵀD(v − Φw) = 0."""
    basis, inverse = _feature_span(on)
    return Fit(inverse @ (basis.T @ on.rooted(on.centred(on.true_values))), basis.shape[1])


def _bellman_span(on: Weighted) -> tuple[Floats, Floats]:
    return _span(on.rooted(on.differences), np.maximum(_sizes(on), on.norm(on.differences)))


def bellman_minimum(on: Weighted) -> Fit:
    """The least weighted squared Bellman error: (EΦ)ᵀD(EΦw + r) = 0 (Schweitzer and Seidmann, 1985)."""
    basis, inverse = _bellman_span(on)
    return Fit(inverse @ (basis.T @ on.rooted(on.markov.excess)), basis.shape[1])


def collocation(on: Weighted) -> Fit:
    """(EΦw + r)(x) = 0 at each state x that has weight (Gordon, 1999). Failing that, the least squares there."""
    fit, size = bellman_minimum(on), on.norm(on.markov.excess) + _NOISE / _UNSOLVED * np.abs(on.markov.rewards).max()
    failed = _unsolved(on.rooted(on.markov.excess - on.differences @ fit.weights), size)
    return fit._replace(
        status=Status.NO_SOLUTION if failed else Status.OK, states=np.flatnonzero(on.weighting).tolist()
    )


def telling_states(on: Weighted) -> Array:
    """As many states as there are independent equations, chosen by pivoting (Businger and Golub, 1965)."""
    from scipy.linalg import qr

    basis = _bellman_span(on)[0]
    chosen = qr(basis.T, mode="r", pivoting=True)[1][: basis.shape[1]] if basis.size else [on.shares.argmax()]
    return on.markov.chain.states[chosen]


def _lambda_errors(on: Weighted, lam: float) -> tuple[Floats, Floats]:
    """The rows and targets whose `targets − rows @ w` is (I − λW)⁻¹(EΦw + r), the error of the λ-return."""
    markov = on.markov
    if lam == 1:
        return on.centred(on.features), on.centred(on.true_values)
    columns = np.vstack([on.differences.T, markov.excess, *([markov.durations] if markov.averaged else [])])
    if lam > 0:
        for column in columns:
            column[:] = markov.decayed(lam).values(column)
    if markov.averaged:
        # The learner's estimate of the gain settles where the weighted errors sum to 0.
        columns, times = columns[:-1], columns[-1]
        columns -= np.outer(columns @ on.shares, times / (times @ on.shares or 1.0))
    return columns[:-1].T, columns[-1]


def temporal_difference(on: Weighted, lam: float) -> tuple[ExpectedUpdate, Fit]:
    """The update ΦᵀD(I − λW)⁻¹(EΦw + r), and its zero (Tsitsiklis and Van Roy, 1997; for an average, 1999).

    Both are studied in the directions that the update can move, and solved in an orthonormal basis of the features,
    which does not square their condition number.
    """
    rows, targets = map(on.rooted, _lambda_errors(on, lam))
    tests, (basis, inverse) = on.rooted(on.centred(on.features)), _feature_span(on)
    matrix, square, right = -tests.T @ rows, basis.T @ rows @ inverse, basis.T @ targets
    reachable, solver = _span(square, np.ones(len(square))) if len(square) else (square, square)
    moving = np.linalg.qr(inverse)[0]
    eigenvalues = np.sort_complex(np.linalg.eigvals(moving.T @ matrix @ moving))[::-1]
    # Definiteness proves stability even where badly scaled features drown the small eigenvalues in rounding.
    stable = bool((np.linalg.eigvalsh(square + square.T) > _NOISE).all()) or bool(
        reachable.shape[1] == len(square) and eigenvalues[0].real < -1e-14 * np.abs(eigenvalues).max()
    )
    status = Status.OK if stable else Status.UNSTABLE
    update = ExpectedUpdate(
        matrix=matrix, vector=tests.T @ targets, eigenvalues=eigenvalues, stable=stable, rank=len(square), status=status
    )
    if not stable and _unsolved(right - reachable @ (reachable.T @ right), float(np.linalg.norm(targets))):
        status = Status.NO_SOLUTION
    return update, Fit(inverse @ (solver @ (reachable.T @ right)), reachable.shape[1], status)
