"""The cart and pole of Barto, Sutton and Anderson (1983), as in Gymnasium's CartPole-v1."""

import math
from typing import NamedTuple

from upslope.core.rng import Rng
from upslope.problem.contract import Problem

TICK, EDGE, TILT, JITTER = 0.02, 2.4, 12 * 2 * math.pi / 360, 0.05


class Cart(NamedTuple):
    position: float
    velocity: float
    angle: float
    spin: float


class Trial(NamedTuple):
    cart: Cart
    steps: int


class CartPole(Problem):
    """Each step pays 1, until the pole tilts past 12°, the cart leaves the track, or the steps run out."""

    gravity: float = 9.8
    cart_mass: float = 1.0
    pole_mass: float = 0.1
    half_length: float = 0.5
    force: float = 10.0
    max_steps: int = 500

    actions = ("left", "right")

    def start(self, rng: Rng) -> Trial:
        position, velocity = rng.uniform(-JITTER, JITTER), rng.uniform(-JITTER, JITTER)
        return Trial(Cart(position, velocity, rng.uniform(-JITTER, JITTER), rng.uniform(-JITTER, JITTER)), 0)

    def observe(self, trial: Trial) -> Cart:
        return trial.cart

    def step(self, trial: Trial, action: int, rng: Rng) -> tuple[Trial, float]:
        position, velocity, angle, spin = trial.cart
        cos, sin = math.cos(angle), math.sin(angle)
        mass, moment = self.pole_mass + self.cart_mass, self.pole_mass * self.half_length
        push = (self.force * (2 * action - 1) + moment * (spin * spin) * sin) / mass
        turning = (self.gravity * sin - cos * push) / (self.half_length * (4 / 3 - self.pole_mass * (cos * cos) / mass))
        speeding = push - moment * turning * cos / mass
        cart = Cart(position + TICK * velocity, velocity + TICK * speeding, angle + TICK * spin, spin + TICK * turning)
        return Trial(cart, trial.steps + 1), 1.0

    def is_terminal(self, trial: Trial) -> bool:
        return abs(trial.cart.position) > EDGE or abs(trial.cart.angle) > TILT or trial.steps >= self.max_steps
