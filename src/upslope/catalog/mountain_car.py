"""The mountain car of Moore (1990), as in Gymnasium's MountainCar-v0 but with no time limit."""

import math
from typing import NamedTuple

from upslope.core.rng import Rng
from upslope.problem.contract import Problem

WALL, EDGE, GOAL, TOP_SPEED = -1.2, 0.6, 0.5, 0.07


class Car(NamedTuple):
    position: float
    velocity: float


class MountainCar(Problem):
    """Each step costs 1 until the car reaches the flag."""

    force: float = 0.001
    gravity: float = 0.0025

    actions = ("left", "coast", "right")
    bounds = ((WALL, EDGE), (-TOP_SPEED, TOP_SPEED))

    def start(self, rng: Rng) -> Car:
        return Car(rng.uniform(-0.6, -0.4), 0.0)

    def step(self, car: Car, action: int, rng: Rng) -> tuple[Car, float]:
        velocity = car.velocity + ((action - 1) * self.force - self.gravity * math.cos(3 * car.position))
        velocity = min(max(velocity, -TOP_SPEED), TOP_SPEED)
        position = min(max(car.position + velocity, WALL), EDGE)
        return Car(position, max(velocity, 0.0) if position == WALL else velocity), -1.0

    def is_terminal(self, car: Car) -> bool:
        return car.position >= GOAL and car.velocity >= 0.0
