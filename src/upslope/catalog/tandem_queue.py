"""Two queues in a row, uniformised, where the first server can work faster at a cost."""

from typing import NamedTuple

from upslope.core.rng import Rng
from upslope.problem.contract import Problem


class Queues(NamedTuple):
    first: int
    second: int


class TandemQueue(Problem):
    capacity: int = 299
    arrival_rate: float = 1.0
    first_rates: tuple[float, float] = (0.8, 1.5)
    second_rate: float = 1.1
    holding: tuple[float, float] = (1.0, 2.0)
    speed_cost: float = 10.0

    actions = ("slow", "fast")

    def start(self, rng: Rng) -> Queues:
        return Queues(0, 0)

    def step(self, queues: Queues, fast: int, rng: Rng) -> tuple[Queues, float]:
        first, second = queues
        fastest, serving = max(self.first_rates), self.first_rates[fast]
        event = rng.categorical((self.arrival_rate, serving, self.second_rate, fastest - serving))
        cost = self.holding[0] * first + self.holding[1] * second + self.speed_cost * fast
        if event == 0 and first < self.capacity:
            first += 1
        elif event == 1 and first > 0 and second < self.capacity:
            first, second = first - 1, second + 1
        elif event == 2 and second > 0:
            second -= 1
        return Queues(first, second), -cost / (self.arrival_rate + fastest + self.second_rate)
