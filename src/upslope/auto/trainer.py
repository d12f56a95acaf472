"""The default learner: chooses the policy's form, runs the ascent, and undoes any collapse."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from upslope.auto.ascent import Ascent
from upslope.auto.networks import hidden_for, new_climber
from upslope.auto.samples import gathered, points_of
from upslope.core.arrays import Array, Floats
from upslope.core.errors import require
from upslope.core.simd import PACK
from upslope.core.streams import seed_sequence
from upslope.functions.network import differentiated, parameter_count
from upslope.gradient import conjpomdp
from upslope.gradient.critic import EXPOSURE, REWARD
from upslope.gradient.natural import Climber
from upslope.model.table import Model
from upslope.policy.base import Policy, softmax
from upslope.policy.forms import Network, Table
from upslope.policy.network import NetworkPolicy
from upslope.policy.table import uniform_policy
from upslope.simulation.actors.registry import actor_for
from upslope.simulation.binding import check_size
from upslope.simulation.group import Group
from upslope.simulation.intervals import rate_of
from upslope.simulation.lanes import Lanes
from upslope.training.session import Iterate, Session

_REPORT_GROWTH = 1.06
_HEAD_START = 1e6  # the steps that a given policy is taken to have had, so that it is not shaken loose
_MOST_NUMBERS = 1 << 21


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
) -> Iterator[Iterate]:
    """`policy` is a form. `start` is a network to continue from, or any other policy or rule to imitate first."""
    world = session.world
    if policy is None and start is None and isinstance(world.problem, Model) and not world.observed:
        policy = Table()  # A state's number says nothing that a network could use.
    if isinstance(policy, NetworkPolicy):
        policy, start = None, policy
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
    return _learn(session, policy, start, fixed, lanes)


def _learn(session: Session, form: Network | None, start: Any, fixed: dict[str, Any], count: int) -> Iterator[Iterate]:
    world, generator = session.world, np.random.default_rng(seed_sequence(session.seed, "network"))
    session.given += [start] if isinstance(start, Policy) else []
    seen, states, masks, actions = _watch(session, uniform_policy(world.spaces) if start is None else start)
    if isinstance(start, NetworkPolicy) and form is None:
        actor = Climber(start.widths, start.parameters, start.centre, start.scale)
    else:
        hidden = hidden_for(seen.shape[1]) if form is None else form.layers
        check_size(parameter_count((seen.shape[1], *hidden, masks.shape[1])))
        actor = new_climber(seen, hidden, masks.shape[1], generator)
        if start is not None:
            _imitate(actor, seen, masks, actions, generator)
    policy = NetworkPolicy(world.spaces, actor.parameters, actor.widths[1:-1], actor.centre, actor.scale)
    yield Iterate(policy, math.nan, math.nan)
    ascent = Ascent(
        session.lanes(policy, count), actor, states, session.seed, fixed, 0.0 if start is None else _HEAD_START
    )
    session.settings.update(policy="network", hidden=policy.hidden, lanes=count, collapses=0)
    session.patience = min(1.0, 1000 / policy.parameter_count)
    yield from _climb(session, ascent, policy)


def _climb(session: Session, ascent: Ascent, policy: NetworkPolicy) -> Iterator[Iterate]:
    first = best = Iterate(policy, math.nan, math.nan)
    while True:
        totals, due = ascent.update(), _REPORT_GROWTH * ascent.age
        while ascent.age <= due and session.meter.steps_left >= ascent.lanes.count:
            totals = totals + ascent.update()
        current = Iterate(policy.with_parameters(ascent.average), *rate_of(totals[:, REWARD], totals[:, EXPOSURE]))
        session.settings.update(ascent.choices(), mixing_time=ascent.mixing_time)
        yield current
        first = current if math.isnan(first.reward) else first
        if math.isnan(best.reward) or current.reward - 2 * current.error > best.reward - 2 * best.error:
            best = current
        fall = best.reward - current.reward - 5 * (best.error + current.error)
        collapsed = ascent.age > _HEAD_START and fall > 0.3 * abs(best.reward - first.reward) > 0
        if collapsed and session.settings["collapses"] < 4:
            ascent.actor.parameters[:] = ascent.average[:] = best.policy.parameters
            ascent.divergence /= 4
            session.settings["collapses"] += 1
            best = first


def _watch(session: Session, policy: Any) -> tuple[Floats, Floats, Array, Array]:
    """Observations, states, masks and actions, one in each row, from a short run."""
    world, meter = session.world, session.meter
    numbers = len(world.state.kinds) + len(world.spaces.observation.kinds) + len(world.spaces.actions)
    rows = int(max(2, min(256 if world.compiled else 64, _MOST_NUMBERS / (32 * numbers), meter.steps_left / 320)))
    meter.steps += 32 * rows
    lanes = Lanes(world, actor_for(world, policy), 32, session.seed, "pilot", 1, rows=rows)
    lanes.each(Group.roll, rows)
    seen, states, masks = points_of(lanes, slice(1, rows))  # Row 0 now holds where the lanes ended.
    return seen, states, masks > 0, gathered(lanes, "actions", slice(1, rows)).ravel()


def _imitate(actor: Climber, seen: Floats, masks: Array, actions: Array, generator: np.random.Generator) -> None:
    """Raise the likelihood of the actions watched, leaving a little chance for the others."""
    wanted = 0.98 * (np.arange(masks.shape[1]) == actions[:, None]) + 0.02 * masks / masks.sum(axis=1, keepdims=True)
    for round_ in range(200):
        rows = generator.integers(len(seen), size=512)
        actor.take_sample(seen[rows], masks[rows])
        if round_ % 4 == 0:
            actor.refresh(generator)
        scores, pull_back = differentiated(actor.parameters, actor.widths, (seen[rows] - actor.centre) / actor.scale)
        actor.natural(pull_back(wanted[rows] - softmax(np.where(masks[rows], scores, -np.inf))) / len(rows))
        actor.step(0.5, 0.02)
