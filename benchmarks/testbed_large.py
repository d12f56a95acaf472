"""Two problems too large to enumerate, each with the rule that a learned policy must beat."""

from typing import NamedTuple

import numpy as np

import upslope as up
from upslope.catalog.lost_sales import LostSales

LOST_SALES = LostSales(lead_time=10)


def capped_base_stock(level, cap):
    """Order up to `level` units on hand and on the way, but at most `cap` a day."""

    def rule(shelf):
        return max(0, min(cap, level - sum(shelf.stock)))

    return rule


def best_capped_base_stock(problem=LOST_SALES, seed=0, days=4000, runs=200):
    """The best (level, cap), with every pair facing the same demands.

    The search simulates all pairs at once in NumPy, so that no rule is compiled. Score the winner with `up.compare`.
    """
    top, mean = problem.largest_position, round(problem.demand)
    caps = range(max(mean - 1, 1), min(mean + 3, problem.largest_order) + 1)
    pairs = [(level, cap) for level in range(2 * top // 3, top + 1) for cap in caps]
    levels, limits = np.array(pairs, np.int32).T[:, :, None]
    coming = np.zeros((problem.lead_time, len(pairs), runs), np.int32)
    stock, position, held, lost = np.zeros((4, len(pairs), runs), np.int32)
    warm_up = 20 * problem.lead_time
    demands = np.random.default_rng(seed).poisson(problem.demand, (warm_up + days, runs)).astype(np.int32)
    for day, wanted in enumerate(demands):
        slot = day % problem.lead_time
        stock += coming[slot]
        coming[slot] = np.minimum(levels - position, limits)
        sold = np.minimum(stock, wanted)
        stock -= sold
        position += coming[slot] - sold
        if day >= warm_up:
            held += stock
            lost += wanted - sold
    return pairs[np.argmin(problem.holding * held.sum(axis=1) + problem.penalty * lost.sum(axis=1))]


TYPES, GROUPS = 4, 5

# Calls a minute that an agent of each group (a row) finishes, by type of call; 0 without the skill.
SPEEDS = (
    (0.25, 0.0, 0.0, 0.0),
    (0.0, 0.2, 0.0, 0.0),
    (0.2, 0.0, 0.16, 0.0),
    (0.0, 0.16, 0.0, 0.125),
    (0.16, 0.14, 0.125, 0.1),
)


class Floor(NamedTuple):
    waiting: tuple[int, ...]  # by type
    free: tuple[int, ...]  # by group
    talking: tuple[int, ...]  # at TYPES * group + type


class CallCentre(up.Problem):
    """Thirty agents in five skill groups answer four types of impatient caller. Time is in minutes.
    An action connects a waiting caller to a free agent, which takes no time, or waits for the next event."""

    agents: tuple[int, ...] = (7, 6, 6, 5, 6)
    arrival_rates: tuple[float, ...] = (2.0, 1.5, 0.9, 0.6)
    abandon_rates: tuple[float, ...] = (0.5, 0.4, 0.3, 0.25)
    waiting_costs: tuple[float, ...] = (1.0, 1.0, 2.0, 3.0)
    abandon_costs: tuple[float, ...] = (4.0, 5.0, 10.0, 16.0)

    actions = 1 + TYPES * GROUPS  # wait, then 1 + TYPES * group + type

    def start(self, rng):
        return Floor((0,) * TYPES, self.agents, (0,) * (TYPES * GROUPS))

    def allowed(self, floor, action):
        if action == 0:
            return True
        group, kind = divmod(action - 1, TYPES)
        return SPEEDS[group][kind] > 0 and floor.free[group] > 0 and floor.waiting[kind] > 0

    def step(self, floor, action, rng):
        waiting, free, talking = floor
        if action > 0:
            pair = action - 1
            group, kind = divmod(pair, TYPES)
            waiting, free = up.put(waiting, kind, waiting[kind] - 1), up.put(free, group, free[group] - 1)
            return Floor(waiting, free, up.put(talking, pair, talking[pair] + 1)), 0.0, 0.0
        total, cost = 0.0, 0.0
        for event in range(TYPES * (2 + GROUPS)):
            total += self.rate(floor, event)
        for kind in range(TYPES):
            cost += self.waiting_costs[kind] * waiting[kind] / total
        event, left = 0, rng.random() * total
        for candidate in range(TYPES * (2 + GROUPS)):
            rate = self.rate(floor, candidate)
            if rate > 0 and left >= 0:
                event, left = candidate, left - rate
        row, kind = divmod(event, TYPES)
        if row == 0:
            waiting = up.put(waiting, kind, waiting[kind] + 1)
        elif row == 1:
            waiting = up.put(waiting, kind, waiting[kind] - 1)
            cost += self.abandon_costs[kind]
        else:
            pair = event - 2 * TYPES
            free, talking = up.put(free, row - 2, free[row - 2] + 1), up.put(talking, pair, talking[pair] - 1)
        return Floor(waiting, free, talking), -cost, 1 / total

    def rate(self, floor, event):
        """Events come in rows of one for each type: arrivals, abandonments, then each group's completions."""
        row, kind = divmod(event, TYPES)
        if row == 0:
            return self.arrival_rates[kind]
        if row == 1:
            return self.abandon_rates[kind] * floor.waiting[kind]
        return SPEEDS[row - 2][kind] * floor.talking[event - 2 * TYPES]


CALL_CENTRE = CallCentre()


def priority(floor):
    """Answer the dearest type of call first, with the most specialised free agent who can take it."""
    for kind in range(TYPES - 1, -1, -1):
        for group in range(GROUPS):
            if floor.waiting[kind] > 0 and floor.free[group] > 0 and SPEEDS[group][kind] > 0:
                return 1 + TYPES * group + kind
    return 0
