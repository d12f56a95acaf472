"""The default learner: checks the settings, chooses the policy's form, and takes turns between its parts."""

import math
from collections.abc import Generator, Iterator
from typing import Any

from upslope.auto.amending import Amender
from upslope.auto.climbing import Climb
from upslope.core.errors import require
from upslope.core.simd import PACK
from upslope.exact.solver import plan_for, solve_model
from upslope.gradient import conjpomdp
from upslope.model.table import Model
from upslope.policy.base import Policy
from upslope.policy.forms import Network
from upslope.policy.network import NetworkPolicy
from upslope.policy.table import uniform_policy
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
) -> Iterator[Iterate]:
    """`policy` is a form. `start` is a network to continue from, or any other policy or rule to imitate first."""
    world, is_free = session.world, policy is None and session.deterministic is not False
    if isinstance(policy, NetworkPolicy):
        policy, start = None, policy
    if isinstance(start, Policy):
        session.finalists["start"] = start
    if is_free and isinstance(world.problem, Model) and not world.problem.partly_observed:
        return _solve(session, world.problem)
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
    return _learn(session, Climb(session, policy, start, fixed, lanes), is_free if amend is None else amend)


def _solve(session: Session, model: Model) -> Generator[Iterate, None, Status | None]:
    """The user gave the table, so there is nothing to estimate."""
    world, session.settings["learner"] = session.world, "exact"
    yield Iterate(uniform_policy(world.spaces), math.nan, math.nan)
    plan = plan_for(model.rewards, watcher=lambda *progress: session.meter.charge(0))
    try:
        best = solve_model(model.with_objective(world.discount, world.averaged), plan)
    except Exhausted:
        return Status.NOT_CONVERGED
    session.sure = best.policy
    yield Iterate(best.policy, best.reward, 0.0)
    return None if best.status.trustworthy else best.status


def _learn(session: Session, climb: Climb, amend: bool) -> Iterator[Iterate]:
    yield climb.latest
    amender, session.settings["amend"] = Amender(session), amend
    while not amender.settled or session.meter.limited:
        iterate = climb.advance(challenged=not amender.leads)
        if not amender.leads:
            yield iterate
        if amend and climb.ascent.age >= amender.due and (amended := amender.amend(climb)):
            yield amended
