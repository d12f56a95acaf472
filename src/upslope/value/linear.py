"""Values that are linear in features, and the frame of the rules that learn them a step at a time."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.core.jit import inline, kernel
from upslope.functions.basis import GROUPS, TILES, Basis
from upslope.functions.encoding import Encoder
from upslope.value.settling import Rule
from upslope.value.transitions import Chunk

_MOST_NUMBERS = 1 << 20  # features that are encoded at once


class Encoded(NamedTuple):
    """The features of a chunk's points, as `Basis.sparse` gives them."""

    columns: Array
    values: Floats


@inline
def dot(features: Encoded, point: int, weights: Floats) -> float:
    total = 0.0
    for entry in range(features.values.shape[1]):
        total += features.values[point, entry] * weights[np.uint32(features.columns[point, entry])]
    return total


@inline
def push(features: Encoded, point: int, weights: Floats, step: float, rates: Floats) -> None:
    """weights += step · rates · φ(point)."""
    for entry in range(features.values.shape[1]):
        column = np.uint32(features.columns[point, entry])
        weights[column] += step * rates[column] * features.values[point, entry]


@kernel
def _raise_peaks(features: Encoded, peaks: Floats) -> None:
    for point in range(len(features.values)):
        for entry in range(features.values.shape[1]):
            column = features.columns[point, entry]
            peaks[column] = max(peaks[column], abs(features.values[point, entry]))


class Linear:
    """Encodes chunks, and keeps the largest size that each feature has had."""

    def __init__(self, basis: Basis) -> None:
        self.basis, self.binary = basis, basis.kind in (TILES, GROUPS)
        self.peaks = np.full(basis.count, float(self.binary))
        self.chunk_limit = max(16, _MOST_NUMBERS // basis.width)
        self._encoder: Encoder | None = None

    def encode(self, points: Floats) -> Encoded:
        self._encoder = self._encoder or Encoder(self.basis, points)
        features = Encoded(*self._encoder(points))
        if not self.binary:
            _raise_peaks(features, self.peaks)
        return features

    @property
    def inverse_peaks(self) -> Floats:
        return 1.0 / np.where(self.peaks > 0, self.peaks, 1.0)

    def values(self, weights: Floats, points: Floats) -> Floats:
        columns, values = (self._encoder or self.basis.sparse)(points)
        return (weights[columns] * values).sum(axis=1)


class LinearRule(Rule):
    """A step size that is given is used as it is. Otherwise each feature is measured against its largest size,
    and the full step removes at most about half of an error, counting its trace and its ratio."""

    def __init__(self, basis: Basis, weights: Floats, step_size: float | None, lam: float = 0.0) -> None:
        self.linear, self.weights, self.step_size, self.lam = Linear(basis), weights, step_size, lam
        self.chunk_limit, self.sparsity = self.linear.chunk_limit, basis.count / basis.width
        self._rates, self._norm = np.ones(basis.count), float(basis.width * self.linear.binary)
        self._steps, self._kept, self._squared_ratios = 0, 0.0, 0.0

    def values(self, weights: Floats, points: Floats) -> Floats:
        return self.linear.values(weights, points)

    def learn(self, chunk: Chunk, rewards: Floats, pace: float) -> float:
        features = self.linear.encode(chunk.points)
        step = self.step_size or pace * self._full_step(chunk, features)
        return self.update(chunk._replace(rewards=rewards), features, float(step), self._rates)

    def _full_step(self, chunk: Chunk, features: Encoded) -> float:
        if not self.linear.binary:
            self._rates = self.linear.inverse_peaks**2
            norms = np.einsum("ij,ij,ij->i", features.values, features.values, self._rates[features.columns])
            self._norm = max(self._norm, norms.max())
        self._steps += chunk.here.size
        self._kept += self.lam * chunk.links.sum()
        self._squared_ratios += np.vdot(chunk.ratios, chunk.ratios)
        trace_length = self._steps / (self._steps - self._kept + 1)
        return 0.5 / (max(self._norm, 1.0) * max(trace_length, 1.0) * max(self._squared_ratios / self._steps, 1.0))

    @abstractmethod
    def update(self, chunk: Chunk, features: Encoded, step: float, rates: Floats) -> float: ...
