"""Default settings on Gymnasium beside Stable-Baselines3, and the built-in cartpole beside rejax.

REJAX_PYTHON names an interpreter that has rejax, whose pins conflict with Gymnasium's.
"""

import json
import os
import statistics
import tempfile

import gymnasium as gym
from harness import HERE, UPSLOPE, report, run, script, timed

import upslope as up

SEEDS = range(int(os.environ.get("SEEDS", 10)))
BARS = {"CartPole-v1": 475, "Pendulum-v1": -250, "Acrobot-v1": -100}


def played(name, policy, episodes=30):
    env, agent, total = gym.make(name), policy.start(0), 0.0
    for seed in range(episodes):
        seen, over = env.reset(seed=seed)[0], False
        while not over:
            seen, reward, terminated, truncated, _ = env.step(agent.act(seen))
            total, over = total + reward, terminated or truncated
    return total / episodes


def environment(name, bar, out):
    run([*UPSLOPE, "train", f"gym:{name}", "--steps", "2e4"])  # warms the cache
    seconds, scores = [], []
    for seed in SEEDS:
        command = [*UPSLOPE, "train", f"gym:{name}", "--seed", str(seed), "--out", out]
        seconds.append(timed(lambda command=command: run(command), 1)[0])
        scores.append(played(name, up.load_policy(out)))
    reached = f"{sum(score >= bar for score in scores)} of {len(scores)} reach {bar}, worst {min(scores):.0f}"
    peer, figures = timed(lambda: script("sb3_ppo.py", name, 0), 1)
    ours = f"median {statistics.median(seconds):.1f} s, longest {max(seconds):.1f} s"
    report(f"{name}: {reached}", ours, f"SB3 {peer:.1f} s, {figures['reward']:.0f}", peer / statistics.median(seconds))


def built_in(steps=130_000):
    world = up.prepare("cartpole")
    up.train(world, steps=steps)
    short, long = ([up.train(world, steps=count, seed=seed) for seed in SEEDS] for count in (steps, 4 * steps))
    reached = [sum(played("CartPole-v1", result.policy, 5) >= 475 for result in results) for results in (short, long)]
    what = "cartpole, {:,} steps: {} reach 475, and {} after four times as many".format(steps, *reached)
    ours = statistics.median(result.seconds for result in short)
    if "REJAX_PYTHON" not in os.environ:
        return report(what, f"{ours:.2f} s")
    peer = json.loads(run([os.environ["REJAX_PYTHON"], HERE / "rejax_ppo.py", "0"]).splitlines()[-1])
    return report(what, f"{ours:.2f} s", f"rejax {peer['seconds']:.2f} s, {peer['reward']:.0f}", peer["seconds"] / ours)


def main():
    built_in()
    with tempfile.TemporaryDirectory() as folder:
        for name, bar in BARS.items():
            environment(name, bar, f"{folder}/policy.npz")
