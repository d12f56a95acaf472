"""Measurements that several experiments share."""

from typing import Any

import numpy as np

import upslope as up


def seeds_from(seed: int, count: int) -> list[int]:
    """Seeds for separate runs, which share none with those of another `seed`."""
    return np.random.SeedSequence(seed).generate_state(count).tolist()


def published_estimates(problem: Any, policy: Any, beta: float, length: int, runs: int, seed: int) -> np.ndarray:
    """Δ_T of independent runs of GPOMDP as published, a row each."""
    paths = (up.gpomdp_path(problem, policy, beta=beta, steps=length, seed=own) for own in seeds_from(seed, runs))
    return np.array([path.gradient for path in paths])


def relative_error(estimates: np.ndarray, truth: np.ndarray) -> float:
    """‖estimate − truth‖ / ‖truth‖; for several estimates, its root mean square."""
    return float(np.sqrt(((estimates - truth) ** 2).sum(axis=-1).mean()) / np.linalg.norm(truth))


def growth_exponent(causes: Any, effects: Any) -> float:
    """The p of the best fit effect ∝ causeᵖ."""
    return float(np.polyfit(np.log(causes), np.log(effects), 1)[0])


def exact_reward(problem: Any, policy: Any) -> float:
    return up.evaluate(problem, policy, exact=True).reward


def learning_curve(training: Any) -> dict[str, list[float]]:
    """The learner's own estimates as it went."""
    return {name: [getattr(entry, name) for entry in training.history] for name in ("steps", "reward", "error")}
