"""The two puck worlds, after Baxter, Bartlett and Weaver (2001): a 100 × 100 arena and four diagonal thrusts."""

import math
from typing import NamedTuple

from upslope.core.rng import Rng
from upslope.problem.contract import Problem

SIDE, TICK = 100.0, 0.1
DIRECTIONS = ("south-west", "south-east", "north-west", "north-east")


class Puck(NamedTuple):
    x: float
    y: float
    vx: float
    vy: float
    target_x: float
    target_y: float
    steps: int  # since it was last put down


class FlatView(NamedTuple):
    x: float
    y: float
    vx: float
    vy: float
    dx: float  # to the target
    dy: float


class MountainView(NamedTuple):
    x: float
    y: float
    z: float
    vx: float
    vy: float
    vz: float
    dx: float
    dy: float
    dz: float


def slide(position: float, velocity: float, acceleration: float, restitution: float) -> tuple[float, float]:
    velocity += TICK * acceleration
    position += TICK * velocity
    if position < 0.0:
        return -position, -restitution * velocity
    if position > SIDE:
        return 2 * SIDE - position, -restitution * velocity
    return position, velocity


class Arena(Problem):
    thrust: float = 5.0
    drag: float = 0.005
    restitution: float = 0.9

    actions = DIRECTIONS

    def tick(self, puck: Puck, action: int, pull: float) -> Puck:
        braking = self.drag * math.sqrt(puck.vx * puck.vx + puck.vy * puck.vy)
        east, north = self.thrust * (2 * (action & 1) - 1), self.thrust * ((action & 2) - 1)
        x, vx = slide(puck.x, puck.vx, east - braking * puck.vx, self.restitution)
        y, vy = slide(puck.y, puck.vy, north + pull - braking * puck.vy, self.restitution)
        return puck._replace(x=x, y=y, vx=vx, vy=vy)


class PuckFlat(Arena):
    """A step is 0.1 s, and pays minus the distance to the target. Every 30 s puck and target are put down anew."""

    def start(self, rng: Rng) -> Puck:
        x, y, vx, vy = rng.uniform(0, SIDE), rng.uniform(0, SIDE), rng.uniform(-10, 10), rng.uniform(-10, 10)
        return Puck(x, y, vx, vy, rng.uniform(0, SIDE), rng.uniform(0, SIDE), 0)

    def observe(self, puck: Puck) -> FlatView:
        return FlatView(puck.x, puck.y, puck.vx, puck.vy, puck.target_x - puck.x, puck.target_y - puck.y)

    def step(self, puck: Puck, action: int, rng: Rng) -> tuple[Puck, float]:
        puck = self.tick(puck, action, 0.0)._replace(steps=puck.steps + 1)
        distance = math.sqrt((puck.target_x - puck.x) ** 2 + (puck.target_y - puck.y) ** 2)
        return (self.start(rng) if puck.steps == 300 else puck), -distance


def height(y: float) -> float:
    return 7.5 * (1 - math.cos(math.pi * (y - 50) / 25)) if 25 <= y <= 75 else 15.0


def slope(y: float) -> float:
    return 0.3 * math.pi * math.sin(math.pi * (y - 50) / 25) if 25 <= y <= 75 else 0.0


class PuckMountain(Arena):
    """A step is 1 s, and pays 100 on the northern plateau. Every 120 s the puck is put at rest on the valley floor."""

    thrust: float = 3.0
    gravity: float = 10.0

    def start(self, rng: Rng) -> Puck:
        return Puck(rng.uniform(0, SIDE), 50.0, 0.0, 0.0, 50.0, 87.5, 0)

    def observe(self, puck: Puck) -> MountainView:
        z, dx, dy = height(puck.y), puck.target_x - puck.x, puck.target_y - puck.y
        return MountainView(puck.x, puck.y, z, puck.vx, puck.vy, slope(puck.y) * puck.vy, dx, dy, 15.0 - z)

    def step(self, puck: Puck, action: int, rng: Rng) -> tuple[Puck, float]:
        for _ in range(10):
            puck = self.tick(puck, action, -self.gravity * slope(puck.y))
        reward = 100.0 if puck.y > 75 else 0.0
        return (self.start(rng) if puck.steps == 119 else puck._replace(steps=puck.steps + 1)), reward
