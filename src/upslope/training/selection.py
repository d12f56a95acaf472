"""Picks the policy to return. Training's own estimates favour the lucky, so candidates meet again on common numbers."""

import math

import numpy as np

from upslope.core.errors import notice
from upslope.model.table import Model
from upslope.policy.base import Policy
from upslope.policy.network import NetworkPolicy
from upslope.policy.table import uniform_policy
from upslope.simulation.evaluation import Effort, evaluate_policies
from upslope.training.exactly import score_exactly
from upslope.training.progress import Tracker
from upslope.training.session import Session
from upslope.training.traps import Recovery, can_be_trapped

_NODE = 1e-5  # of the reward
_SHARPENINGS = (8.0, 2.5)


def select(session: Session, tracker: Tracker, effort: Effort) -> tuple[Policy, bool]:
    """The last policy, made deterministic, unless the best so far or a stochastic one is clearly better.

    Also says whether choices made any difference to the objective.
    """
    if session.model is not None:
        return _select_exactly(session, session.model, tracker), True
    deterministic = session.deterministic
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

    ranks = sorted(range(len(candidates)), key=merit, reverse=True)
    recovery = Recovery(session, effort, scores[ranks[0]], candidates)
    for policy in (candidates[rank] for rank in ranks):
        is_suspect = policy.deterministic or recovery.escapee  # A softmax can be too sure to escape.
        if not (isinstance(policy, NetworkPolicy) and is_suspect and can_be_trapped(session.world)):
            return policy, True
        # A little chance is often enough to escape, and costs less than the softmax's own.
        softer = _SHARPENINGS if policy.deterministic and not deterministic else ()
        for variant in [policy, *map(policy.sharpened, softer)]:
            if recovery.succeeds(variant, policy.sharpened(1.0)):
                return variant, True
    if recovery.escapee and not deterministic:
        return recovery.escapee, True
    notice("from some states this policy never recovers, so its long-run reward may be lower than measured")
    return candidates[ranks[0]], True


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
