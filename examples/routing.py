"""Load balancing over unequal servers. A step is one event of the uniformised chain."""

from typing import NamedTuple

import upslope as up


class Backlog(NamedTuple):
    queues: tuple[int, ...]
    arriving: bool


class Routing(up.Problem):
    """Send each request to one of four unequal servers. Waiting costs a thousandth a request a step."""

    rates: tuple[float, ...] = (4.0, 2.0, 1.0, 0.5)
    arrival_rate: float = 5.5
    room: int = 9
    waiting_cost: float = 1e-3
    drop_cost: float = 0.15

    actions = 4

    def start(self, rng):
        return Backlog((0, 0, 0, 0), False)

    def step(self, state, server, rng):
        queues, cost = state.queues, self.waiting_cost * sum(state.queues)
        if state.arriving:
            if queues[server] < self.room:
                queues = up.put(queues, server, queues[server] + 1)
            else:
                cost += self.drop_cost
        event = rng.categorical((*self.rates, self.arrival_rate))
        if event < 4:
            queues = up.put(queues, event, max(queues[event] - 1, 0))
        return Backlog(queues, event == 4), -cost


def shortest_queue(backlog):
    """A rule to beat: join the shortest queue, and the faster server on a tie."""
    best = 0
    for server in range(1, 4):
        if backlog.queues[server] < backlog.queues[best]:
            best = server
    return best
