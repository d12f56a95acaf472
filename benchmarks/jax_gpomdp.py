"""GPOMDP in JAX on the same problems: jit, scan, float32, and each of the natural ways to form the gradient.

`python jax_gpomdp.py HIDDEN DEVICES` prints each form's best steps a second over batch sizes; HIDDEN 0 is call
admission. With one device XLA spreads the work over the cores itself; with several, each runs its share of the lanes.
"""

import json
import os
import sys
import time

if __name__ == "__main__":
    os.environ["XLA_FLAGS"] = f"--xla_force_host_platform_device_count={sys.argv[2]}"

import jax
import jax.numpy as jnp

BETA, ROWS = 0.95, 128


class CallAdmission:
    uniforms = 1

    def first(self, batch):
        return jnp.zeros((3, batch)), jnp.zeros((3, batch))

    def parameters(self):
        return jnp.full(3, 8.0)

    def log_chances(self, theta, state):
        calls, asking = state
        used = calls.sum(0)
        score = jnp.where((asking.sum(0) > 0) & (used < 10), 1.5 * ((theta[:, None] * asking).sum(0) - used), -1e9)
        return jnp.stack([jax.nn.log_sigmoid(-score), jax.nn.log_sigmoid(score)])

    def step(self, state, action, uniforms, row):
        calls, asking = state
        calls = calls + action * asking
        reward = action * (asking[0] + 2 * asking[1] + 4 * asking[2])
        point = uniforms[0] * 10.8
        first = 4.8 + 0.6 * calls[0]
        second = first + 0.5 * calls[1]
        third = second + 0.4 * calls[2]

        def between(*edges):
            return jnp.stack([(edges[i] <= point) & (point < edges[i + 1]) for i in range(3)]).astype(jnp.float32)

        return (calls - between(4.8, first, second, third), between(0.0, 1.8, 3.4, 4.8)), reward


class PuckFlat:
    uniforms = 0  # All lanes are put down together, so the redraw is one branch in 300 steps.

    def __init__(self, hidden):
        self.hidden = hidden

    def first(self, batch, key=0):
        u = jax.random.uniform(jax.random.key(key), (6, batch))
        return 100 * u[:2], 20 * u[2:4] - 10, 100 * u[4:]

    def parameters(self):
        first = 0.3 * jax.random.normal(jax.random.key(1), (self.hidden, 6))
        return first, jnp.zeros((self.hidden, 1)), jnp.zeros((4, self.hidden)), jnp.zeros((4, 1))

    def log_chances(self, theta, state):
        position, velocity, target = state
        seen = jnp.concatenate([position / 30 - 1.7, velocity / 5, (target - position) / 40])
        return jax.nn.log_softmax(theta[2] @ jnp.tanh(theta[0] @ seen + theta[1]) + theta[3], axis=0)

    def step(self, state, action, uniforms, row):
        position, velocity, target = state
        thrust = 5.0 * jnp.stack([2 * (action & 1) - 1, (action & 2) - 1])
        velocity = velocity + 0.1 * (thrust - 0.005 * jnp.sqrt((velocity**2).sum(0)) * velocity)
        position = position + 0.1 * velocity
        velocity = jnp.where((position < 0) | (position > 100), -0.9 * velocity, velocity)
        position = jnp.where(position > 100, 200 - position, jnp.abs(position))
        reward = -jnp.sqrt(((target - position) ** 2).sum(0))
        moved = (position, velocity, target)
        return jax.lax.cond(row % 300 == 299, lambda: self.first(len(action), row), lambda: moved), reward


def advance(problem, theta, state, uniforms, row):
    chances = jnp.exp(problem.log_chances(theta, state))
    action = (jnp.cumsum(chances, 0)[:-1] <= uniforms[-1]).sum(0)
    return action, *problem.step(state, action, uniforms, row)


def taken(problem, theta, state, action):
    logs = problem.log_chances(theta, state)
    return jnp.where(jnp.arange(len(logs))[:, None] == action, logs, 0.0).sum(0)


def by_blocks(problem, theta, state, uniforms, rows):
    """Roll a block, sum its rewards backwards, and differentiate once. It drops the trace between blocks."""

    def forward(state, inputs):
        action, following, reward = advance(problem, theta, state, *inputs)
        return following, (state, action, reward)

    state, (states, actions, rewards) = jax.lax.scan(forward, state, (uniforms, rows))
    _, returns = jax.lax.scan(
        lambda later, r: (r + BETA * later,) * 2, jnp.zeros_like(rewards[0]), rewards, reverse=True
    )

    def add(total, inputs):
        slope = jax.grad(lambda theta: taken(problem, theta, inputs[0], inputs[1]) @ inputs[2])(theta)
        return jax.tree.map(jnp.add, total, slope), None

    return state, jax.lax.scan(add, jax.tree.map(jnp.zeros_like, theta), (states, actions, returns))[0], rewards.mean()


def by_traces(problem, theta, state, uniforms, rows):
    """One fused scan that keeps a trace for each lane."""

    def score(state, action):
        lane = jax.tree.map(lambda x: x[:, None], state)
        return jax.grad(lambda theta: taken(problem, theta, lane, action[None])[0])(theta)

    def forward(carry, inputs):
        state, trace, total = carry
        action, following, reward = advance(problem, theta, state, *inputs)
        trace = jax.tree.map(lambda z, s: BETA * z + s, trace, jax.vmap(score, (1, 0), -1)(state, action))
        return (following, trace, jax.tree.map(lambda t, z: t + z * reward, total, trace)), reward.mean()

    zeros = jax.tree.map(lambda p: jnp.zeros((*p.shape, uniforms.shape[-1])), theta)
    (state, _, total), rewards = jax.lax.scan(forward, (state, zeros, zeros), (uniforms, rows))
    return state, jax.tree.map(lambda t: t.sum(-1), total), rewards.mean()


def rate(problem, form, batch, seconds=0.5):
    def block(state, index, device):
        key = jax.random.fold_in(jax.random.key(device, impl="rbg"), index)
        uniforms = jax.random.uniform(key, (ROWS, problem.uniforms + 1, batch))
        return form(problem, problem.parameters(), state, uniforms, index * ROWS + jnp.arange(ROWS))

    devices = jnp.arange(jax.device_count())
    run = jax.pmap(block, in_axes=(0, None, 0))
    state = jax.tree.map(lambda x: jnp.stack([x] * len(devices)), problem.first(batch))
    for index in range(2):
        state, _, _ = jax.block_until_ready(run(state, index, devices))
    began, blocks = time.perf_counter(), 0
    while time.perf_counter() - began < seconds:
        blocks += 1
        state, _, reward = jax.block_until_ready(run(state, blocks + 1, devices))
    return blocks * ROWS * batch * len(devices) / (time.perf_counter() - began), float(reward.mean())


if __name__ == "__main__":
    chosen = CallAdmission() if sys.argv[1] == "0" else PuckFlat(int(sys.argv[1]))
    best = {
        form.__name__: max(rate(chosen, form, batch) for batch in batches)
        for form, batches in ((by_blocks, (128, 512, 2048, 8192)), (by_traces, (32, 128, 512, 2048)))
    }
    print(json.dumps(best))
