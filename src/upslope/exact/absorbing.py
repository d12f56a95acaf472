"""The equations of a chain that ends or leaks: values backwards, and visits forwards."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from upslope.core.arrays import Floats
from upslope.core.errors import NoAnswerError
from upslope.core.jit import inline, kernel
from upslope.exact import linear
from upslope.exact.system import System

# From a right side, and whether the matrix is transposed, to the answer; or to None if that is not accurate.
Method = Callable[[Floats, bool], Floats | None]

_SMALL, _LARGEST_DENSE = 150, 2500  # states up to which dense elimination is the first choice, and is possible
_NARROW, WIDEST = 50, 3000  # the same for sparse LU, as separators
_BRISK = 1e-7  # a chain that loses this share of every move cannot hide a trap from a method


def width_of(chain: System) -> int:
    return linear.separator_width(linear.matrix_of(chain)) if chain.size > _SMALL else 0


def with_decay(chain: System, beta: float) -> System:
    """The chain with its weights multiplied by β."""
    return chain._replace(scale=chain.scale * beta, leaks=1.0 - beta + beta * chain.leaks)


class Absorbing:
    """Solves with I − W. A state with no pair holds the value that it is given, and counts what arrives there."""

    def __init__(self, chain: System, width: int, accuracy: float = 1e-10) -> None:
        self.chain, self._matrix, self._accuracy = chain, linear.matrix_of(chain), accuracy
        self._exits = np.ones(chain.size)  # the row sums, free of cancellation
        self._exits[~chain.ended] = chain.leaks
        self._waiting = filter(self._finds_every_exit, self._methods(width))
        self._method = next(self._waiting, None)

    def values(self, rewards: Floats) -> Floats:
        """v = r + Wv."""
        return self._solve(rewards, False)

    def visits(self, sources: Floats) -> Floats:
        """f′ = f₀′ + f′W."""
        return self._solve(sources, True)

    def _solve(self, right: Floats, transposed: bool) -> Floats:
        while self._method:
            with np.errstate(all="ignore"):
                answer = self._method(right, transposed)
            if answer is not None and np.isfinite(answer).all():
                return answer
            self._method = next(self._waiting, None)
        raise NoAnswerError(
            f"this chain of {self.chain.size:,} states leaves some of them so rarely that its equations cannot be "
            "solved accurately"
        )

    def _methods(self, width: int) -> Iterator[Method | None]:
        size = self.chain.size
        flat = width**2 <= 4 * size and self._exits.min() < 0.05  # like a grid, where LU is cheap and Krylov slow
        if size > _SMALL and width > _NARROW and not flat:
            yield self._krylov(200 if width <= WIDEST else 1000)
        if size > _SMALL and width <= WIDEST:
            yield self._sparse()
        if size <= _LARGEST_DENSE:
            yield self._dense()

    def _finds_every_exit(self, method: Method | None) -> bool:
        """Every run ends, so (I − W)⁻¹ exits = 1. A small residual does not show that a nearly closed set was seen."""
        if method is None or (self._exits >= _BRISK * self._matrix.diagonal()).all():
            return method is not None
        with np.errstate(all="ignore"):
            ending = method(self._exits, False)
        return ending is not None and bool(np.abs(ending - 1.0).max() < 1e-6)

    def _dense(self) -> Method:
        from scipy.linalg import lu_solve

        factors = self._matrix.toarray()
        _eliminate(factors, self._exits.copy())
        packed = (np.asfortranarray(factors), np.arange(len(factors), dtype=np.int32))
        return lambda right, transposed: lu_solve(packed, right, int(transposed), check_finite=False)

    def _sparse(self) -> Method | None:
        try:
            return partial(self._refine, linear.factorised(self._matrix, np.zeros(self.chain.size)))
        except RuntimeError:  # A pivot cancelled to zero.
            return None

    def _refine(self, factors: Any, right: Floats, transposed: bool) -> Floats | None:
        answer, residuals = np.zeros(len(right)), right
        for _ in range(12):
            answer += (correction := factors.solve(residuals, "T" if transposed else "N"))
            if np.abs(correction).max() <= self._accuracy * np.abs(answer).max():
                return answer
            residuals = self._residuals(right, answer, transposed)
        return None

    def _krylov(self, rounds: int) -> Method:
        sides: dict[bool, tuple[linear.Operator, linear.Operator]] = {}

        def solve(right: Floats, transposed: bool) -> Floats | None:
            if transposed not in sides:
                matrix = self._matrix.T.tocsr() if transposed else self._matrix
                sides[transposed] = matrix.dot, linear.symmetric_gauss_seidel(matrix)
            apply, approximate = sides[transposed]
            answer = approximate(right)  # BiCGSTAB tends to break down on a right side that is mostly zeros.
            for _ in range(4):
                residuals = self._residuals(right, answer, transposed)
                size = np.linalg.norm(residuals)
                wanted = self._accuracy * np.linalg.norm(right) + 1e-15 * np.linalg.norm(answer)
                if size <= wanted:
                    return answer
                correction, left = linear.krylov(apply, approximate, residuals, 0.3 * float(wanted / size), rounds)
                if left > 0.5:
                    break
                answer += correction
            return None

        return solve

    def _residuals(self, right: Floats, answer: Floats, transposed: bool) -> Floats:
        sums = np.stack([right - self._exits * answer, np.zeros(len(right))], axis=1)
        _add_moves(self.chain, answer, transposed, sums)
        return sums[:, 0] + sums[:, 1]


@kernel
def _eliminate(matrix: Floats, exits: Floats) -> None:
    """LU in place, with each pivot summed from what leaves its state, so that nothing cancels however rare a move is
    (Grassmann, Taksar and Heyman, 1985)."""
    for k in range(len(exits)):
        onward = matrix[k, k + 1 :]
        matrix[k, k] = exits[k]
        for entry in onward:
            matrix[k, k] -= entry
        for state in range(k + 1, len(exits)):
            if matrix[state, k] != 0.0:
                share, row = matrix[state, k] / matrix[k, k], matrix[state, k + 1 :]
                matrix[state, k] = share
                exits[state] -= share * exits[k]
                for j in range(len(row)):
                    row[j] -= share * onward[j]


@inline
def _add_exactly(sums: Floats, row: int, term: float) -> None:
    """Knuth's two-sum: the second column gathers what rounding drops from the first."""
    total = sums[row, 0] + term
    kept = total - sums[row, 0]
    sums[row, 1] += (sums[row, 0] - (total - kept)) + (term - kept)
    sums[row, 0] = total


@kernel
def _add_moves(chain: System, answer: Floats, transposed: bool, sums: Floats) -> None:
    """Adds each state's net inflow, or its expected change of value. What leaves one state arrives at another to the
    last bit, so a trickle between busy sets is not lost."""
    for state in range(len(answer)):
        first, last = chain.first_outcome[chain.first_pair[state]], chain.first_outcome[chain.first_pair[state + 1]]
        for outcome in range(first, last):
            target, weight = chain.targets[outcome], chain.scale * chain.weights[outcome]
            if transposed:
                _add_exactly(sums, state, -weight * answer[state])
                _add_exactly(sums, target, weight * answer[state])
            else:
                _add_exactly(sums, state, weight * (answer[target] - answer[state]))
