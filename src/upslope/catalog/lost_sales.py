"""Lost sales (Zipkin, 2008): order daily, wait out the lead time, and lose the demand that finds no stock."""

import math
from functools import cached_property
from typing import NamedTuple

from upslope.core.errors import require
from upslope.core.layout import put
from upslope.core.rng import Rng
from upslope.problem.contract import Problem


class Shelf(NamedTuple):
    stock: tuple[int, ...]  # on hand, then what arrives in 1, 2, ... days


class LostSales(Problem):
    lead_time: int = 4
    demand: float = 5.0
    holding: float = 1.0
    penalty: float = 4.0
    largest_order: int = 15

    def __post_init__(self) -> None:
        require(1 <= self.lead_time <= 60, "lead_time must be from 1 to 60 days")
        require(min(self.demand, self.holding, self.penalty) > 0, "demand, holding and penalty must be positive")

    @property
    def actions(self) -> int:
        return self.largest_order + 1

    @cached_property
    def largest_position(self) -> int:
        """An optimal policy never orders past the newsvendor level of the lead time's demand (Morton, 1971)."""
        mean, level, reached = self.demand * (self.lead_time + 1), -1, 0.0
        while reached < min(self.penalty / (self.penalty + self.holding), 1 - 1e-9):
            level += 1
            reached += math.exp(level * math.log(mean) - mean - math.lgamma(level + 1))
        return level

    def start(self, rng: Rng) -> Shelf:
        return Shelf((0,) * self.lead_time)

    def allowed(self, shelf: Shelf, order: int) -> bool:
        position = order
        for units in shelf.stock:
            position += units
        return position <= self.largest_position

    def step(self, shelf: Shelf, order: int, rng: Rng) -> tuple[Shelf, float]:
        wanted = rng.poisson(self.demand)
        left, lost = max(shelf.stock[0] - wanted, 0), max(wanted - shelf.stock[0], 0)
        coming = (*shelf.stock, order)[1:]
        return Shelf(put(coming, 0, coming[0] + left)), -(self.holding * left + self.penalty * lost)
