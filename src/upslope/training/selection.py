"""Picks the policy to return. Training's own estimates favour the lucky, so candidates meet again on common numbers."""

import math

from upslope.policy.base import Policy
from upslope.policy.table import uniform_policy
from upslope.results.records import Evaluation
from upslope.simulation.evaluation import Effort, evaluate_policies
from upslope.training.progress import Tracker
from upslope.training.session import Session


def select(session: Session, tracker: Tracker, deterministic: bool | None, effort: Effort) -> tuple[Policy, bool]:
    """The last policy, made deterministic, unless the best so far or a stochastic one is clearly better.

    Also says whether choices made any difference to the objective.
    """

    def scores_of(policies: list[Policy]) -> list[Evaluation]:
        return evaluate_policies(session.world, policies, session.seed, "selection", session.threads, effort)

    learned = list(dict.fromkeys(iterate.policy for iterate in (tracker.last, tracker.best) if iterate))
    greedy = [] if deterministic is False else [p if p.deterministic else p.greedy() for p in learned]
    given = [p for p in session.given if deterministic in (None, p.deterministic)]
    candidates = list(dict.fromkeys(greedy + ([] if deterministic else learned) + given))
    scores = scores_of(candidates) if len(candidates) > 1 else []
    if all(score.gain_interval == (0, 0) for score in scores[1:]):
        return candidates[0], scores_of([candidates[0], uniform_policy(session.world.spaces)])[1].gain_interval != (
            0,
            0,
        )

    def merit(index: int) -> tuple[bool, float]:
        score = scores[index]
        margin = score.gain - score.gain_interval[0] if score.gain is not None and score.gain_interval else 0.0
        return score.status.trustworthy, score.reward - (margin if math.isfinite(margin) else 0.0)

    return candidates[max(range(len(candidates)), key=merit)], True
