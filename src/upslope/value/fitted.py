"""Fitted value iteration on ever larger samples, for as long as the simulated reward improves."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from upslope.core import clock
from upslope.core.arrays import Array, Floats
from upslope.core.errors import TooLargeError
from upslope.exact.enumeration import TRANSITIONS_A_STATE
from upslope.exact.solver import plan_for
from upslope.functions.averagers import Averager
from upslope.policy.averaged import AveragedPolicy
from upslope.problem.world import World
from upslope.results.fitted import Fit
from upslope.results.records import Evaluation, Progress
from upslope.results.status import Status
from upslope.simulation.evaluation import Effort, evaluate_policies
from upslope.value.fitted_model import Fitted, derived_model, solved
from upslope.value.fitted_outcomes import outcomes_of
from upslope.value.fitted_regression import regressed
from upslope.value.fitted_sample import Sampler, first_states

_GROWTH, _PATIENCE = 4, 2  # points multiply by this, until so many samples in a row bring no gain
_HOPELESS = 4  # samples in a row whose policies have no reward to compare
_WORTHWHILE = 1e-3  # the least gain that counts at 1,024 points, as a share of the reward; dearer samples owe more
_TOLERANCE = 1e-5  # as a share of the largest reward; the approximation's own error is far greater
_OUTCOMES_A_STATE = 10  # of the limit on points


class Trial(NamedTuple):
    policy: AveragedPolicy
    fitted: Fitted
    draws: int | None


@dataclass
class Fitter:
    world: World
    regressor: Any
    draws: int | None
    solver: str
    tolerance: float | None
    max_iterations: int | None
    most_points: int
    seed: int
    threads: int | None
    progress: Callable[[str], None]

    def __post_init__(self) -> None:
        self._began, self._starts = clock.now(), first_states(self.world, self.seed)
        self._history: list[Progress] = []

    def fit(self, averager: Averager) -> Trial:
        world, points, label = self.world, averager.points, f"{len(averager):,} points"
        self.progress(label)
        room = max(self.most_points, 1 << 18)  # A low limit on points should not starve each of its outcomes.
        outcomes = outcomes_of(world, points, self.draws, self.seed, _OUTCOMES_A_STATE * room)
        plan = plan_for(
            outcomes.rewards,
            self.solver,
            _TOLERANCE * (np.abs(outcomes.rewards).max() or 1.0) if self.tolerance is None else self.tolerance,
            max_iterations=self.max_iterations,
            watcher=lambda iterations, gap: self.progress(f"{label}, iteration {iterations}"),
        )
        masks, draws = outcomes.masks, outcomes.draws
        if self.regressor is None:
            model = derived_model(world, averager, outcomes, self._starts, TRANSITIONS_A_STATE * room)
            del outcomes  # Solving needs the memory.
            fitted = solved(model, plan)
        else:
            fitted = regressed(world, self.regressor, points, outcomes, self._starts, plan)
        return Trial(AveragedPolicy(world.spaces, _table(masks, fitted.pair_values).ravel(), averager), fitted, draws)

    def refine(self, sampler: Sampler) -> tuple[Trial, Status]:
        """The best trial, and why the search ended."""
        count = min(32 ** len(self.world.state.kinds), 1024, self.most_points)
        best = latest = self.fit(sampler.averager(count, self.most_points))
        if not best.fitted.status.trustworthy:
            return best, best.fitted.status
        idle, failed = 0, int(not self._compare(best)[0].status.trustworthy)
        try:
            while idle < _PATIENCE and failed < _HOPELESS:
                averager = sampler.averager(count := count * _GROWTH, self.most_points, best.policy)
                if len(averager) == len(
                    latest.policy.averager
                ):  # Either few states exist, or the grid cannot grow yet.
                    idle += count > 2 * _GROWTH * len(averager)
                    continue
                latest = self.fit(averager)
                if not latest.fitted.status.trustworthy:
                    return best, Status.BUDGET
                if failed:
                    best, failed = latest, 0 if self._compare(latest)[0].status.trustworthy else failed + 1
                    continue
                old, new = self._compare(best, latest)
                gain, least = (new.gain, new.gain_interval[0]) if new.gain and new.gain_interval else (0.0, 0.0)
                best = latest if new.status.trustworthy and gain > 0 else best
                idle = 0 if least > 0 and gain > _WORTHWHILE * (count / 1024) ** 0.5 * abs(old.reward) else idle + 1
        except TooLargeError:
            return best, Status.BUDGET
        except KeyboardInterrupt:
            return best, Status.INTERRUPTED
        return best, Status.CONVERGED if idle >= _PATIENCE else Status.BUDGET

    def _compare(self, *trials: Trial) -> list[Evaluation]:
        effort = Effort(1 << 16, 1 << 20, 1 << 22) if self.world.compiled else Effort(1 << 12, 1 << 15, 1 << 17)
        policies = [trial.policy for trial in trials]
        scores = evaluate_policies(self.world, policies, self.seed, "selection", self.threads, effort)
        (low, high), size = scores[-1].interval, len(policies[-1].averager)
        if scores[-1].status.trustworthy:
            self._history.append(Progress(size, clock.now() - self._began, scores[-1].reward, (high - low) / 4))
        return scores

    def measured(self, trial: Trial, stopped: Status) -> Fit:
        policy, fitted, seconds = trial.policy, trial.fitted, clock.now() - self._began
        self.progress("measuring the policy")
        [score] = evaluate_policies(self.world, [policy], self.seed, "measurement", self.threads)
        status = stopped if score.status.trustworthy or not stopped.trustworthy else score.status
        return Fit(
            **score.fields(status=status, seconds=seconds),
            policy=policy,
            values=fitted.values,
            model=fitted.model,
            method="fitted",
            iterations=fitted.iterations,
            states=len(policy.averager),
            history=self._history,
            points=policy.averager.points,
            averager=policy.averager.name,
            draws=trial.draws,
            regressor=fitted.regressor,
            expansion=fitted.expansion,
            cause=None if status.trustworthy else fitted.cause,
        )


def _table(masks: Array, pair_values: Floats) -> Floats:
    """(point, action) values. An action that is forbidden at a point may be allowed close by, so it takes the value of
    the allowed action with the nearest index. At a terminal point all are 0."""
    table = np.zeros(masks.shape)
    table[masks] = pair_values
    if masks.all():
        return table
    actions, far = np.arange(masks.shape[1]), 2 * masks.shape[1]
    below = np.maximum.accumulate(np.where(masks, actions, -far), axis=1)
    above = np.minimum.accumulate(np.where(masks, actions, far)[:, ::-1], axis=1)[:, ::-1]
    nearest = np.where(actions - below <= above - actions, below, above)
    return np.take_along_axis(table, np.clip(nearest, 0, actions[-1]), axis=1)
