"""What to charge for the seats left on a flight. Time is in days."""

import math
from typing import NamedTuple

import upslope as up


class Sale(NamedTuple):
    seats: int
    days_left: int
    busy: bool


class Fares(up.Problem):
    """Set one of 200 fares each day until a flight leaves. Late buyers pay more, and some flights are busy."""

    seats: int = 16
    days: int = 20
    fare_step: float = 3.0

    actions = 200

    def start(self, rng):
        return Sale(self.seats, self.days, rng.bernoulli(0.4))

    def step(self, sale, action, rng):
        fare = self.fare_step * (action + 1)
        usual = 90.0 + 220.0 * math.exp(-sale.days_left / 6)
        interest = 0.8 if sale.busy else 0.35
        sold = min(rng.binomial(5, interest * math.exp(-((fare / usual) ** 2))), sale.seats)
        return Sale(sale.seats - sold, sale.days_left - 1, sale.busy), fare * sold

    def is_terminal(self, sale):
        return sale.seats == 0 or sale.days_left == 0


def early_bird(sale):
    """A rule to beat: a fare of 150, doubled in the last week."""
    return 49 if sale.days_left > 7 else 99  # action n is a fare of 3 * (n + 1)
