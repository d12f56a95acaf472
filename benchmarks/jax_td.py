"""Linear TD(λ) on the mountain car with 10 tilings of 10 × 10, as one jitted scan: `jax_td.py LAM STEPS`."""

import json
import sys

import jax
import jax.numpy as jnp
from harness import timed

LAM, STEPS = float(sys.argv[1]), int(float(sys.argv[2]))
TILINGS, TILES, STEP_SIZE = 10, 10, 0.005
LOW, SPAN = jnp.array([-1.2, -0.07]), jnp.array([1.8, 0.14])
SHIFTS = jnp.outer(jnp.arange(TILINGS), jnp.array([1, 3])) % TILINGS / TILINGS


def tiles(car):
    cells = jnp.clip((car - LOW) / SPAN * (TILES - 1 + 1 / TILINGS) + SHIFTS, 0, TILES - 1).astype(jnp.int32)
    return (jnp.arange(TILINGS) * TILES + cells[:, 0]) * TILES + cells[:, 1]


def step(carry, start):
    (position, velocity), here, weights, trace = carry
    push = jnp.where(velocity >= 0, 0.001, -0.001)
    velocity = jnp.clip(velocity + push - 0.0025 * jnp.cos(3 * position), -0.07, 0.07)
    position = jnp.clip(position + velocity, -1.2, 0.6)
    velocity = jnp.where(position == -1.2, jnp.maximum(velocity, 0), velocity)
    going = (position < 0.5) | (velocity < 0)
    car = jnp.where(going, jnp.array([position, velocity]), jnp.array([start, 0.0]))
    there = tiles(car)
    error = -1 + going * weights[there].sum() - weights[here].sum()
    if LAM == 0:
        return (car, there, weights.at[here].add(STEP_SIZE * error), trace), None
    trace = trace.at[here].add(1.0)
    return (car, there, weights + STEP_SIZE * error * trace, LAM * going * trace), None


@jax.jit
def learn(key):
    car, zeros = jnp.array([-0.5, 0.0]), jnp.zeros(TILINGS * TILES**2)
    starts = jax.random.uniform(key, (STEPS,), minval=-0.6, maxval=-0.4)
    return jax.lax.scan(step, (car, tiles(car), zeros, zeros), starts)[0][2][tiles(car)].sum()


seconds, value = timed(lambda: float(learn(jax.random.key(0))))
print(json.dumps({"rate": STEPS / seconds, "value": value}))
