"""Gradient ascent on controllers, from one random graph after another."""

import dataclasses
import math
from collections.abc import Callable, Iterator

import numpy as np

from upslope.core.arrays import Floats
from upslope.core.errors import require
from upslope.core.streams import seed_sequence
from upslope.exact.enumeration import model_of
from upslope.gradient.exact import Exact
from upslope.gradient.memory.estimates import BLOCK, Estimator
from upslope.gradient.memory.starts import listed_observations, random_controller
from upslope.model.table import Model
from upslope.policy.controller import ControllerPolicy
from upslope.results.records import Gradient
from upslope.simulation.binding import random_play
from upslope.training.exactly import score_exactly
from upslope.training.progress import Tracker
from upslope.training.session import Iterate, Session

_STEP, _MOMENTUM, _DECAY = 0.4, 0.6, 0.01
_LEAST_ITERATIONS, _MOST_ITERATIONS = 60, 400
_MOST_NODES = 24


def ascend(estimate: Callable[[Floats, int], Gradient], start: ControllerPolicy) -> Iterator[Iterate]:
    """θ += step · m / √(m² + v), for each parameter: m is its mean gradient of late, and v that of the error squared.

    The gradients of a controller's rare nodes are tiny but decisive, so each moves by its significance, not its size.
    A slight pull towards the start keeps choices that do not yet matter from drifting into saturation.
    """
    parameters, tracker = start.parameters, Tracker()
    mean, noise = np.zeros(len(parameters)), np.zeros(len(parameters))
    for iteration in range(_MOST_ITERATIONS):
        found = estimate(parameters, iteration)
        yield (iterate := Iterate(start.with_parameters(parameters), found.reward, found.reward_error))
        tracker.add(iterate, iteration, 0.0)
        if tracker.stalled(_LEAST_ITERATIONS):
            return
        if iteration or not found.steps:  # A first simulated estimate has no baseline yet.
            mean += (1 - _MOMENTUM) * (found.gradient - mean)
            noise += (1 - _MOMENTUM) * (found.standard_error**2 - noise)
            size = np.sqrt(mean**2 + noise)
            parameters = parameters + _STEP * mean / (size + 1e-9 * size.max() + 1e-300)
            parameters += _DECAY * (start.parameters - parameters)


class Attempts:
    """With a model the gradients and the scores are exact. Without one they are simulated."""

    def __init__(
        self,
        session: Session,
        memory: int | None,
        model: Model | None = None,
        beta: float | None = None,
        rao_blackwell: bool = False,
    ) -> None:
        require(beta is None or 0 <= beta < 1, f"beta must be at least 0 and below 1, not {beta!r}")
        self.session, self._model, self._beta, self._filtered = session, model, beta, rao_blackwell
        self._generator = np.random.default_rng(seed_sequence(session.seed, "controller"))
        self._listed = listed_observations(random_play(session.world, session.seed, session.meter), self._generator)
        self._nodes = min(len(self._listed[0]) + 1, _MOST_NODES) if memory is None else memory
        self.count, self._won_at = 0, 0
        self.best = Iterate(self._fresh(), math.nan, math.nan)

    @property
    def exhausted(self) -> bool:
        """Whether the later half of the attempts, and at least four, found nothing clearly better."""
        return self.count >= self._won_at + max(self._won_at, 4)

    def _fresh(self) -> ControllerPolicy:
        return random_controller(self.session.world.spaces, *self._listed, self._nodes, self._generator)

    def _simulated(self, start: ControllerPolicy) -> Callable[[Floats, int], Gradient]:
        session = self.session
        count, block = (128, BLOCK) if session.world.compiled else (32, BLOCK // 8)
        estimator = Estimator(
            session.lanes(start, count, f"controller {self.count}", rows=block), start, self._filtered
        )

        def estimate(parameters: Floats, iteration: int) -> Gradient:
            beta = 1 - 1 / (10 + iteration / 8) if self._beta is None else self._beta
            rows = block * min(2 + self.count // 2, 16)  # Later attempts look for fainter signs.
            return estimator.estimate(parameters, beta, int(max(1, min(rows, session.meter.steps_left // count))))

        return estimate

    def attempt(self, start: ControllerPolicy | None = None) -> Iterator[Iterate]:
        """Yields the attempt's iterates while they lead, and at its end the best controller so far."""
        session, start = self.session, start or self._fresh()
        if self._model is None:
            estimate = self._simulated(start)
        else:
            oracle = Exact(session.world, start, self._beta, session.meter, model=self._model)

            def estimate(parameters: Floats, iteration: int) -> Gradient:
                return oracle.fresh(parameters)

        for iterate in ascend(estimate, start):
            latest = start.with_parameters(iterate.policy.parameters)
            if not iterate.reward <= self.best.reward:
                session.finalists["climbing"] = latest.compacted()
                yield iterate
        self.count += 1
        self._judge(latest)
        yield self.best

    def _judge(self, found: ControllerPolicy) -> None:
        session, wanted = self.session, self.session.deterministic
        entrants = [p for p in (found.compacted(), found) if wanted in (None, p.deterministic)]
        for entrant in entrants:
            if self._model is None:
                _, (iterate, wins) = session.raced(
                    [self.best.policy, entrant], 1 << (19 if session.world.compiled else 13)
                )
            else:
                [score] = score_exactly(session.world, self._model, [entrant])
                iterate, wins = (
                    Iterate(entrant, score.reward, 0.0),
                    score.reward > self.best.reward + 1e-6 * abs(score.reward),
                )
            if wins or (math.isnan(self.best.reward) and math.isfinite(iterate.reward)):
                self._won_at = (
                    self._won_at if iterate.reward < self.best.reward + 2e-3 * abs(iterate.reward) else self.count
                )
                self.best, session.finalists["controller"] = iterate, entrant


def _learn(session: Session, attempts: Attempts, start: object) -> Iterator[Iterate]:
    require(start is None or isinstance(start, ControllerPolicy), "only a controller can be the start of a controller")
    session.patience = 8.0
    yield attempts.best
    if isinstance(start, ControllerPolicy):
        session.finalists["start"] = start
        yield from attempts.attempt(dataclasses.replace(start, deterministic=False))
    while session.meter.limited or not attempts.exhausted:
        session.settings.update(policy="controller", attempts=attempts.count + 1)
        yield from attempts.attempt()


def istate_gpomdp(
    session: Session, memory: int | None = None, start: object = None, beta: float | None = None
) -> Iterator[Iterate]:
    return _learn(session, Attempts(session, memory, beta=beta), start)


def exp_gpomdp(
    session: Session, memory: int | None = None, start: object = None, beta: float | None = None
) -> Iterator[Iterate]:
    return _learn(session, Attempts(session, memory, beta=beta, rao_blackwell=True), start)


def gamp(session: Session, memory: int | None = None, start: object = None) -> Iterator[Iterate]:
    require(session.meter.step_limit == math.inf, "exact gradients simulate nothing: leave out steps, or give seconds")
    session.model = model_of(session.world, watcher=lambda *progress: session.meter.charge(0))
    return _learn(session, Attempts(session, memory, session.model), start)
