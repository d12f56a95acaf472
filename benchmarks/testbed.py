"""Eight varied problems with exact optima, for judging the default trainer."""

import itertools
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

import upslope as up

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"


class Buffers(NamedTuple):
    jobs: tuple[int, ...]


class Network(up.Problem):
    """Two job streams cross two stations in opposite directions (Rybko and Stolyar's layout).
    Each station picks a buffer to serve. A step is one event of the uniformised chain."""

    room: int = 9
    arrival_rate: float = 1.0
    service_rates: tuple[float, ...] = (5.0, 2.0, 4.0, 2.2)
    holding: tuple[float, ...] = (1.0, 1.5, 2.0, 1.0)
    loss_cost: float = 200.0

    actions = up.Choices(west=("new", "returning"), east=("new", "returning"))

    def start(self, rng):
        return Buffers((0, 0, 0, 0))

    def step(self, state, action, rng):
        jobs, cost = state.jobs, 0.0
        for i in range(4):
            cost += self.holding[i] * jobs[i]
        event = rng.categorical((self.arrival_rate, self.arrival_rate, *self.service_rates))
        if event < 2:
            entry = 2 * event
            if jobs[entry] == self.room:
                return state, -cost - self.loss_cost
            return Buffers(up.put(jobs, entry, jobs[entry] + 1)), -cost
        i = event - 2
        served = i == (3 if action.west else 0) or i == (1 if action.east else 2)
        if served and jobs[i] > 0:
            if i % 2 == 1:
                jobs = up.put(jobs, i, jobs[i] - 1)
            elif jobs[i + 1] < self.room:
                jobs = up.put(up.put(jobs, i, jobs[i] - 1), i + 1, jobs[i + 1] + 1)
        return Buffers(jobs), -cost


class Fridge(NamedTuple):
    old: int
    middle: int
    fresh: int
    weekday: int


class Platelets(up.Problem):
    """Order blood platelets, which come the next morning and keep for three days. The oldest are used first."""

    demand: tuple[float, ...] = (4.5, 4.0, 5.0, 4.0, 4.5, 1.5, 2.0)
    delivery_cost: float = 225.0
    holding_cost: float = 15.0
    waste_cost: float = 150.0
    shortage_cost: float = 600.0

    actions = 11
    discount = 0.98

    def start(self, rng):
        return Fridge(0, 2, 5, 0)

    def step(self, fridge, order, rng):
        wanted = rng.binomial(12, self.demand[fridge.weekday] / 12)
        wasted, wanted = max(fridge.old - wanted, 0), max(wanted - fridge.old, 0)
        old, wanted = max(fridge.middle - wanted, 0), max(wanted - fridge.middle, 0)
        middle, short = max(fridge.fresh - wanted, 0), max(wanted - fridge.fresh, 0)
        cost = self.waste_cost * wasted + self.shortage_cost * short + self.holding_cost * (old + middle)
        if order > 0:
            cost += self.delivery_cost
        return Fridge(old, middle, order, (fridge.weekday + 1) % 7), -cost


class Plant(NamedTuple):
    wear: tuple[int, ...]


class Turbines(up.Problem):
    """Three turbines wear, lose output and fail. Any overhaul stops the whole plant, so it pays to group them.
    Time is in weeks, and a capacity payment comes in whatever happens."""

    wear_chances: tuple[float, ...] = (0.2, 0.3, 0.45)
    failed: int = 9
    output: float = 3e5
    capacity_payment: float = 1e6
    call_out: float = 1.5e6
    overhaul: float = 4e5
    rebuild: float = 3e6

    actions = up.Choices(first=("run", "overhaul"), second=("run", "overhaul"), third=("run", "overhaul"))

    def start(self, rng):
        return Plant((0, 0, 0))

    def step(self, plant, action, rng):
        wear, chosen = plant.wear, (action.first, action.second, action.third)
        if sum(chosen) > 0:
            cost, weeks = self.call_out, 0.5
            for i in range(3):
                if chosen[i]:
                    cost += self.rebuild if wear[i] == self.failed else self.overhaul
                    weeks += 3.0 if wear[i] == self.failed else 0.25
                    wear = up.put(wear, i, 0)
            return Plant(wear), self.capacity_payment * weeks - cost, weeks
        income = self.capacity_payment
        for i in range(3):
            if wear[i] < self.failed:
                income += self.output * (1 - 0.03 * wear[i])
                wear = up.put(wear, i, min(wear[i] + rng.binomial(2, self.wear_chances[i] / 2), self.failed))
        return Plant(wear), income, 1.0


class Vat(NamedTuple):
    fouling: int
    cloudiness: int
    sour: int


class Sample(NamedTuple):
    cloudiness: int
    sour: int


class Brewery(up.Problem):
    """Brew or clean a vat whose fouling is hidden. The brewer sees only two noisy tests of the last batch."""

    batch_values: tuple[float, ...] = (10.0, 9.0, 6.0, 0.0, -8.0)
    cloud_chances: tuple[float, ...] = (0.08, 0.2, 0.45, 0.7, 0.85)
    sour_chances: tuple[float, ...] = (0.05, 0.1, 0.3, 0.6, 0.8)
    fouling_chance: float = 0.2
    cleaning_cost: float = 22.0

    actions = ("brew", "clean")

    def start(self, rng):
        return Vat(0, 0, 0)

    def observe(self, vat):
        return Sample(vat.cloudiness, vat.sour)

    def step(self, vat, clean, rng):
        if clean:
            fouling, reward = 0, -self.cleaning_cost
        else:
            fouling, reward = min(vat.fouling + rng.bernoulli(self.fouling_chance), 4), self.batch_values[vat.fouling]
        cloudiness, sour = rng.binomial(3, self.cloud_chances[fouling]), rng.bernoulli(self.sour_chances[fouling])
        return Vat(fouling, cloudiness, int(sour)), reward


MOVES = ((0, 1), (1, 0), (0, -1), (-1, 0))


class Robot(NamedTuple):
    x: int
    y: int
    loaded: bool


class Courier(up.Problem):
    """A robot on a slippery floor fetches a parcel from behind a wall and brings it back. Only delivery pays."""

    size: int = 9
    wall: int = 4
    door: int = 6
    slip: float = 0.15

    actions = ("north", "east", "south", "west")
    discount = 0.98

    def start(self, rng):
        return Robot(rng.integers(0, self.wall), rng.integers(0, self.size), False)

    def step(self, robot, heading, rng):
        dx, dy = MOVES[rng.integers(0, 4) if rng.bernoulli(self.slip) else heading]
        x, y = robot.x + dx, robot.y + dy
        if not (0 <= x < self.size and 0 <= y < self.size) or (x == self.wall and y != self.door):
            return robot, 0.0
        moved = Robot(x, y, robot.loaded or (x == self.size - 2 and y == 1))
        return moved, 1.0 if self.is_terminal(moved) else 0.0

    def is_terminal(self, robot):
        return robot.loaded and robot.x == 1 and robot.y == 1


class Sea(NamedTuple):
    shoals: int
    good_price: bool


class Fishery(up.Problem):
    """How many boats to send out. The stock and the price drift over hundreds of steps, so greed pays for long."""

    capacity: int = 200
    growth: float = 0.004
    catch_rate: float = 0.001
    prices: tuple[float, ...] = (60.0, 140.0)
    price_change: float = 0.004
    boat_cost: float = 2.0

    actions = 5

    def start(self, rng):
        return Sea(self.capacity // 2, False)

    def step(self, sea, boats, rng):
        born = rng.bernoulli(self.growth * (sea.shoals + 2) * (1 - sea.shoals / self.capacity))
        caught = rng.bernoulli(self.catch_rate * boats * sea.shoals)
        income = self.prices[int(sea.good_price)] * caught - self.boat_cost * boats
        return Sea(sea.shoals + born - caught, sea.good_price != rng.bernoulli(self.price_change)), income


PROBLEMS = {
    "network": Network(),
    "routing": up.load_problem(EXAMPLES / "routing.py"),
    "platelets": Platelets(),
    "turbines": Turbines(),
    "fares": up.load_problem(EXAMPLES / "fares.py"),
    "brewery": Brewery(),
    "courier": Courier(),
    "fishery": Fishery(),
}


@cache
def best_reward(name):
    """The best reward of any policy that acts on the current observation alone."""
    if name != "brewery":
        return up.solve(PROBLEMS[name]).reward
    model, blank = up.build_model(PROBLEMS[name]), up.make_policy(PROBLEMS[name], up.Table())
    brew, clean = (100.0, 0.0), (0.0, 100.0)  # scores so far apart that the choice is certain
    tables = itertools.product((brew, clean), repeat=8)  # a last row, for unlisted observations, is never used
    return max(up.evaluate(model, blank.with_parameters(np.ravel([*rows, brew])), exact=True).reward for rows in tables)
