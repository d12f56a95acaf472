"""The `rng` that users' methods receive."""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np

from upslope.core import draws
from upslope.core.arrays import Array
from upslope.core.streams import POSITION, STREAM_BYTES, STREAM_WORDS, lane_keys


class Rng:
    """Random draws. In compiled code each method becomes the function of the same name in `draws`."""

    __slots__ = ("_memory", "_stream")

    def __init__(self, seed: int = 0) -> None:
        self._memory = np.zeros(STREAM_WORDS, np.uint64)
        self._memory[POSITION] = lane_keys(1, seed, "rng")[0]
        self._stream = self._memory.ctypes.data

    @classmethod
    def on_each(cls, streams: Array) -> list[Self]:
        """An rng for each row of streams, which draws from that row and moves it."""
        first, rngs = streams.ctypes.data, [cls.__new__(cls) for _ in streams]
        for row, rng in enumerate(rngs):
            rng._memory, rng._stream = streams, first + STREAM_BYTES * row
        return rngs

    def bernoulli(self, p: float) -> bool:
        """True with probability p."""
        return draws.bernoulli(self._stream, float(p))

    def categorical(self, weights: Sequence[float] | Array) -> int:
        """An index, with probability proportional to its weight."""
        array = np.array(weights, np.float64)
        if array.ndim != 1:
            raise ValueError("rng.categorical needs one sequence of weights")
        return draws.categorical(self._stream, array)

    def integers(self, low: int, high: float = -math.inf) -> int:
        """A whole number from low up to, but excluding, high. With one argument, from 0 up to it."""
        return draws.integers(self._stream, float(low), float(high))

    def binomial(self, n: int, p: float) -> int:
        return draws.binomial(self._stream, float(n), float(p))

    def poisson(self, mean: float) -> int:
        return draws.poisson(self._stream, float(mean))

    def geometric(self, p: float) -> int:
        """The number of trials up to and including the first success."""
        return draws.geometric(self._stream, float(p))

    def random(self) -> float:
        return draws.random(self._stream)

    def uniform(self, low: float = 0.0, high: float = 1.0) -> float:
        return draws.uniform(self._stream, float(low), float(high))

    def normal(self, loc: float = 0.0, scale: float = 1.0) -> float:
        return draws.normal(self._stream, float(loc), float(scale))

    def exponential(self, scale: float = 1.0) -> float:
        return draws.exponential(self._stream, float(scale))

    def gamma(self, shape: float, scale: float = 1.0) -> float:
        return draws.gamma(self._stream, float(shape), float(scale))

    def lognormal(self, mean: float = 0.0, sigma: float = 1.0) -> float:
        return draws.lognormal(self._stream, float(mean), float(sigma))


CONTINUOUS = ("random", "uniform", "normal", "exponential", "gamma", "lognormal")
DRAWS = tuple(name for name in vars(Rng) if name in vars(draws) and not name.startswith("_"))
