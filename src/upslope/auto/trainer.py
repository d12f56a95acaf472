"""The default learner: checks the settings, chooses the policy's form, and takes turns between its parts."""

import math
from collections.abc import Generator, Iterator
from typing import Any

from upslope.auto.amending import Amender
from upslope.auto.believing import hidden_model, plan_on_beliefs
from upslope.auto.climbing import Climb
from upslope.auto.remembering import Rememberer
from upslope.core.errors import require
from upslope.core.simd import PACK
from upslope.exact.enumeration import model_of
from upslope.exact.solver import plan_for, solve_model
from upslope.gradient import conjpomdp
from upslope.gradient.memory.climbing import istate_gpomdp
from upslope.gradient.memory.starts import MAX_NODES
from upslope.model.table import Model
from upslope.policy.base import Policy
from upslope.policy.controller import ControllerPolicy
from upslope.policy.forms import Network
from upslope.policy.network import NetworkPolicy
from upslope.policy.table import uniform_policy
from upslope.problem.world import Foreign
from upslope.results.status import Status
from upslope.simulation.meter import Exhausted
from upslope.training.session import Iterate, Session


def learn(
    session: Session,
    policy: Any = None,
    start: Any = None,
    beta: float | None = None,
    lam: float | None = None,
    temperature: float | None = None,
    divergence: float | None = None,
    batch: int | None = None,
    branching: float | None = None,
    lanes: int | None = None,
    amend: bool | None = None,
    memory: int | None = None,
) -> Iterator[Iterate]:
    """`policy` is a form. `start` is a network to continue from, or any other policy or rule to imitate first.

    `memory` caps a controller's nodes; with 0 or 1 the policy has no memory.
    """
    require(
        memory is None or (isinstance(memory, int) and 0 <= memory <= MAX_NODES),
        f"memory must be from 0 to {MAX_NODES:,} nodes, not {memory!r}",
    )
    memory = 1 if memory == 0 else memory
    world, is_free = session.world, policy is None and session.deterministic is not False
    if isinstance(policy, NetworkPolicy):
        policy, start = None, policy
    if isinstance(start, ControllerPolicy) and memory is not None:
        require(start.nodes <= memory, f"the start has {start.nodes} nodes, but memory allows {memory}")
    if isinstance(start, Policy):
        session.finalists["start"] = start
    if is_free and isinstance(world.problem, Model) and not world.problem.partly_observed:
        return _solve(session, model_of(world))
    if is_free and amend is not False and isinstance(world.problem, Foreign) and (table := world.problem.model()):
        # The table knows no time limit, so a discount stands for it, and the result is measured in the environment.
        hurry = 1 - 1 / world.horizon if world.horizon else world.discount
        return _solve(session, table.with_objective(hurry, world.averaged), is_exact=False)
    if policy is None and amend is not False and (model := hidden_model(world)):
        return plan_on_beliefs(session, model, memory)
    if isinstance(start, ControllerPolicy) or isinstance(policy, ControllerPolicy):
        session.settings["learner"] = "istate-gpomdp"
        return istate_gpomdp(session, memory, start or policy, beta)
    if not (policy is None or isinstance(policy, Network)):
        require(start is None, "only a network can start from another policy")
        session.settings["learner"] = "conjpomdp"
        return conjpomdp.learn(session, policy, beta, lanes)
    given = {
        "beta": beta,
        "lam": lam,
        "temperature": temperature,
        "divergence": divergence,
        "batch": batch,
        "branching": branching,
    }
    fixed = {name: value for name, value in given.items() if value is not None}
    for name, value in fixed.items():
        require(
            0 <= value <= 1 if name in ("beta", "lam", "branching") else 0 < value < math.inf,
            f"{name} cannot be {value}",
        )
    require(lanes is None or (lanes >= 2 * PACK and lanes % PACK == 0), f"auto takes lanes in {PACK}s, from {2 * PACK}")
    lanes = lanes or (256 if world.compiled and session.meter.steps_left >= 1 << 22 else 64 if world.compiled else 32)
    rememberer = Rememberer(session, memory if policy is None and amend is not False else 1)
    session.settings["amend"] = amend = world.placeable and (is_free if amend is None else amend)
    return _learn(session, Climb(session, policy, start, fixed, lanes), Amender(session, amend), rememberer)


def _solve(session: Session, model: Model, is_exact: bool = True) -> Generator[Iterate, None, Status | None]:
    """The user gave the table, so there is nothing to estimate."""
    world, session.settings["learner"] = session.world, "exact"
    yield Iterate(uniform_policy(world.spaces), math.nan, math.nan)
    try:
        best = solve_model(model, plan_for(model.rewards, watcher=lambda *progress: session.meter.charge(0)))
    except Exhausted:
        return Status.NOT_CONVERGED
    session.finalists, session.model, session.sure = {"solved": best.policy}, model if is_exact else None, best.policy
    yield Iterate(best.policy, best.reward, 0.0)
    return None if best.status.trustworthy else best.status


def _learn(session: Session, climb: Climb, amender: Amender, rememberer: Rememberer) -> Iterator[Iterate]:
    yield climb.latest
    while session.meter.limited or not (amender.settled or rememberer.settled):
        iterate = climb.advance(challenged=not (amender.leads or rememberer.leads))
        if not (amender.leads or rememberer.leads):
            yield iterate
        if climb.ascent.age >= amender.due and (amended := amender.amend(climb)):
            yield amended
        if climb.ascent.age >= rememberer.due and not amender.has_begun:
            yield from rememberer.remember(climb)
