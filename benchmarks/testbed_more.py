"""Six more problems with exact optima, for judging the default trainer."""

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


class Pipeline(NamedTuple):
    pallets_due: int
    warehouse: int
    on_van: int
    shelf: int  # negative for back orders
    weekday: int


class Distribution(up.Problem):
    """A warehouse buys pallets from an erratic supplier, one order at a time, and sends a shop cases by van."""

    demand: tuple[float, ...] = (1.2, 1.2, 1.6, 2.2, 3.0)
    pallet: int = 8
    warehouse_room: int = 48
    shelf_room: int = 14
    most_owed: int = 5
    delivery_chance: float = 0.35
    order_cost: float = 120.0
    van_cost: float = 25.0
    warehouse_holding: float = 1.0
    shelf_holding: float = 3.0
    back_order_cost: float = 30.0
    lost_sale_cost: float = 150.0

    actions = up.Choices(pallets=4, cases=7)

    def start(self, rng):
        return Pipeline(0, 16, 0, 6, 0)

    def allowed(self, stock, action):
        if action.cases > min(stock.warehouse, self.shelf_room - stock.shelf - stock.on_van):
            return False
        fits = stock.warehouse + self.pallet * action.pallets <= self.warehouse_room
        return action.pallets == 0 or (stock.pallets_due == 0 and fits)

    def step(self, stock, action, rng):
        warehouse, due = stock.warehouse - action.cases, stock.pallets_due + action.pallets
        if stock.pallets_due > 0 and rng.bernoulli(self.delivery_chance):
            warehouse, due = warehouse + self.pallet * due, 0
        shelf = stock.shelf + stock.on_van - rng.binomial(4, self.demand[stock.weekday] / 4)
        lost, shelf = max(-self.most_owed - shelf, 0), max(shelf, -self.most_owed)
        cost = self.order_cost * (action.pallets > 0) + self.van_cost * (action.cases > 0)
        cost += self.warehouse_holding * warehouse + self.shelf_holding * max(shelf, 0)
        cost += self.back_order_cost * max(-shelf, 0) + self.lost_sale_cost * lost
        return Pipeline(due, warehouse, action.cases, shelf, (stock.weekday + 1) % 5), -cost


class Cluster(NamedTuple):
    jobs: int
    running: int
    booting: int
    surge: bool


class Autoscaler(up.Problem):
    """Start and stop workers that are slow to boot. Surges last for hundreds of steps. Costs are in dollars."""

    room: int = 80
    workers: int = 8
    arrival_chances: tuple[float, ...] = (0.1, 0.42)
    surge_changes: tuple[float, ...] = (0.002, 0.005)
    finish_chance: float = 0.12
    boot_chance: float = 0.06
    worker_cost: float = 4e-4
    launch_cost: float = 4e-3
    waiting_cost: float = 4e-5
    drop_cost: float = 1e-2

    actions = ("stop one", "hold", "start one")

    def start(self, rng):
        return Cluster(0, 2, 0, False)

    def allowed(self, cluster, action):
        if action == 0:
            return cluster.running > 1
        return action == 1 or cluster.running + cluster.booting < self.workers

    def step(self, cluster, action, rng):
        running, booting = cluster.running - int(action == 0), cluster.booting + int(action == 2)
        jobs = cluster.jobs - rng.binomial(min(cluster.jobs, running), self.finish_chance)
        jobs += rng.binomial(2, self.arrival_chances[int(cluster.surge)])
        booted = rng.binomial(booting, self.boot_chance)
        surge = cluster.surge != rng.bernoulli(self.surge_changes[int(cluster.surge)])
        cost = self.worker_cost * (running + booting) + self.launch_cost * (action == 2)
        cost += self.waiting_cost * cluster.jobs + self.drop_cost * max(jobs - self.room, 0)
        return Cluster(min(jobs, self.room), running + booted, booting - booted, surge), -cost


PROBLEMS = {
    "battery": Battery(),
    "pig": Pig(),
    "junction": Junction(),
    "trucker": Trucker(),
    "distribution": Distribution(),
    "autoscaler": Autoscaler(),
}


@cache
def best_reward(name):
    """The best reward of any policy."""
    return up.solve(PROBLEMS[name]).reward
