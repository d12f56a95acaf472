"""Following learners that are meant to fail."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

import upslope as up
from upslope.core.arrays import Floats


def expecting_failure() -> warnings.catch_warnings:
    """Silences the notice that a result is not to be trusted."""
    return warnings.catch_warnings(action="ignore", category=up.UpslopeWarning)


def path_of(learn: Callable[[Floats], Any], start: Any, legs: int) -> Floats:
    """The weights at the start and after each leg, where `learn` goes on from the weights that it is given."""
    path = [np.array(start, float)]
    with expecting_failure():
        for _ in range(legs):
            path.append(learn(path[-1]).weights)
    return np.array(path)
