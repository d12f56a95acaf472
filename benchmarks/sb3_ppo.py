"""Stable-Baselines3's PPO: `python benchmarks/sb3_ppo.py ENV SEED [STEPS]` prints JSON.

ENV is CartPole-v1, Acrobot-v1 or Pendulum-v1, trained with the settings in the RL Zoo's hyperparams/ppo.yml; or
`upslope:PROBLEM`, trained through `up.to_gym` with the CartPole settings and set beside random play.
`reward` is the mean of 20 deterministic episodes, and `seconds` counts training alone.
"""

import argparse
import json
import time

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecNormalize

EPISODES, EVALUATION_SEED = 20, 1_000_000


def falling(start):
    return lambda remaining: start * remaining


# Environments, steps, whether to normalise, and PPO's arguments.
ZOO = {
    "CartPole-v1": (
        8,
        100_000,
        False,
        {
            "n_steps": 32,
            "batch_size": 256,
            "gae_lambda": 0.8,
            "gamma": 0.98,
            "n_epochs": 20,
            "learning_rate": falling(1e-3),
            "clip_range": falling(0.2),
        },
    ),
    "Acrobot-v1": (16, 1_000_000, True, {"n_steps": 256, "gae_lambda": 0.94, "gamma": 0.99, "n_epochs": 4}),
    "Pendulum-v1": (
        4,
        100_000,
        False,
        {
            "n_steps": 1024,
            "gae_lambda": 0.95,
            "gamma": 0.9,
            "n_epochs": 10,
            "learning_rate": 1e-3,
            "clip_range": 0.2,
            "use_sde": True,
            "sde_sample_freq": 4,
        },
    ),
}


def train(env, seed, steps, count, usual_steps, normalise, settings):
    envs, test = make_vec_env(env, count, seed), make_vec_env(env, 1, EVALUATION_SEED + seed)
    if normalise:
        envs = VecNormalize(envs, gamma=settings["gamma"])
        test = VecNormalize(test, training=False, norm_reward=False)
        test.obs_rms = envs.obs_rms
    model = PPO("MlpPolicy", envs, seed=seed, device="cpu", **settings)
    began = time.perf_counter()
    model.learn(steps or usual_steps)
    seconds = time.perf_counter() - began
    reward, _ = evaluate_policy(model, test, EPISODES, deterministic=True)
    return {"steps": model.num_timesteps, "seconds": seconds, "reward": float(reward)}


def random_reward(env, seed):
    env.action_space.seed(seed)
    env.reset(seed=EVALUATION_SEED + seed)
    totals = np.zeros(EPISODES)
    for episode in range(EPISODES):
        ended = False
        while not ended:
            _, reward, terminated, truncated, _ = env.step(env.action_space.sample())
            totals[episode] += reward
            ended = terminated or truncated
        env.reset()
    return totals.mean()


def train_exported(problem, seed, steps):
    import upslope as up

    world = up.prepare(problem)

    def make():
        return up.to_gym(world, max_episode_steps=1000)  # A poor policy may never end an episode.

    count, usual_steps, _, settings = ZOO["CartPole-v1"]
    # A user's observations and rewards come at any scale, so normalise them.
    return train(make, seed, steps, count, usual_steps, True, settings) | {"random": random_reward(make(), seed)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("env")
    parser.add_argument("seed", type=int)
    parser.add_argument("steps", type=lambda text: int(float(text)), nargs="?")
    parser.add_argument("--threads", type=int, default=1, help="PyTorch's threads")
    given = parser.parse_args()
    torch.set_num_threads(given.threads)
    if given.env.startswith("upslope:"):
        figures = train_exported(given.env.removeprefix("upslope:"), given.seed, given.steps)
    elif given.env in ZOO:
        figures = train(given.env, given.seed, given.steps, *ZOO[given.env])
    else:
        parser.error(f"choose from {', '.join(ZOO)} or upslope:PROBLEM")
    print(json.dumps({"env": given.env, "seed": given.seed} | figures))


if __name__ == "__main__":
    main()
