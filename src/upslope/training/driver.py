"""Runs a learner to its end, picks the policy to keep, and measures it on fresh random numbers."""

import contextlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from upslope.core.errors import PolicyError, SimulatorError, TooLargeError, require
from upslope.core.files import PathLike
from upslope.core.threads import one_blas_thread
from upslope.policy.base import Policy
from upslope.problem.world import World
from upslope.results.records import Evaluation, Progress, Training
from upslope.results.status import Status
from upslope.simulation.actors.registry import actor_for
from upslope.simulation.evaluation import Effort, evaluate_policies, load_kernels
from upslope.simulation.group import Diverged
from upslope.simulation.meter import Exhausted, Meter
from upslope.training.exactly import score_exactly
from upslope.training.progress import Tracker
from upslope.training.selection import select, select_hurriedly, unselected
from upslope.training.session import Learner, Session

_HURRIED_SECONDS, _CHECKPOINT_SECONDS = 0.3, 15.0
_SLOW_TOLERANCE = 0.02


@dataclass(frozen=True, kw_only=True)
class Options:
    seconds: float | None = None
    steps: int | None = None
    seed: int = 0
    threads: int | None = None
    deterministic: bool | None = None  # None: unless a stochastic policy is clearly better
    baseline: Any = None
    checkpoint: PathLike | None = None
    progress: Callable[[Progress], None] | None = None

    def __post_init__(self) -> None:
        require(self.seconds is None or self.steps is None, "give a budget in seconds or in steps, not both")
        require(self.seconds is None or 0 < self.seconds < math.inf, "seconds must be a positive number")
        require(self.steps is None or 0 < self.steps < math.inf, "steps must be a positive number")


def drive(world: World, method: str, learner: Learner, options: Options) -> Training:
    load_kernels(world, options.baseline)
    session = Session(world, options.seed, options.threads, Meter(options.steps, options.seconds))
    session.deterministic = options.deterministic
    usual = Effort.usual(world.compiled)
    tracker = Tracker() if world.compiled else Tracker(_SLOW_TOLERANCE)
    with one_blas_thread():
        stopped = _learn(session, learner, tracker, options, usual)
    steps, seconds = session.meter.steps, session.meter.seconds
    policy = unselected(session, tracker)

    usual = Effort.usual(world.compiled and actor_for(world, policy).compiled)
    most = max(usual.least, min(usual.most, steps // 4))
    patience = math.inf if options.steps else usual.seconds
    mattered = True
    if stopped is not Status.INTERRUPTED:
        try:
            brief = Effort(most // 8, most // 4, most // 2, patience / 4, most // 2)
            policy, mattered = select(session, tracker, brief)
            evaluations = _measure(session, policy, options, Effort(most // 4, most, usual.utmost, patience))
        except SimulatorError as error:
            _rescue(error, policy, options)
            raise
        except KeyboardInterrupt:
            stopped = Status.INTERRUPTED
    if stopped is Status.INTERRUPTED:
        policy = select_hurriedly(session, tracker, usual, _HURRIED_SECONDS)
        evaluations = _measure(session, policy, options, usual, _HURRIED_SECONDS)

    measured = evaluations[-1]
    sound = measured.status is Status.OK or not stopped.trustworthy
    status = stopped if sound else measured.status
    result = Training(
        **measured.fields(
            status=status if mattered or not status.trustworthy else Status.NO_EFFECT, steps=steps, seconds=seconds
        ),
        policy=policy,
        history=tracker.history,
        method=method,
        stopped=stopped,
        settings={"seed": options.seed, **session.settings, **_crew_figures(world)},
        baseline=evaluations[0] if options.baseline is not None else None,
        nodes=getattr(policy, "nodes", None),
    )
    if session.bound is None or measured.coverage != 1:
        return result
    return result.beside(session.bound, True, measured.reward)


def _crew_figures(world: World) -> dict[str, int]:
    crew = world.crew
    return {"workers": crew.size, "workers_lost": crew.losses, "bytes_moved": crew.bytes} if crew else {}


def _rescue(error: SimulatorError, policy: Policy | None, options: Options) -> None:
    error.policy = policy
    if policy and options.checkpoint:
        policy.save(options.checkpoint)
        error.args = (f"{error}\nThe best policy so far is saved in {options.checkpoint}.",)


def _learn(session: Session, learner: Learner, tracker: Tracker, options: Options, usual: Effort) -> Status:
    meter, unbudgeted = session.meter, options.seconds is None and options.steps is None
    checkpoint_due = _CHECKPOINT_SECONDS
    try:
        iterates = learner(session)
        while True:
            iterate = next(iterates)
            tracker.add(iterate, meter.steps, meter.seconds)
            if options.progress and math.isfinite(iterate.reward):
                options.progress(tracker.history[-1])
            if options.checkpoint and meter.seconds >= checkpoint_due:
                checkpoint_due = meter.seconds + _CHECKPOINT_SECONDS
                unselected(session, tracker).save(options.checkpoint)
            # A slow simulator cannot afford a long last look, unless nothing has been found yet.
            brevity = 8 if tracker.has_improved and not session.world.compiled else 1
            if unbudgeted and tracker.stalled(2 * usual.most * session.patience / brevity):
                break
            if unbudgeted and not session.world.placeable and tracker.at_ceiling:
                break
            if unbudgeted and meter.steps > 8 * usual.utmost * session.patience:
                return Status.BUDGET
    except SimulatorError as error:
        _rescue(error, unselected(session, tracker) if tracker.best else None, options)
        raise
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


def _measure(
    session: Session, policy: Policy, options: Options, effort: Effort, seconds: float | None = None
) -> list[Evaluation]:
    policies = [policy] if options.baseline is None else [options.baseline, policy]
    if session.model is not None and seconds is None:
        with contextlib.suppress(PolicyError, TooLargeError):  # A rule with memory, say, can only be simulated.
            return score_exactly(session.world, session.model, policies)
    return evaluate_policies(session.world, policies, session.seed, "measurement", session.threads, effort, seconds)
