"""Problems with exact optima, written without sight of the default trainer. Only fab has influenced its design."""

import itertools
import math
from functools import cache
from typing import NamedTuple

import numpy as np

import upslope as up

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


class Bay(NamedTuple):
    first_pass: int
    at_furnace: int
    baking: int
    second_pass: int
    stepper_up: bool


class Fab(up.Problem):
    """Wafer lots visit a stepper, a batch furnace and the same stepper again. The stepper breaks down, and a firing
    costs the same however full it is. A step is one event of the uniformised chain."""

    room: int = 14
    furnace_slots: int = 5
    stepper_rates: tuple[float, ...] = (2.4, 2.0)
    furnace_rate: float = 0.3
    failure_rate: float = 0.02
    repair_rate: float = 0.15
    margin: float = 4000.0
    firing_cost: float = 2500.0
    holding: tuple[float, ...] = (8.0, 14.0, 22.0)  # before the first pass, between the passes, after the furnace

    actions = up.Choices(release=("no", "yes"), stepper=("first pass", "second pass"), furnace=("wait", "fire"))

    def start(self, rng):
        return Bay(0, 0, 0, 0, True)

    def step(self, bay, action, rng):
        first, waiting, baking, second, working = bay
        profit = -self.holding[0] * first - self.holding[1] * (waiting + baking) - self.holding[2] * second
        first = min(first + action.release, self.room)
        if action.furnace == 1 and baking == 0 and waiting > 0:
            baking = min(waiting, self.furnace_slots)
            waiting, profit = waiting - baking, profit - self.firing_cost
        pace = max(self.stepper_rates)
        event = rng.categorical((pace, self.furnace_rate, self.failure_rate, self.repair_rate))
        if event == 0 and working and rng.bernoulli(self.stepper_rates[action.stepper] / pace):
            if action.stepper == 0 and first > 0 and waiting < self.room:
                first, waiting = first - 1, waiting + 1
            elif action.stepper == 1 and second > 0:
                second, profit = second - 1, profit + self.margin
        elif event == 1 and second + baking <= self.room:
            second, baking = second + baking, 0
        elif event >= 2:
            working = event == 3
        return Bay(first, waiting, baking, second, working), profit


class Stores(NamedTuple):
    ready: int
    cores: int
    in_build: int


class Remanufacturer(up.Problem):
    """Meet the demand for gearboxes by building new ones, which takes a week, or by refurbishing returned cores,
    which is quick but may fail. Each line has a set-up cost, and they share labour. Money is in thousands."""

    room: int = 20
    core_room: int = 12
    demand: float = 3.0
    returns: float = 1.6
    labour: int = 10
    build_lot: int = 2
    refurbish_lot: int = 3
    refurbish_yield: float = 0.8
    price: float = 2.0
    set_ups: tuple[float, ...] = (2.5, 1.2)  # to build, to refurbish
    unit_costs: tuple[float, ...] = (1.0, 0.35)
    holding: tuple[float, ...] = (0.09, 0.04)  # for a gearbox, for a core
    disposal_cost: float = 0.3
    goodwill_cost: float = 0.6

    actions = up.Choices(build=5, refurbish=4)
    discount = 0.97

    def start(self, rng):
        return Stores(5, 2, 0)

    def allowed(self, stores, action):
        built, stripped = self.build_lot * action.build, self.refurbish_lot * action.refurbish
        fits = stores.ready + stores.in_build + built + stripped <= self.room
        return fits and stripped <= stores.cores and built + stripped <= self.labour

    def step(self, stores, action, rng):
        built, stripped = self.build_lot * action.build, self.refurbish_lot * action.refurbish
        ready = stores.ready + stores.in_build + rng.binomial(stripped, self.refurbish_yield)
        wanted = rng.binomial(6, self.demand / 6)
        sold = min(wanted, ready)
        cores = stores.cores - stripped + rng.binomial(3, self.returns / 3)
        dumped = max(cores - self.core_room, 0)
        cost = self.set_ups[0] * (built > 0) + self.set_ups[1] * (stripped > 0)
        cost += self.unit_costs[0] * built + self.unit_costs[1] * stripped
        cost += self.holding[0] * (ready - sold) + self.holding[1] * (cores - dumped)
        cost += self.disposal_cost * dumped + self.goodwill_cost * (wanted - sold)
        return Stores(ready - sold, cores - dumped, built), self.price * sold - cost


class Section(NamedTuple):
    roughness: int
    fouling: int
    tamper_near: bool


class Railway(up.Problem):
    """Keep a section of track level. Tamping crushes the ballast, so the track settles faster each time until it is
    cleaned or renewed. The tamper is cheap only while it is in the district. Time is in months."""

    roughest: int = 17
    foulest: int = 10
    settling: tuple[float, ...] = (0.1, 0.05)  # the chance on clean ballast, and what each grade of fouling adds
    speed_limit_at: int = 12
    ride_cost: float = 6.0
    delay_cost: float = 900.0
    closure_cost: float = 6000.0
    tamping_costs: tuple[float, ...] = (3500.0, 800.0)  # with the tamper far, near
    cleaning_cost: float = 7000.0
    renewal_cost: float = 16000.0
    tamper_moves: tuple[float, ...] = (0.12, 0.45)  # the chances that it comes, that it goes

    actions = ("run", "tamp", "clean ballast", "renew")

    def start(self, rng):
        return Section(2, 0, False)

    def step(self, section, action, rng):
        roughness, fouling, near = section
        if action == 0:
            cost = self.ride_cost * roughness**2 + self.delay_cost * (roughness >= self.speed_limit_at)
            cost += self.closure_cost * (roughness == self.roughest)
            roughness += rng.binomial(3, self.settling[0] + self.settling[1] * fouling)
            near = near != rng.bernoulli(self.tamper_moves[int(near)])
            return Section(min(roughness, self.roughest), fouling, near), -cost, 1.0
        if action == 1:
            months, cost = 0.05 if near else 0.2, self.tamping_costs[int(near)]
            roughness = min(roughness, fouling // 2 + rng.binomial(2, 0.5))
            fouling = min(fouling + 1, self.foulest)
        elif action == 2:
            months, cost = 0.25 + 0.25 * rng.binomial(2, 0.3), self.cleaning_cost
            fouling = fouling // 3
        else:
            months, cost = (0.75, 1.0, 2.5)[rng.categorical((0.5, 0.4, 0.1))], self.renewal_cost
            roughness, fouling = 0, 0
        return Section(roughness, fouling, near), -cost - self.closure_cost * months, months


class Worklist(NamedTuple):
    cases: tuple[int, ...]
    clock: int
    beds: int
    kit: int
    closed: bool


class Theatre(up.Problem):
    """Choose the next case for an operating theatre, or close for the day. Major cases need an intensive-care bed,
    a change of kit takes time, and no case may start unless it could end by the curfew. Time is in quarter hours."""

    booked: tuple[int, ...] = (4, 3, 2, 2)
    shortest: tuple[int, ...] = (2, 4, 6, 9)
    overruns: tuple[int, ...] = (1, 2, 4, 6)
    kits: tuple[int, ...] = (0, 1, 0, 1)
    tariffs: tuple[float, ...] = (6.0, 17.0, 33.0, 52.0)
    major_from: int = 2
    changeover: int = 2
    session: int = 34
    curfew: int = 44
    overtime_cost: float = 7.0
    cancellation_cost: float = 5.0
    bed_chance: float = 0.04  # that a bed comes free in a quarter hour

    actions = ("scope", "hernia", "bowel", "spine", "close")

    def start(self, rng):
        return Worklist(self.booked, 0, rng.integers(0, 3), 0, False)

    def least_time(self, day, case):
        return self.shortest[case] + self.changeover * int(self.kits[case] != day.kit)

    def allowed(self, day, case):
        if case == 4:
            return True
        has_bed = case < self.major_from or day.beds > 0
        return day.cases[case] > 0 and has_bed and day.clock + self.least_time(day, case) <= self.curfew

    def step(self, day, case, rng):
        if case == 4:
            return Worklist((0, 0, 0, 0), 0, 0, 0, True), -self.cancellation_cost * sum(day.cases)
        taken = self.least_time(day, case) + rng.binomial(self.overruns[case], 0.35)
        overtime = max(day.clock + taken - max(day.clock, self.session), 0)
        beds = day.beds - int(case >= self.major_from) + rng.bernoulli(1 - (1 - self.bed_chance) ** taken)
        cases = up.put(day.cases, case, day.cases[case] - 1)
        after = Worklist(cases, day.clock + taken, min(beds, 2), self.kits[case], False)
        return after, self.tariffs[case] - self.overtime_cost * overtime

    def is_terminal(self, day):
        return day.closed


PROBLEMS = {
    "mine": Mine(),
    "timber": Timber(),
    "crystalliser": Crystalliser(),
    "radio": Radio(),
    "fab": Fab(),
    "remanufacturer": Remanufacturer(),
    "railway": Railway(),
    "theatre": Theatre(),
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
