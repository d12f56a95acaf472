"""Scores that are linear in a basis: a softmax policy, or when deterministic the greedy policy of action values."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.functions.basis import ARRAYS, Basis
from upslope.policy.base import Differentiable, Policy


@dataclass(frozen=True, eq=False, repr=False)
class BasisPolicy(Policy):
    """The parameters are a row-major (features, actions) matrix."""

    kind = "basis"

    basis: Basis

    @property
    def parameter_count(self) -> int:
        return self.basis.count * len(self.spaces.actions)

    def scores(self, observations: Floats, allowed: Array) -> Floats:
        return self.differentiable(observations, allowed)(self.parameters)[0]

    def differentiable(self, observations: Floats, allowed: Array) -> Differentiable:
        columns, values = self.basis.sparse(observations)

        def pull_back(weights: Floats) -> Array:
            sums = [np.bincount(columns.ravel(), (values * w[:, None]).ravel(), self.basis.count) for w in weights.T]
            return np.column_stack(sums).ravel()

        def at(parameters: Floats) -> tuple[Floats, Callable[[Floats], Floats]]:
            matrix = parameters.reshape(self.basis.count, -1)
            dense = self.basis.width == self.basis.count and (columns == np.arange(self.basis.count)).all()
            return values @ matrix if dense else np.einsum("nk,nka->na", values, matrix[columns]), pull_back

        return at

    def stored(self) -> tuple[dict[str, Any], dict[str, Array]]:
        return stored_basis(self.basis)


def stored_basis(basis: Basis) -> tuple[dict[str, Any], dict[str, Array]]:
    function = None if basis.function is None else getattr(basis.function, "__name__", "features")
    return {"basis": basis.kind, "count": basis.count, "features": function}, {
        name: getattr(basis, name) for name in ARRAYS
    }
