"""The car on a hill, after Moore and Atkeson (1995) and Gordon (1995). It arrives in 19 steps at best."""

import math

from upslope.catalog.mountain_car import Car
from upslope.core.rng import Rng
from upslope.problem.contract import Problem

TICK, TICKS, TOP_SPEED = 0.01, 10, 3.0


def slope_and_bend(position: float) -> tuple[float, float]:
    """H′ and H″, where the height H is p² + p for p < 0, else p / √(1 + 5p²)."""
    if position < 0.0:
        return 2 * position + 1, 2.0
    spread = 1 + 5 * position * position
    slope = 1 / (spread * math.sqrt(spread))
    return slope, -15 * position * slope / spread


class HillCar(Problem):
    """A step is 0.1 s and costs 1. The engine is too weak to climb without backing up first."""

    thrust: float = 4.0
    gravity: float = 9.81

    actions = ("back", "forward")
    bounds = ((-1.0, 1.0), (-TOP_SPEED, TOP_SPEED))

    def start(self, rng: Rng) -> Car:
        return Car(-0.5, 0.0)

    def step(self, car: Car, action: int, rng: Rng) -> tuple[Car, float]:
        position, velocity = car
        for _ in range(TICKS):
            slope, bend = slope_and_bend(position)
            force = self.thrust * (2 * action - 1) - self.gravity * slope - velocity * velocity * slope * bend
            velocity = min(max(velocity + TICK * force / (1 + slope * slope), -TOP_SPEED), TOP_SPEED)
            position += TICK * velocity
            if position < -1.0:
                position, velocity = -1.0, 0.0
        return Car(position, velocity), -1.0

    def is_terminal(self, car: Car) -> bool:
        return car.position > 1.0
