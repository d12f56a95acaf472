"""Families of features. A family becomes a basis once it meets some observations, or their bounds."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.core.errors import InputError, require, unknown
from upslope.core.layout import Layout
from upslope.functions.basis import BUMPS, GROUPS, LISTED, OWN, POWERS, TILES, WAVES, Basis, call_own

MAX_FEATURES, MAX_DENSE_FEATURES = 10_000_000, 20_000


class Domain(NamedTuple):
    """What is known of the observations."""

    layout: Layout
    seen: Floats  # (count, numbers): a sample, or all of them
    bounds: Floats | None = None  # (numbers, 2); by default the sample's range
    problem: Any = None
    seed: int = 0

    @property
    def size(self) -> int:
        return self.seen.shape[1]

    def scaled(self, kind: int, matrix: Any, count: int | None = None, **arrays: Any) -> Basis:
        low, high = (self.seen.min(axis=0), self.seen.max(axis=0)) if self.bounds is None else self.bounds.T
        matrix, span = np.array(matrix, np.float64, order="C"), np.where(high > low, high - low, 1.0)
        return Basis(kind, count or len(matrix), self.layout, low.copy(), span, matrix, **arrays)

    def listed(self, observations: Floats, columns: Array, values: Floats, count: int) -> Basis:
        columns, values = (np.vstack([array, np.zeros_like(array[:1])]) for array in (columns, values))
        table: dict[str, Any] = {
            "columns": np.ascontiguousarray(columns, np.int32),
            "values": np.ascontiguousarray(values, np.float64),
        }
        return Basis(LISTED, count, self.layout, matrix=np.ascontiguousarray(observations, np.float64), **table)

    def numbered(self, count: int) -> Floats:
        """The observations 0, 1, ..., which an array with a row for each stands for."""
        numbers = self.size == 1 and np.isin(self.seen, np.arange(count)).all()
        require(numbers, f"features with {count} rows fit only observations that are state numbers below {count}")
        return np.arange(count, dtype=np.float64)[:, None]


def _check_count(count: int, limit: int = MAX_DENSE_FEATURES) -> None:
    require(count <= limit, f"{count:,} features exceed the limit of {limit:,}: use fewer, or up.RandomFeatures")


def _positive(name: str, value: Any) -> None:
    require(
        np.issubdtype(np.asarray(value).dtype, np.integer) and np.all(np.asarray(value) > 0),
        f"{name} must be positive and whole",
    )


def _for_each_number(name: str, value: Any, domain: Domain) -> Array:
    _positive(name, value)
    require(np.size(value) in (1, domain.size), f"{name} must be one count, or one for each of {domain.size} numbers")
    return np.broadcast_to(np.asarray(value, np.int64), domain.size).copy()


class Family(ABC):
    @abstractmethod
    def on(self, domain: Domain) -> Basis: ...


@dataclass(frozen=True)
class OneHot(Family):
    """A feature for each distinct observation."""

    def on(self, domain: Domain) -> Basis:
        observations = np.unique(domain.seen, axis=0)
        recurring = len(observations) < len(domain.seen) / 2 or (observations == np.rint(observations)).all()
        require(
            recurring or len(observations) < 1000, "one-hot features cannot learn observations that hardly ever recur"
        )
        count = len(observations)
        return domain.listed(observations, np.arange(count)[:, None], np.ones((count, 1)), count)


@dataclass(frozen=True)
class Aggregation(Family):
    """A feature for each group: a function from the observation to its group, or a group for each state number."""

    groups: Callable[..., int] | Sequence[int]
    count: int | None = None  # by default, one more than the largest group seen

    def on(self, domain: Domain) -> Basis:
        if callable(self.groups):
            sample = np.unique(domain.seen, axis=0)
            seen = (call_own(self.groups, domain.layout.build(row), domain.problem)[1][0] for row in sample)
            count = self.count or int(max(seen)) + 1
            return Basis(GROUPS, count, domain.layout, function=self.groups, problem=domain.problem)
        names, groups = np.unique(self.groups, return_inverse=True)
        return domain.listed(domain.numbered(len(groups)), groups[:, None], np.ones((len(groups), 1)), len(names))


@dataclass(frozen=True)
class Polynomial(Family):
    """All products up to a total degree, of the observation scaled to [−1, 1]."""

    degree: int = 2

    def on(self, domain: Domain) -> Basis:
        _positive("degree", self.degree)
        _check_count(math.comb(domain.size + self.degree, self.degree))
        factors = itertools.combinations_with_replacement(range(domain.size + 1), self.degree)
        return domain.scaled(POWERS, [np.bincount(chosen, minlength=domain.size + 1)[1:] for chosen in factors])


@dataclass(frozen=True)
class Fourier(Family):
    """cos(π c · u) for every c in {0, ..., order}ⁿ (Konidaris, Osentoski and Thomas, 2011)."""

    order: int | Sequence[int] = 3

    def on(self, domain: Domain) -> Basis:
        counts = _for_each_number("order", self.order, domain) + 1
        _check_count(math.prod(counts.tolist()))
        return domain.scaled(
            WAVES, np.pad(np.pi * np.indices(tuple(counts)).reshape(domain.size, -1).T, ((0, 0), (0, 1)))
        )


@dataclass(frozen=True)
class Radial(Family):
    """A constant, and Gaussian bumps on a grid. `width` is their standard deviation in grid spacings."""

    centres: int | Sequence[int] = 5
    width: float = 0.7

    def on(self, domain: Domain) -> Basis:
        counts = _for_each_number("centres", self.centres, domain)
        _check_count(math.prod(counts.tolist()))
        require(self.width > 0, "width must be positive")
        centres = (np.indices(tuple(counts)).reshape(domain.size, -1).T + 0.5) / counts
        bumps = np.column_stack([centres, np.full(len(centres), counts.min() / self.width)])
        return domain.scaled(BUMPS, np.vstack([np.zeros(domain.size + 1), bumps]))


@dataclass(frozen=True)
class Tiles(Family):
    """Tile coding (Albus, 1975), with tilings shifted by odd multiples. One tiling is a grid."""

    tilings: int = 10
    tiles: int | Sequence[int] = 10

    def on(self, domain: Domain) -> Basis:
        _positive("tilings", self.tilings)
        cells = _for_each_number("tiles", self.tiles, domain)
        _check_count(count := self.tilings * math.prod(cells.tolist()), MAX_FEATURES)
        shifts = np.outer(np.arange(self.tilings), 2 * np.arange(domain.size) + 1) % self.tilings / self.tilings
        return domain.scaled(TILES, shifts, count, cells=cells)


@dataclass(frozen=True)
class RandomFeatures(Family):
    """A constant and random cosines (Rahimi and Recht, 2007), which change over about `scale` of the range."""

    count: int = 128
    scale: float = 0.3

    def on(self, domain: Domain) -> Basis:
        _positive("count", self.count)
        _check_count(self.count)
        require(self.scale > 0, "scale must be positive")
        generator = np.random.default_rng(domain.seed)
        frequencies = generator.normal(0, math.sqrt(2 / domain.size) / self.scale, (self.count, domain.size))
        matrix = np.column_stack([frequencies, generator.uniform(0, 2 * np.pi, self.count)])
        matrix[0] = 0.0
        return domain.scaled(WAVES, matrix)


FAMILIES: dict[str, Callable[[], Family]] = {
    "one-hot": OneHot,
    "polynomial": Polynomial,
    "fourier": Fourier,
    "radial": Radial,
    "tiles": Tiles,
    "random": RandomFeatures,
}


def _suited_to(domain: Domain) -> Family:
    distinct = len(np.unique(domain.seen, axis=0))
    if distinct <= 5000 and (distinct < len(domain.seen) / 10 or float not in domain.layout.kinds):
        return OneHot()
    return Tiles(10, min(10, int(20_000 ** (1 / domain.size)))) if domain.size <= 5 else RandomFeatures()


def basis_on(domain: Domain, features: Any = None) -> Basis:
    """`features` is a family or its name, a function of the observation, an array with a row for each state number,
    or a basis. None chooses by the observations."""
    if isinstance(features, Basis):
        require(len(features.layout.kinds) == domain.size, "these features were made for other observations")
        return features
    if isinstance(features, str):
        require(features in FAMILIES, unknown("features", features, FAMILIES))
        features = FAMILIES[features]
    if isinstance(features, type) and issubclass(features, Family):
        features = features()
    if features is None or isinstance(features, Family):
        return (features or _suited_to(domain)).on(domain)
    if callable(features):
        count = len(call_own(features, domain.layout.build(domain.seen[0]), domain.problem)[1])
        return Basis(OWN, count, domain.layout, function=features, problem=domain.problem)
    try:
        rows, count = (table := np.asarray(features, np.float64)).shape
    except (TypeError, ValueError):
        raise InputError("features must be a family, a function, or a (states, features) array") from None
    return domain.listed(domain.numbered(rows), np.broadcast_to(np.arange(count), table.shape), table, count)
