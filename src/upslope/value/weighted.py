"""A policy's Bellman equations on a model, with features and a weight for each state."""

import dataclasses
from functools import cached_property
from typing import Any

import numpy as np

from upslope.core.arrays import Floats
from upslope.core.errors import InputError, NoAnswerError, TooLargeError, require, unknown
from upslope.exact import linear
from upslope.exact.chains import Markov, continuing
from upslope.exact.flows import optimal_flows
from upslope.functions.basis import Basis
from upslope.functions.families import Domain, basis_on
from upslope.model.table import Model

WEIGHTINGS = ("stationary", "uniform", "flows", "optimal-flows")
MAX_FEATURES, MAX_ENTRIES = 2000, 50_000_000
_CHUNK = 1 << 18


def _numbers(given: Any, name: str) -> Floats:
    try:
        numbers = np.array(given, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a rectangular array of numbers") from None
    require((np.abs(numbers) < 1e100).all(), f"{name} must be finite, and below 1e100")
    return numbers


def _check_size(states: int, count: int) -> None:
    if count > MAX_FEATURES or states * count > MAX_ENTRIES:
        raise TooLargeError(
            f"{count:,} features of {states:,} states are too many to solve exactly: use at most "
            f"{min(MAX_FEATURES, MAX_ENTRIES // states):,}, or learn the weights by simulation"
        )


def feature_table(model: Model, domain: Domain, features: Any) -> tuple[Floats, Basis | None]:
    """Each state's features: their mean over what it may show, and zeros if it is terminal."""
    from scipy import sparse

    size, seen = model.state_count, model.seen
    if isinstance(features, np.ndarray | list | tuple):
        table = _numbers(features, "features")
        fits = table.ndim == 2 and len(table) == size and table.size
        require(fits, f"features must have shape ({size}, features), a row for each state, not {table.shape}")
        _check_size(*table.shape)
        table[model.terminal] = 0.0
        return table, None
    basis = basis_on(domain, features)
    _check_size(max(size, len(seen.observations)), basis.count)
    shown, used = np.zeros((len(seen.observations), basis.count)), np.unique(seen.shown)
    for rows in np.array_split(used, 1 + len(used) * basis.count // _CHUNK):
        shown[rows] = basis(seen.observations[rows])
    means = sparse.csr_array((seen.chances, seen.shown, seen.first), (size, len(shown))) @ shown
    return _numbers(means, "features"), basis


@dataclasses.dataclass(frozen=True, eq=False)
class Task:
    """A policy whose values are wanted, as the chance of each pair, and the features to express them in."""

    model: Model
    chances: Floats
    features: Floats  # (state, feature)
    basis: Basis | None

    @cached_property
    def markov(self) -> Markov:
        return Markov(continuing(self.model), self.chances)

    @cached_property
    def acting(self) -> Floats:
        """1 where the policy acts: not in a terminal state, nor in one that it does not know."""
        return np.sign(np.bincount(self.model.pair_states, self.chances, self.model.state_count))

    def _named(self, weighting: str) -> Floats:
        require(weighting in WEIGHTINGS, unknown("weighting", weighting, WEIGHTINGS))
        markov = self.markov
        if weighting == "uniform":
            return self.acting
        if weighting == "optimal-flows":
            return optimal_flows(self.model).state_flows
        if weighting == "flows" or self.model.objective == "total":
            return markov.on_model(markov.visits) * self.acting
        if markov.model.episodic:  # A learner meets discounted episodes one after another.
            markov = Markov(continuing(self.model.with_objective(average=True)), self.chances)
        return markov.on_model(markov.stationary)

    def weighted(self, weighting: Any) -> "Weighted":
        """`weighting` is a name, or a number for each state."""
        weights = self._named(weighting) if isinstance(weighting, str) else _numbers(weighting, "the weighting")
        size = self.model.state_count
        require(weights.shape == (size,), f"the weighting must have shape ({size},), not {weights.shape}")
        require((weights >= 0).all(), "the weighting must not be negative")
        weights = weights * ~self.model.terminal
        require(weights.any(), "the weighting must give weight to some state that is not terminal")
        for state in np.flatnonzero(weights * (1 - self.acting))[:1]:
            raise InputError(f"state {self.model.describe(state)} has weight, but the policy has no action for it")
        return Weighted(self, weights / weights.sum())


class Weighted:
    """Arrays cover the states reached from the start or from a state with weight, `markov.chain.states`."""

    def __init__(self, task: Task, weighting: Floats) -> None:
        markov = task.markov
        if np.delete(weighting, markov.chain.states).any():
            start = (markov.model.start + weighting) / 2
            markov = Markov(dataclasses.replace(markov.model, start=start), task.chances)
        if markov.averaged and len(markov.anchors) > 1:
            raise NoAnswerError(
                f"under this policy {task.model.name} has {len(markov.anchors)} recurrent classes, whose relative "
                "values cannot be compared: set a discount"
            )
        self.task, self.weighting, self.markov = task, weighting, markov
        self.shares, self.true_values = weighting[markov.chain.states], markov.values
        self.features = task.features if markov.size == len(weighting) else task.features[markov.chain.states]

    @cached_property
    def differences(self) -> Floats:
        """(I − W)Φ, where W is P with its discount. The Bellman errors are `markov.excess − differences @ w`."""
        return linear.matrix_of(self.markov.chain.system) @ self.features

    def centred(self, figures: Floats) -> Floats:
        """Under an average, values matter only up to a constant, so their weighted mean is removed."""
        return figures - self.shares @ figures if self.markov.averaged else figures

    def rooted(self, rows: Floats) -> Floats:
        """√D times the rows, so that plain sums of squares are weighted ones."""
        return (rows.T * np.sqrt(self.shares)).T

    def norm(self, figures: Floats) -> Any:
        return np.linalg.norm(self.rooted(figures), axis=0)
