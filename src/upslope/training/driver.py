"""Runs a learner to its end, picks the policy to keep, and measures it on fresh random numbers."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from upslope.core.errors import require
from upslope.policy.base import Policy
from upslope.problem.world import World
from upslope.results.records import Evaluation, Progress, Training
from upslope.results.status import Status
from upslope.simulation.actors.registry import actor_for
from upslope.simulation.evaluation import Effort, evaluate_policies, load_kernels
from upslope.simulation.group import Diverged
from upslope.simulation.meter import Exhausted, Meter
from upslope.training.progress import Tracker
from upslope.training.session import Learner, Session

_HURRIED_SECONDS = 0.3


@dataclass(frozen=True, kw_only=True)
class Options:
    seconds: float | None = None
    steps: int | None = None
    seed: int = 0
    threads: int | None = None
    deterministic: bool | None = None  # None: unless a stochastic policy is clearly better
    baseline: Any = None
    progress: Callable[[Progress], None] | None = None

    def __post_init__(self) -> None:
        require(self.seconds is None or self.steps is None, "give a budget in seconds or in steps, not both")
        require(self.seconds is None or 0 < self.seconds < math.inf, "seconds must be a positive number")
        require(self.steps is None or 0 < self.steps < math.inf, "steps must be a positive number")


def drive(world: World, method: str, learner: Learner, options: Options) -> Training:
    load_kernels(world, options.baseline)
    session = Session(world, options.seed, options.threads, Meter(options.steps, options.seconds))
    usual = Effort.usual(world.compiled)
    tracker = Tracker(least_steps=2 * usual.most)
    stopped = _learn(session, learner, tracker, options, most_steps=8 * usual.utmost)
    steps, seconds = session.meter.steps, session.meter.seconds
    assert tracker.last is not None
    policy = (tracker.best or tracker.last).policy
    policy = policy.greedy() if options.deterministic else policy

    usual = Effort.usual(world.compiled and actor_for(world, policy).compiled)
    most = max(2 * usual.least, min(usual.most, steps))
    patience = math.inf if options.steps else usual.seconds
    if stopped is not Status.INTERRUPTED:
        try:
            policy = _select(session, tracker, options, Effort(most // 8, most // 4, most // 2, patience / 4))
            evaluations = _measure(session, policy, options, Effort(most // 4, most, usual.utmost, patience))
        except KeyboardInterrupt:
            stopped = Status.INTERRUPTED
    if stopped is Status.INTERRUPTED:
        evaluations = _measure(session, policy, options, usual, _HURRIED_SECONDS)

    measured = evaluations[-1]
    sound = measured.status is Status.OK or not stopped.trustworthy
    return Training(
        **measured.fields(status=stopped if sound else measured.status, steps=steps, seconds=seconds),
        policy=policy,
        history=tracker.history,
        method=method,
        stopped=stopped,
        settings={"seed": options.seed, **session.settings},
        baseline=evaluations[0] if options.baseline is not None else None,
    )


def _learn(session: Session, learner: Learner, tracker: Tracker, options: Options, most_steps: int) -> Status:
    meter, unbudgeted = session.meter, options.seconds is None and options.steps is None
    try:
        iterates = learner(session)
        while True:
            iterate = next(iterates)
            tracker.add(iterate, meter.steps, meter.seconds)
            if options.progress and math.isfinite(iterate.reward):
                options.progress(tracker.history[-1])
            if unbudgeted and tracker.stalled:
                break
            if unbudgeted and meter.steps > most_steps:
                return Status.BUDGET
    except StopIteration as ending:
        return ending.value or Status.CONVERGED
    except (Exhausted, Diverged, KeyboardInterrupt) as ending:
        if tracker.last is None:
            raise
        if isinstance(ending, Exhausted):
            return Status.BUDGET
        if isinstance(ending, Diverged):
            session.settings["cause"] = str(ending)
            return Status.DIVERGED
        return Status.INTERRUPTED
    return Status.CONVERGED


def _select(session: Session, tracker: Tracker, options: Options, effort: Effort) -> Policy:
    """Training's own estimates favour the lucky, so the best and the last policy meet again on common numbers."""
    learned = list(dict.fromkeys(iterate.policy for iterate in (tracker.best, tracker.last) if iterate))
    greedy = [] if options.deterministic is False else [p if p.deterministic else p.greedy() for p in learned]
    candidates = greedy + ([] if options.deterministic else [p for p in learned if not (p.deterministic and greedy)])
    if len(candidates) == 1:
        return candidates[0]
    scores = evaluate_policies(session.world, candidates, session.seed, "selection", session.threads, effort)

    def merit(index: int) -> tuple[bool, float]:
        score, margin = scores[index], 0.0
        if greedy and index >= len(greedy) and score.gain_interval and score.gain is not None:
            margin = score.gain - score.gain_interval[0]  # A stochastic policy must be clearly better.
        return score.status is not Status.ENDLESS, score.reward - (margin if math.isfinite(margin) else 0.0)

    return candidates[max(range(len(candidates)), key=merit)]


def _measure(
    session: Session, policy: Policy, options: Options, effort: Effort, seconds: float | None = None
) -> list[Evaluation]:
    policies = [policy] if options.baseline is None else [options.baseline, policy]
    return evaluate_policies(session.world, policies, session.seed, "measurement", session.threads, effort, seconds)
