"""With a partly observed problem's model, finds out whether memory pays, and how much of it."""

import math
from collections.abc import Iterator
from typing import cast

import numpy as np

from upslope.core.errors import UpslopeError
from upslope.core.streams import seed_sequence
from upslope.exact.chains import continuing
from upslope.exact.enumeration import model_of
from upslope.exact.solver import plan_for, solve_model
from upslope.gradient.memory.climbing import Attempts
from upslope.gradient.memory.graph import Graph
from upslope.gradient.memory.growing import PRICE, Grower, controller_of
from upslope.gradient.memory.hidden import discounted, hidden_of, informed_bound
from upslope.gradient.memory.starts import MAX_NODES, MAX_OBSERVATIONS
from upslope.model.table import Model
from upslope.policy.table import uniform_policy
from upslope.problem.world import World
from upslope.training.session import Iterate, Session

_MOST_STATES, _MOST_ENTRIES = 3000, 2_000_000  # of a problem whose model is worth planning on
_LEAST_EFFORT, _MOST_EFFORT = 3e8, 2e10


def hidden_model(world: World) -> Model | None:
    """The model, if the problem is partly observed and small enough to plan on beliefs."""
    if not (world.observed and world.finite):
        return None
    try:
        model = model_of(world, _MOST_STATES if world.compiled else _MOST_STATES // 10)
    except UpslopeError:
        return None
    entries = len(model.successors) / len(model.rewards) * model.state_count * len(model.spaces.actions)
    small = (
        model.state_count <= _MOST_STATES
        and len(model.seen.observations) <= MAX_OBSERVATIONS
        and entries <= _MOST_ENTRIES
    )
    return model if model.partly_observed and (small or model.source is not None) else None


def plan_on_beliefs(session: Session, model: Model, memory: int | None) -> Iterator[Iterate]:
    """Grow a controller. One without memory is tried too, since it may choose at random and needs no start node."""

    def watcher(*progress: object) -> None:
        session.meter.charge(0)

    yield Iterate(uniform_policy(model.spaces), math.nan, math.nan)
    session.model, (hidden, scale) = model, discounted(model)
    session.settings.update(learner="beliefs", policy="controller")
    session.bound, hopes = informed_bound(hidden_of(continuing(model)), model.objective == "average", watcher)
    # A mask, or the start of a new episode, may tell more than the observation does.
    if model.spaces.masked or (model.episodic and model.objective == "average") or session.bound == math.inf:
        session.bound = solve_model(model, plan_for(model.rewards, watcher=watcher)).interval[1]
        hopes = informed_bound(hidden, False, watcher)[1]
    if memory is not None or model.source is None:
        yield from _climb(session, model, 1)
    if memory != 1:
        generator = np.random.default_rng(seed_sequence(session.seed, "growing"))
        grower = Grower(hidden, hopes, memory or MAX_NODES, generator, watcher)
        yield from _grow(session, model, grower, scale, is_capped=memory is not None)
    if memory is not None and memory > 1 and grower.best.size == memory:  # Stochastic nodes may do more within the cap.
        yield from _climb(session, model, memory)


def _climb(session: Session, model: Model, nodes: int) -> Iterator[Iterate]:
    attempts = Attempts(session, nodes, model)
    while not attempts.count or (nodes > 1 and not attempts.exhausted):
        yield from attempts.attempt()
    session.finalists[f"{nodes} nodes"] = attempts.best.policy


def _grow(session: Session, model: Model, grower: Grower, scale: float, is_capped: bool) -> Iterator[Iterate]:
    graphs: Iterator[Graph] = iter([grower.best])
    while True:
        for graph in graphs:
            session.finalists["grown"] = controller = controller_of(graph, model)
            yield Iterate(controller, scale * graph.value, 0.0)
        effort, bound = grower.effort[0], cast(float, session.bound)
        if scale == 1 and grower.best.value >= bound - PRICE * abs(bound) and effort > _LEAST_EFFORT / 10:
            return
        has_time_to_use = session.meter.time_limit < math.inf and not is_capped
        if effort > min(_LEAST_EFFORT + 3 * grower.improved_at, _MOST_EFFORT) and not has_time_to_use:
            return
        graphs = grower.round()
