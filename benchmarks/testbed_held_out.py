"""Six problems with exact optima that played no part in choosing the default trainer's settings."""

import itertools
import math
from functools import cache
from typing import NamedTuple

import numpy as np

import upslope as up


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


SOUND, PATCHED, BROKEN = 0, 1, 2


class Pit(NamedTuple):
    machines: tuple[int, ...]
    crew_at: int


class Mine(up.Problem):
    """One crew serves four excavators along a haul road. A patch is quick but soon fails; a rebuild may drag on.
    Time is in shifts, and a machine that fails during a job yields half of its output."""

    outputs: tuple[float, ...] = (9e4, 3e4, 5e4, 1.5e4)
    failure_rates: tuple[float, ...] = (0.02, 0.015, 0.03, 0.02)
    patched_hazard: float = 5.0
    travel_shifts: float = 0.5
    patch_cost: float = 2e4
    rebuild_cost: float = 2.5e5
    overhead: float = 6e4

    actions = up.Choices(machine=4, job=("stand by", "patch", "rebuild"))
    discount = 0.99

    def start(self, rng):
        return Pit((SOUND, PATCHED, SOUND, BROKEN), 0)

    def allowed(self, pit, action):
        condition = pit.machines[action.machine]
        return action.job == 0 or condition == BROKEN or (action.job == 2 and condition == PATCHED)

    def step(self, pit, action, rng):
        machines, shifts, profit = pit.machines, 1.0, 0.0
        if action.job == 1:
            shifts, profit = 0.5 + rng.binomial(2, 0.3), -self.patch_cost
        elif action.job == 2:
            shifts, profit = (2.0, 4.0, 12.0)[rng.categorical((0.5, 0.35, 0.15))], -self.rebuild_cost
        shifts += self.travel_shifts * abs(action.machine - pit.crew_at)
        for i in range(4):
            if action.job > 0 and i == action.machine:
                machines = up.put(machines, i, PATCHED if action.job == 1 else SOUND)
            elif machines[i] != BROKEN:
                rate = self.failure_rates[i] * (self.patched_hazard if machines[i] == PATCHED else 1.0)
                failed = rng.bernoulli(1 - math.exp(-rate * shifts))
                profit += self.outputs[i] * shifts * (0.5 if failed else 1.0)
                if failed:
                    machines = up.put(machines, i, BROKEN)
        return Pit(machines, action.machine), profit - self.overhead * shifts, shifts


class Landing(NamedTuple):
    stacks: int
    weeks_left: int
    market: int


class Timber(up.Problem):
    """Sell a season's logs at weekly second-price auctions, choosing the lot's size and its reserve price.
    Large lots draw fewer bidders, and what is left at the end goes for pulp."""

    stacks: int = 24
    weeks: int = 14
    mills: int = 4
    market_prices: tuple[float, ...] = (700.0, 850.0, 1050.0, 1300.0, 1600.0)
    lowest_reserve: float = 400.0
    reserve_step: float = 150.0
    listing_fee: float = 150.0
    pulp_price: float = 200.0

    actions = up.Choices(lot=6, reserve=10)

    def start(self, rng):
        return Landing(self.stacks, self.weeks, rng.integers(1, 4))

    def allowed(self, landing, action):
        return action.lot <= landing.stacks and (action.lot > 0 or action.reserve == 0)

    def step(self, landing, action, rng):
        stacks, income = landing.stacks, 0.0
        if action.lot > 0:
            # A mill's valuation of a stack is uniform between these two.
            low, high = 0.4 * self.market_prices[landing.market], 1.4 * self.market_prices[landing.market]
            floor = max(self.lowest_reserve + self.reserve_step * action.reserve, low)
            bids = rng.binomial(self.mills, (0.8 - 0.1 * action.lot) * max(high - floor, 0.0) / (high - low))
            income -= self.listing_fee
            if bids > 0:
                reserve = self.lowest_reserve + self.reserve_step * action.reserve
                price = reserve if bids == 1 else floor + (high - floor) * (bids - 1) / (bids + 1)
                stacks, income = stacks - action.lot, income + price * action.lot
        if landing.weeks_left == 1:
            income += self.pulp_price * stacks
        market = min(max(landing.market + rng.categorical((0.25, 0.5, 0.25)) - 1, 0), 4)
        return Landing(stacks, landing.weeks_left - 1, market), income

    def is_terminal(self, landing):
        return landing.stacks == 0 or landing.weeks_left == 0


class Batch(NamedTuple):
    temperature: int
    solids: int  # raw material not yet dissolved
    crystals: int
    hours_left: int


class Crystalliser(up.Problem):
    """Heat a batch until it dissolves, cool it, seed it and hold it while the crystals grow. Seeds melt if it is
    warm, and it crashes out if it is cold. Nothing pays but a batch finished in time."""

    charge: int = 3
    target: int = 4
    hours: int = 26
    hottest: int = 8
    dissolves_at: int = 6
    grows_at: tuple[int, ...] = (2, 4)  # from, to
    response: float = 0.8
    growth_chance: float = 0.5

    actions = ("heat", "hold", "cool", "seed")

    def start(self, rng):
        return Batch(rng.integers(1, 4), self.charge, 0, self.hours)

    def step(self, batch, action, rng):
        temperature, solids, crystals = batch.temperature, batch.solids, batch.crystals
        if action in (0, 2) and rng.bernoulli(self.response):
            temperature = min(max(temperature + 1 - action, 0), self.hottest)
        if temperature > self.grows_at[1]:
            crystals = 0
            if temperature >= self.dissolves_at and solids > 0:
                solids -= rng.bernoulli(0.5 + 0.15 * (temperature - self.dissolves_at))
        elif temperature < self.grows_at[0]:
            solids, crystals = self.charge, 0
        elif solids == 0 and crystals == 0:
            crystals = int(action == 3)
        elif solids == 0:
            crystals += rng.bernoulli(self.growth_chance * (1.0 if action == 1 else 0.3))
        return Batch(temperature, solids, crystals, batch.hours_left - 1), float(crystals == self.target)

    def is_terminal(self, batch):
        return batch.crystals == self.target or batch.hours_left == 0


class Link(NamedTuple):
    signal: int
    rate: int
    acknowledged: bool


class Receipt(NamedTuple):
    rate: int
    acknowledged: bool


class Radio(up.Problem):
    """Pick a bit rate for each frame over a fading link. The sender knows only its last rate and whether that
    frame got through. The reward is in bits a second."""

    bit_rates: tuple[float, ...] = (1e6, 2.2e6, 4e6)
    signal_needed: tuple[float, ...] = (-0.8, 1.5, 3.4)
    sharpness: float = 2.5
    fading: float = 0.04
    interference: float = 0.03  # the share of frames lost whatever the signal

    actions = ("slow", "medium", "fast")

    def start(self, rng):
        return Link(rng.integers(0, 6), 0, True)

    def observe(self, link):
        return Receipt(link.rate, link.acknowledged)

    def step(self, link, rate, rng):
        shortfall = self.signal_needed[rate] - link.signal
        through = rng.bernoulli((1 - self.interference) / (1 + math.exp(self.sharpness * shortfall)))
        drift = rng.categorical((self.fading, 1 - 2 * self.fading, self.fading)) - 1
        return Link(min(max(link.signal + drift, 0), 5), rate, through), self.bit_rates[rate] * through


PROBLEMS = {
    "distribution": Distribution(),
    "autoscaler": Autoscaler(),
    "mine": Mine(),
    "timber": Timber(),
    "crystalliser": Crystalliser(),
    "radio": Radio(),
}


@cache
def best_reward(name):
    """The best reward of any deterministic policy that acts on the current observation alone."""
    if name != "radio":
        return up.solve(PROBLEMS[name]).reward
    model, blank = up.build_model(PROBLEMS[name]), up.make_policy(PROBLEMS[name], up.Table())
    rates = 20.0 * np.eye(3)  # all but certain; wider scores leave some chains too nearly split to evaluate
    tables = itertools.product(rates, repeat=6)  # a last row, for unlisted observations, is never used
    policies = (blank.with_parameters(np.ravel([*rows, rates[0]])) for rows in tables)
    return max(up.evaluate(model, policy, exact=True).reward for policy in policies)
