"""Scores policies by simulation, on common random numbers, choosing the warm-up and the run length.

The run doubles in rounds. A long-run average uses the last two rounds, which drops the first quarter as warm-up,
and has settled when those two agree. Episodes are counted in equal, fixed numbers in every lane.
"""

import dataclasses
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from upslope.core.arrays import Floats
from upslope.core.errors import require
from upslope.policy.table import uniform_policy
from upslope.problem.world import World
from upslope.results.records import UNBOUNDED, Evaluation, Measure
from upslope.results.status import Status
from upslope.simulation.actors.registry import actor_for
from upslope.simulation.group import Group
from upslope.simulation.intervals import COVERAGE, Estimate
from upslope.simulation.lanes import Lanes
from upslope.simulation.meter import Exhausted, Meter
from upslope.simulation.tally import REWARD, STEPS, TIME, tally_episodes, tally_steps

PRECISION, GAIN_PRECISION = 5e-4, 0.025  # wanted standard errors, relative to the reward and to the gain
_DRIFTING, _SUSPECT = 4.0, 2.5  # in standard errors
_ROUNDING = 1e-11
_FLOOR = 1e-3


@dataclass(frozen=True)
class Effort:
    """Steps for each policy: at least, at most, and at most while the reward has not settled."""

    least: int
    most: int
    utmost: int
    seconds: float = math.inf  # no new round begins after this
    patience: int | None = None  # steps after which unfinished episodes count as endless

    @classmethod
    def usual(cls, compiled: bool) -> "Effort":
        return cls(1 << 21, 1 << 25, 1 << 28, 20.0) if compiled else cls(1 << 16, 1 << 18, 1 << 20, 5.0)

    @classmethod
    def exactly(cls, steps: int) -> "Effort":
        require(steps >= 1024, "an evaluation needs at least 1,024 steps")
        return cls(steps, steps, steps)


class _Run:
    """One policy's lanes, and its figures (the reward, then the measures) as of the latest round."""

    def __init__(self, lanes: Lanes) -> None:
        self.lanes, self.steps = lanes, 0
        self.estimates: list[Estimate] = []
        self.statuses: list[Status] = []
        self.settled = False

    def _judge(self, totals: Floats, drifting: Iterable[bool]) -> None:
        self.statuses = [
            Status.NO_STEADY_STATE
            if drift
            else Status.NO_VARIATION
            if np.ptp(figure) <= _ROUNDING * np.abs(figure).max()
            else Status.OK
            for figure, drift in zip(totals, drifting, strict=True)
        ]


class _AverageRun(_Run):
    def __init__(self, lanes: Lanes) -> None:
        super().__init__(lanes)
        self._rows, self._drifts = 0, np.array([math.nan])
        self._carried: Any = 0.0
        self._periods: list[Floats] = []

    def extend(self, rows: int) -> None:
        before, after = np.concatenate(self.lanes.run(tally_steps, rows - self._rows, rows / 8), axis=2)
        self._periods = [*self._periods[-1:], self._carried + before]
        self._carried, self._rows, self.steps = after, rows, rows * self.lanes.count
        if len(self._periods) < 2 or not all(period[TIME].any() for period in self._periods):
            return
        earlier, later = (_rates(period) for period in self._periods)
        self.estimates = _rates(self._periods[0] + self._periods[1])
        changes = [(b - a, _ROUNDING * abs(b.value) + 1e-300) for a, b in zip(earlier, later, strict=True)]
        drifts = np.array([change.value / (change.error + floor) for change, floor in changes])
        # One large change can be luck. A real drift also shows, the same way, in the round before.
        confirmed = (np.abs(drifts) > _DRIFTING) & (np.sign(drifts) * self._drifts > _SUSPECT)
        whole = before + after
        self._judge(whole[REWARD:] / np.maximum(whole[TIME], 1e-300), confirmed | (np.abs(drifts) > 2 * _DRIFTING))
        self.settled = abs(drifts[0]) < _SUSPECT and abs(self._drifts[0]) < _DRIFTING
        self._drifts = drifts

    def conclude(self) -> None:
        if len(self._periods) == 2 and not self._periods[1][TIME].any():
            raise self.lanes.each(Group.timeless_error)[0]


def _rates(sums: Floats) -> list[Estimate]:
    return [Estimate.ratio(figure, sums[TIME]) for figure in sums[REWARD:]]


class _EpisodeRun(_Run):
    def __init__(self, lanes: Lanes, patience: int) -> None:
        super().__init__(lanes)
        self._episodes, self._patience = 0, patience
        self._sums: Any = 0.0
        self.endless = False

    def extend(self, episodes: int) -> None:
        if self.endless:
            return
        count = episodes - self._episodes
        rows = self._patience + 4 * self.steps // self.lanes.count
        sums, finished = zip(*self.lanes.each(tally_episodes, rows, self._episodes, count), strict=True)
        self._sums, self._episodes = self._sums + np.concatenate(sums, axis=1), episodes
        self.steps = int(self._sums[STEPS].sum())
        self.estimates = [Estimate.ratio(figure, np.full(len(figure), episodes)) for figure in self._sums[REWARD:]]
        self._judge(self._sums[REWARD:], [False] * len(self.estimates))
        self.endless, self.settled = not all(finished), True
        if self.endless:
            self.statuses = [Status.ENDLESS] * len(self.estimates)

    def conclude(self) -> None:
        pass


def evaluate_policies(
    world: World,
    policies: Sequence[Any],
    seed: int,
    use: str = "evaluation",
    threads: int | None = None,
    effort: Effort | None = None,
    seconds: float | None = None,
    origins: Floats | None = None,
) -> list[Evaluation]:
    """Each policy's figures, with gains over the first. After `seconds` the last complete round is reported.

    `origins` gives each lane of a long-run average its first state.
    """
    actors = [actor_for(world, policy) for policy in policies]
    compiled = world.compiled and all(actor.compiled for actor in actors)
    effort, meter = effort or Effort.usual(compiled), Meter(seconds=seconds)
    count = len(origins) if origins is not None else 128 if effort.most >= 1 << 22 else 32
    all_lanes = [Lanes(world, actor, count, seed, use, threads, meter, floor=_FLOOR) for actor in actors]
    for lanes in all_lanes if origins is not None else ():
        lanes.place(origins)
    runs: list[Any]
    if world.objective == "average":
        runs, size = [_AverageRun(lanes) for lanes in all_lanes], effort.most // count
        lengths = [size >> shift for shift in range(max(size.bit_length() - 7, 2), 0, -1)]
    else:
        # A discount ends every episode sooner or later; without one, a policy may never finish.
        usual = Effort.usual(compiled)
        patience = (
            16 * usual.utmost if world.discount else effort.patience or max(effort.most, 4 * usual.least)
        ) // count
        runs, size, lengths = [_EpisodeRun(lanes, patience) for lanes in all_lanes], 1, []
    lengths += [size << shift for shift in range(48)]
    figures = [_figures(run, runs[0]) for run in runs]
    try:
        for length in lengths:
            for run in runs:
                run.extend(length)
            figures = [_figures(run, runs[0]) for run in runs]
            if _enough(runs, effort, meter.seconds):
                break
        for run in runs:
            run.conclude()
    except Exhausted:
        pass
    return [_evaluation(world, found, run.steps, meter.seconds) for run, found in zip(runs, figures, strict=True)]


def _enough(runs: list[Any], effort: Effort, seconds: float) -> bool:
    if all(run.statuses[:1] == [Status.ENDLESS] for run in runs):
        return True
    steps = max(run.steps for run in runs if run.statuses[:1] != [Status.ENDLESS])
    if 2 * steps > effort.utmost or (seconds > effort.seconds and runs[0].estimates):
        return True
    if not all(run.settled for run in runs):
        return False
    rewards = [run.estimates[0] for run in runs]
    precise = all(reward.error <= PRECISION * abs(reward.value) for reward in rewards) and all(
        (gain := reward - rewards[0]).error <= GAIN_PRECISION * abs(gain.value) for reward in rewards[1:]
    )
    return 2 * steps > effort.most or (steps >= effort.least and precise)


def _figures(run: _Run, first: _Run) -> list[Measure]:
    figures = []
    for index, (estimate, status) in enumerate(zip(run.estimates, run.statuses, strict=True)):
        gains: dict[str, Any] = {}
        if run is not first and first.estimates:
            gain, sound = estimate - first.estimates[index], status.trustworthy and first.statuses[index].trustworthy
            gains = {"gain": gain.value, "gain_interval": gain.interval if sound else UNBOUNDED}
        interval = estimate.interval if status.trustworthy else UNBOUNDED
        figures.append(Measure(value=estimate.value, interval=interval, status=status, **gains))
    return figures


def _evaluation(world: World, figures: list[Measure], steps: int, seconds: float) -> Evaluation:
    reward, *measures = figures or [Measure(value=math.nan, interval=UNBOUNDED, status=Status.UNMEASURED)]
    return Evaluation(
        objective=world.objective,
        discount=world.discount,
        reward=reward.value,
        interval=reward.interval,
        status=reward.status,
        coverage=COVERAGE if reward.status is Status.OK else None,
        gain=reward.gain,
        gain_interval=reward.gain_interval,
        measures=dict(zip(world.measures, measures, strict=False)),
        steps=steps,
        seconds=seconds,
    )


def load_kernels(world: World, policy: Any = None) -> None:
    """Take one step, so that a later evaluation in a hurry has nothing to compile and a bad policy fails now."""
    actor = actor_for(world, uniform_policy(world.spaces) if policy is None else policy)
    Lanes(dataclasses.replace(world, crew=None), actor, 1, 0, "loading").each(tally_steps, 1, 0.0)
