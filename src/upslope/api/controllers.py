"""Finite-state controllers: making one, its gradient by simulation, and its graph."""

from typing import Any

import numpy as np

from upslope.api.policies import find_policy
from upslope.api.worlds import prepare
from upslope.core.errors import require
from upslope.core.files import PathLike
from upslope.core.streams import seed_sequence
from upslope.formats import graphviz
from upslope.gradient.memory.estimates import BLOCK, Estimator
from upslope.gradient.memory.starts import listed_observations, random_controller
from upslope.policy.controller import ControllerPolicy
from upslope.results.records import Gradient
from upslope.simulation.binding import random_play
from upslope.training.session import Session

_LANES = 256


def make_controller(problem: Any, nodes: int, *, seed: int = 0) -> ControllerPolicy:
    """An untrained controller on a sparse random graph."""
    session, generator = Session(prepare(problem), seed), np.random.default_rng(seed_sequence(seed, "controller"))
    listed = listed_observations(random_play(session.world, seed, session.meter), generator)
    return random_controller(session.world.spaces, *listed, nodes, generator)


def istate_gpomdp(
    problem: Any,
    controller: Any,
    beta: float = 0.9,
    steps: int = 1_000_000,
    *,
    rao_blackwell: bool = False,
    seed: int = 0,
    threads: int | None = None,
    discount: float | None = None,
    average: bool = False,
) -> Gradient:
    """A controller's gradient by simulation (Aberdeen and Baxter, 2002), taking it as stochastic.

    z ← βz + ∇ log ω(g′ | g, y) + ∇ log μ(a | g′, y), and the estimate is the mean of r · z. With `rao_blackwell`,
    z ← βz + ∇ log P(a | the history), which averages over the nodes. An eighth of the steps only set the baselines.
    """
    session = Session(prepare(problem, discount=discount, average=average), seed, threads)
    found = find_policy(session.world, controller)
    require(isinstance(found, ControllerPolicy), "istate_gpomdp takes a controller, as from make_controller")
    require(
        0 <= beta < 1 and steps >= 16 * _LANES, f"istate_gpomdp needs 0 ≤ beta < 1, and {16 * _LANES:,} steps or more"
    )
    policy, rows = session.bind(found), int(steps) // _LANES
    assert isinstance(policy, ControllerPolicy)
    estimator = Estimator(
        session.lanes(policy, _LANES, rows=max(BLOCK, min(int(12 / (1 - beta)), 1 << 14))), policy, rao_blackwell
    )
    estimator.estimate(policy.parameters, beta, rows // 8)
    return estimator.estimate(policy.parameters, beta, rows - rows // 8)


def write_graph(policy: Any, path: PathLike) -> None:
    """Write a controller in Graphviz's language, with the problem's own names."""
    policy = getattr(policy, "policy", policy)
    require(isinstance(policy, ControllerPolicy), "only a controller has a graph")
    graphviz.write_graph(path, policy)
