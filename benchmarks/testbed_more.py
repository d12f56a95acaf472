"""Four more problems with exact optima, for judging the default trainer."""

import math
from functools import cache
from typing import NamedTuple

import upslope as up


class Meter(NamedTuple):
    charge: int
    hour: int
    market: int


class Battery(up.Problem):
    """Buy and sell power with a lossy battery. The price follows the clock and a wandering market level."""

    capacity: int = 16
    efficiency: float = 0.9
    wear_cost: float = 1.5

    actions = 7  # from selling three units to buying three

    def start(self, rng):
        return Meter(0, 0, 3)

    def allowed(self, meter, action):
        return 0 <= meter.charge + action - 3 <= self.capacity

    def step(self, meter, action, rng):
        bought = action - 3
        price = (50 + 20 * math.sin(2 * math.pi * (meter.hour - 12) / 24)) * 1.18 ** (meter.market - 3)
        paid = price * bought * (1 / self.efficiency if bought > 0 else self.efficiency)
        market = meter.market + rng.categorical((0.06 * meter.market, 0.64, 0.06 * (6 - meter.market))) - 1
        return Meter(meter.charge + bought, (meter.hour + 1) % 24, market), -paid - self.wear_cost * bought**2


class Score(NamedTuple):
    banked: int
    at_risk: int


class Pig(up.Problem):
    """The dice game Pig, played alone: reach the goal in as few turns as possible. A one loses the turn's points."""

    goal: int = 100

    actions = ("roll", "hold")

    def start(self, rng):
        return Score(0, 0)

    def allowed(self, score, hold):
        return not hold or score.at_risk > 0

    def step(self, score, hold, rng):
        if hold:
            return Score(score.banked + score.at_risk, 0), -1.0
        die = rng.integers(1, 7)
        if die == 1:
            return Score(score.banked, 0), -1.0
        if score.banked + score.at_risk + die >= self.goal:
            return Score(self.goal, 0), -1.0
        return Score(score.banked, score.at_risk + die), 0.0

    def is_terminal(self, score):
        return score.banked == self.goal


class Crossing(NamedTuple):
    cars: tuple[int, ...]
    green: int
    amber: int


class Junction(up.Problem):
    """Give the green light to one of three roads. Each change stops all traffic for two steps."""

    arrivals: tuple[float, ...] = (0.3, 0.2, 0.1)
    room: int = 11
    overflow_cost: float = 30.0

    actions = ("high street", "ring road", "lane")

    def start(self, rng):
        return Crossing((0, 0, 0), 0, 0)

    def step(self, state, road, rng):
        cars, cost = state.cars, float(sum(state.cars))
        if road == state.green and not state.amber:
            cars = up.put(cars, road, max(cars[road] - 1, 0))
        for i in range(3):
            if rng.bernoulli(self.arrivals[i]):
                if cars[i] < self.room:
                    cars = up.put(cars, i, cars[i] + 1)
                else:
                    cost += self.overflow_cost
        return Crossing(cars, road, int(road != state.green)), -cost


class Offer(NamedTuple):
    town: int
    destination: int
    grade: int


class Trucker(up.Problem):
    """Take a load, wait for another, or drive empty along a highway. Loads are rich in the west but lead east."""

    towns: int = 12
    rates: tuple[float, ...] = (1.0, 1.4, 2.0, 3.0)
    hourly_pay: float = 60.0
    fuel: float = 45.0

    actions = ("take", "wait", "west", "east")
    discount = 0.995

    def offer(self, town, rng):
        destination = max(rng.integers(0, self.towns), rng.integers(0, self.towns))
        return Offer(town, destination, rng.binomial(3, 0.65 - 0.55 * town / self.towns))

    def start(self, rng):
        return self.offer(self.towns // 2, rng)

    def step(self, offer, action, rng):
        if action == 1:
            return self.offer(offer.town, rng), -10.0, 2.0
        if action == 0:
            hours = 1.5 * abs(offer.destination - offer.town)
            profit = (self.hourly_pay * self.rates[offer.grade] - self.fuel) * hours
            return self.offer(offer.destination, rng), profit, hours + 2.0
        town = min(max(offer.town + (-1 if action == 2 else 1), 0), self.towns - 1)
        return self.offer(town, rng), -1.5 * self.fuel, 1.5


PROBLEMS = {"battery": Battery(), "pig": Pig(), "junction": Junction(), "trucker": Trucker()}


@cache
def best_reward(name):
    """The best reward of any policy."""
    return up.solve(PROBLEMS[name]).reward
