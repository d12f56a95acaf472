"""Random small models, and their answers by brute force over policies."""

import itertools

import numpy as np
from scipy import sparse

import upslope as up


def random_arrays(seed):
    """Few successors make periodic and multichain models common, and whole rewards make ties."""
    generator = np.random.default_rng(seed)
    states, actions = generator.integers(1, 6), generator.integers(1, 4)
    P = np.zeros((actions, states, states))
    for row in P.reshape(-1, states):
        np.add.at(row, generator.integers(states, size=generator.choice([1, 1, 2, 3])), 1.0)
    allowed = generator.random((states, actions)) < 0.8
    allowed[np.arange(states), generator.integers(actions, size=states)] = True
    return P / P.sum(axis=2, keepdims=True), generator.integers(-3, 4, (states, actions)).astype(float), allowed


def limit_of(chain):
    lazy = (chain + np.eye(len(chain))) / 2
    for _ in range(30):
        lazy = lazy @ lazy
        lazy /= lazy.sum(axis=1, keepdims=True)
    return lazy


def worth(P, R, choices, discount=None, durations=None):
    """Each state's value under a deterministic policy, or without a discount its gain."""
    rows = np.arange(len(R))
    chain, rewards = P[choices, rows], R[rows, choices]
    times = np.ones(len(R)) if durations is None else durations[rows, choices]
    if discount is not None:
        return np.linalg.solve(np.eye(len(R)) - (discount**times)[:, None] * chain, rewards)
    limit = limit_of(chain)
    return limit @ (limit @ rewards / (limit @ times))


def all_policies(allowed):
    return [np.array(choices) for choices in itertools.product(*map(np.flatnonzero, allowed))]


def chain(P, rewards, **options):
    return up.Model.from_arrays([P], np.array(rewards, float), **options)


def long_queue(size, up_chance=0.3, down_chance=0.5):
    stay = np.full(size, 1 - up_chance - down_chance)
    stay[0], stay[-1] = 1 - up_chance, 1 - down_chance
    P = sparse.diags([np.full(size - 1, down_chance), stay, np.full(size - 1, up_chance)], [-1, 0, 1])
    return chain(P, -np.arange(size))


def assert_same_source(model, other):
    """Two models came from files that mean the same, bit for bit."""
    for name, value in vars(model.source).items():
        given = getattr(other.source, name)
        assert not (value != given).nnz if hasattr(value, "nnz") else np.array_equal(value, given), (other.name, name)
