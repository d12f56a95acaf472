"""A bakery decides each night how much to bake. Bread sells for two days, and demand is drawn from past sales."""

from typing import NamedTuple

import numpy as np

import upslope as up


class Shelf(NamedTuple):
    weekday: int  # of tomorrow; 0 is Monday
    day_old: int


class Day(NamedTuple):
    sold_out: bool
    carried_over: int


class Bakery(up.Problem):
    history: np.ndarray = np.array([[8, 9, 9, 10, 14, 20, 6]])  # trays asked for: a row a week, a column a weekday
    price: float = 30.0
    cost: float = 12.0
    penalty: float = 0.0  # for each day that ends with an empty shelf

    actions = 31  # trays to bake

    def start(self, rng):
        return Shelf(0, 0)

    def step(self, shelf, baked, rng):
        demand = self.history[rng.integers(0, len(self.history)), shelf.weekday]
        sold = min(demand, shelf.day_old + baked)
        left = min(baked, shelf.day_old + baked - sold)  # The oldest bread sells first, or is binned.
        profit = self.price * sold - self.cost * baked - self.penalty * (left == 0)
        return Shelf((shelf.weekday + 1) % 7, left), profit

    def measures(self, shelf, baked, next_shelf):
        return Day(next_shelf.day_old == 0, next_shelf.day_old)


def top_up(shelf):
    """Today's rule: fill the shelf to 16 trays."""
    return max(16 - shelf.day_old, 0)
