"""Picks the policy to return. Training's own estimates favour the lucky, so candidates meet again on common numbers."""

import contextlib
import math

import numpy as np

from upslope.core.arrays import Floats
from upslope.core.errors import ProblemError, notice
from upslope.core.streams import seed_sequence
from upslope.model.table import Model
from upslope.policy.base import Policy
from upslope.policy.network import NetworkPolicy
from upslope.policy.table import uniform_policy
from upslope.simulation.actors.registry import actor_for
from upslope.simulation.binding import observe
from upslope.simulation.evaluation import Effort, evaluate_policies
from upslope.simulation.lanes import Lanes
from upslope.training.exactly import score_exactly
from upslope.training.progress import Tracker
from upslope.training.session import Session

_MATERIAL, _NODE = 5e-3, 1e-5  # shares of the reward
_SHARPENINGS = (8.0, 2.5)


def select(session: Session, tracker: Tracker, deterministic: bool | None, effort: Effort) -> tuple[Policy, bool]:
    """The last policy, made deterministic, unless the best so far or a stochastic one is clearly better.

    Also says whether choices made any difference to the objective.
    """
    if session.model is not None:
        return _select_exactly(session, session.model, tracker), True
    learned = list(dict.fromkeys(iterate.policy for iterate in (tracker.last, tracker.best) if iterate))
    greedy = [] if deterministic is False else [p if p.deterministic else p.greedy() for p in learned]
    given = [p for p in session.finalists.values() if deterministic in (None, p.deterministic)]
    candidates = list(dict.fromkeys(greedy + ([] if deterministic else learned) + given))
    candidates = [session.sure] if session.sure else candidates
    scores = []
    if len(candidates) > 1:
        scores = evaluate_policies(session.world, candidates, session.seed, "selection", session.threads, effort)
    if all(score.gain_interval == (0, 0) for score in scores[1:]):
        return candidates[0], _matters(session, candidates[0], effort)

    def merit(index: int) -> tuple[bool, float]:
        score = scores[index]
        margin = score.gain - score.gain_interval[0] if score.gain is not None and score.gain_interval else 0.0
        return score.status.trustworthy, score.reward - (margin if math.isfinite(margin) else 0.0)

    ranked = [candidates[index] for index in sorted(range(len(candidates)), key=merit, reverse=True)]
    for policy in ranked:
        if not (isinstance(policy, NetworkPolicy) and policy.deterministic and _can_be_trapped(session)):
            return policy, True
        # A little chance is often enough to escape, and costs less than the softmax's own.
        for variant in [policy, *([] if deterministic else map(policy.sharpened, _SHARPENINGS))]:
            if _recovers(session, variant, policy.sharpened(1.0), effort):
                return variant, True
    notice("from some states this policy never recovers, so its long-run reward may be lower than measured")
    return ranked[0], True


def unselected(session: Session, tracker: Tracker) -> Policy:
    """The policy to keep when nothing more can be simulated. Chance only helps where something is hidden."""
    assert tracker.safest is not None
    policy = session.sure or tracker.safest.policy
    is_greedy = not session.world.observed if session.deterministic is None else session.deterministic
    return policy.greedy() if is_greedy else policy


def select_hurriedly(session: Session, tracker: Tracker, effort: Effort, seconds: float) -> Policy:
    assert tracker.safest is not None
    policy = tracker.safest.policy
    if session.deterministic is not None or session.sure or policy.deterministic:
        return unselected(session, tracker)
    pair = [policy.greedy(), policy]
    hard, soft = evaluate_policies(session.world, pair, session.seed, "selection", session.threads, effort, seconds)
    if math.isnan(soft.reward):
        return unselected(session, tracker)
    return policy if not hard.status.trustworthy or (soft.gain_interval or (0, 0))[0] > 0 else pair[0]


def _select_exactly(session: Session, model: Model, tracker: Tracker) -> Policy:
    """The best finalist, where a controller must earn a little more for each of its nodes."""
    assert tracker.last is not None
    finalists = list(session.finalists.values()) or [tracker.last.policy]
    finalists = [p for p in finalists if session.deterministic in (None, p.deterministic)] or finalists
    if len(finalists) == 1:
        return finalists[0].greedy() if session.deterministic else finalists[0]
    rewards = np.nan_to_num([score.reward for score in score_exactly(session.world, model, finalists)], nan=-np.inf)
    nodes = np.array([getattr(policy, "nodes", 1) for policy in finalists])
    return finalists[int(np.argmax(rewards - _NODE * abs(rewards.max()) * nodes))]


def _matters(session: Session, policy: Policy, effort: Effort) -> bool:
    """Whether the policy earns anything other than random play does. A short run usually tells."""
    pair, glance = [policy, uniform_policy(session.world.spaces)], Effort(1 << 12, 1 << 12, 1 << 12, patience=1 << 14)
    return any(
        evaluate_policies(session.world, pair, session.seed, "selection", session.threads, spent)[1].gain_interval
        != (0, 0)
        for spent in (glance, effort)
    )


def _can_be_trapped(session: Session) -> bool:
    return session.world.objective == "average" and session.world.placeable


def _recovers(session: Session, policy: Policy, softmax: Policy, effort: Effort) -> bool:
    """Whether, from far-off states, a policy ends up about as well as its own softmax.

    A trap that is entered once in a billion steps decides the long-run average, and no run from the start shows it.
    """
    soft, hard = evaluate_policies(
        session.world,
        [softmax, policy],
        session.seed,
        "recovery",
        session.threads,
        effort,
        origins=_far_states(session),
    )
    if not hard.reward < soft.reward or hard.gain_interval is None:
        return True
    widths = [score.interval[1] - score.interval[0] for score in (soft, hard)]
    parted = widths[1] > 3 * widths[0]  # Lanes that disagree so much have parted for good.
    return not (hard.gain_interval[1] < -_MATERIAL * abs(soft.reward) or parted)


def _far_states(session: Session) -> Floats:
    """Where random play leads, and where always preferring the same actions does, after short and long spells."""
    world, generator = session.world, np.random.default_rng(seed_sequence(session.seed, "far"))
    uniform, states = uniform_policy(world.spaces), []
    stubborn = [uniform.with_parameters(generator.random(uniform.parameter_count)).greedy() for _ in range(7)]
    for index, policy in enumerate([uniform, *stubborn]):
        lanes = Lanes(world, actor_for(world, policy), 1, session.seed, f"far {index}", 1)
        with contextlib.suppress(ProblemError):  # Such a policy may well stall in steps that take no time.
            [visited] = lanes.each(observe, 1024 if world.compiled else 128, "states")
            states.append(visited[np.geomspace(8, len(visited), 16).astype(int) - 1])
    return np.concatenate(states)
