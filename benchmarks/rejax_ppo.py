"""rejax's PPO on CartPole-v1: `python benchmarks/rejax_ppo.py SEED [STEPS]` prints JSON.

The settings are those in rejax's configs/gymnax/cartpole.yaml. `seconds` leaves out compiling and evaluation, and
`reward` is rejax's own evaluation of the final policy: the mean of 128 episodes with sampled actions.
It needs an older Gymnasium, so give it an environment of its own: `pip install rejax==0.1.3 "gymnax<1"`.
"""

import argparse
import json
import time

import jax
from rejax import PPO

SETTINGS = {
    "env": "CartPole-v1",
    "agent_kwargs": {"activation": "tanh"},
    "num_envs": 5,
    "num_steps": 100,
    "num_epochs": 5,
    "num_minibatches": 5,
    "learning_rate": 0.00075,
    "max_grad_norm": 0.5,
    "gamma": 0.99,
    "gae_lambda": 0.95,
    "clip_eps": 0.2,
    "ent_coef": 0.01,
    "vf_coef": 0.5,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=int)
    parser.add_argument("steps", type=lambda text: int(float(text)), nargs="?", default=100_000)
    given = parser.parse_args()
    ppo = PPO.create(**SETTINGS, total_timesteps=given.steps, eval_freq=given.steps, skip_initial_evaluation=True)
    unevaluated = ppo.replace(eval_callback=lambda *_: ())
    training, evaluation = jax.random.split(jax.random.PRNGKey(given.seed))
    train = jax.jit(unevaluated.train).lower(training).compile()
    began = time.perf_counter()
    state, _ = jax.block_until_ready(train(training))
    seconds = time.perf_counter() - began
    _, returns = ppo.eval_callback(ppo, state, evaluation)
    figures = {"steps": int(state.global_step), "seconds": seconds, "reward": float(returns.mean())}
    print(json.dumps({"env": SETTINGS["env"], "seed": given.seed} | figures))


if __name__ == "__main__":
    main()
