"""Function approximators with the `fit` and `predict` that fitted value iteration takes."""

import itertools
from typing import Any

import numpy as np

import upslope as up
from upslope.core.arrays import Floats


class Polynomial:
    """Least squares on the products of up to `degree` numbers."""

    def __init__(self, degree: int) -> None:
        self.degree = degree

    def _terms(self, X: Floats) -> Floats:
        factors = itertools.combinations_with_replacement([np.ones(len(X)), *X.T], self.degree)
        return np.column_stack([np.prod(term, axis=0) for term in factors])

    def fit(self, X: Floats, y: Floats) -> None:
        self.weights = np.linalg.lstsq(self._terms(X), y)[0]

    def predict(self, X: Floats) -> Floats:
        return self._terms(X) @ self.weights


class Neighbours:
    """The mean target of the nearest `count` points: an averager."""

    def __init__(self, count: int) -> None:
        self.count = count

    def fit(self, X: Floats, y: Floats) -> None:
        self.points, self.targets = X, y

    def predict(self, X: Floats) -> Floats:
        distances = np.linalg.norm(X[:, None] - self.points, axis=2)
        return self.targets[distances.argsort(axis=1, kind="stable")[:, : self.count]].mean(axis=1)


class Interpolation:
    """Linear between the points of a full grid, listed in row-major order: an averager."""

    def fit(self, X: Floats, y: Floats) -> None:
        from scipy.interpolate import RegularGridInterpolator

        axes = [np.unique(column) for column in X.T]
        self.between = RegularGridInterpolator(axes, y.reshape([len(axis) for axis in axes]))

    def predict(self, X: Floats) -> Floats:
        return self.between(X)


class _Recorded:
    def __init__(self, regressor: Any) -> None:
        self.regressor = regressor
        self.targets: list[Floats] = []

    def fit(self, X: Floats, y: Floats) -> None:
        self.targets.append(y.copy())
        self.regressor.fit(X, y)

    def predict(self, X: Floats) -> Floats:
        return self.regressor.predict(X)


def fitted(regressor: Any, points: Floats, targets: Floats, at: Floats) -> Floats:
    regressor.fit(points, targets)
    return regressor.predict(at)


def watched_iteration(problem: Any, regressor: Any, **settings: Any) -> tuple[Any, Floats]:
    """Fitted value iteration's result, and the values at its points before each backup."""
    fit = up.fitted_value_iteration(problem, regressor=_Recorded(regressor), **settings)
    return fit, np.array(fit.regressor.targets[: fit.iterations])  # Later fits only measure the expansion.
