"""MushroomRL on mountain car with 10 tilings of 10 × 10. Prints SARSA(λ)'s steps a second, LSPI's seconds a round."""

import json
import time

import numpy as np
from mushroom_rl.algorithms.value import LSPI, SARSALambdaContinuous
from mushroom_rl.approximators.parametric import LinearApproximator
from mushroom_rl.core import Core, Environment, MDPInfo
from mushroom_rl.features import Features
from mushroom_rl.features.tiles import Tiles
from mushroom_rl.policy import EpsGreedy
from mushroom_rl.utils.parameters import Parameter
from mushroom_rl.utils.spaces import Box, Discrete

LOW, HIGH = np.array([-1.2, -0.07]), np.array([0.6, 0.07])


class MountainCar(Environment):
    def __init__(self):
        super().__init__(MDPInfo(Box(LOW, HIGH), Discrete(3), 1.0, 1000))

    def reset(self, state=None):
        self.state = np.array([np.random.uniform(-0.6, -0.4), 0.0])
        return self.state

    def step(self, action):
        position, velocity = self.state.tolist()
        velocity = min(max(velocity + (action[0] - 1) * 0.001 - 0.0025 * np.cos(3 * position), -0.07), 0.07)
        position = min(max(position + velocity, -1.2), 0.6)
        self.state = np.array([position, max(velocity, 0.0) if position == -1.2 else velocity])
        return self.state, -1.0, position >= 0.5, {}


car, features = MountainCar(), Features(tilings=Tiles.generate(10, [10, 10], LOW, HIGH))
shape = {"input_shape": (features.size,), "output_shape": (3,), "n_actions": 3}
sarsa = SARSALambdaContinuous(
    car.info, EpsGreedy(Parameter(0.05)), LinearApproximator, Parameter(0.01), 0.9, features, shape
)
began = time.perf_counter()
Core(sarsa, car).learn(n_steps=10_000, n_steps_per_fit=1, quiet=True)
rate = 10_000 / (time.perf_counter() - began)

# A tolerance this wide ends LSPI after one round.
lspi = LSPI(car.info, EpsGreedy(Parameter(1.0)), approximator_params=shape, epsilon=1e300, features=features)
samples = Core(lspi, car).evaluate(n_steps=10_000, quiet=True)
began = time.perf_counter()
lspi.fit(samples)
print(json.dumps([rate, time.perf_counter() - began]))
