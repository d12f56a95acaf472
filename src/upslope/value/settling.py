"""The driver of the incremental rules: the pace of their steps, the gain, divergence, and whether they settled."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from upslope.core.arrays import Floats
from upslope.results.status import Status
from upslope.value.transitions import CHUNK_STEPS, Chunk, Source

_CHUNKS, _FEWEST_STEPS, _PROBES = 384, 32, 256
_PARTS = 12  # of the run's second half
_FEWEST_TO_COMPARE = 10_000
_RUNAWAY = 100.0  # times the most that the rewards and the first values can account for
ENDLESS = "no episode ended, so total reward is unknown: give more steps, or a discount"
INTERRUPTED = "interrupted; these are the weights so far"


class Rule(ABC):
    weights: Floats
    step_size: float | None
    chunk_limit = CHUNK_STEPS
    chunk_floor = _FEWEST_STEPS
    sparsity = 1.0  # steps between two that move the same weight, roughly
    twice = False  # whether it wants second samples
    linear_values = True

    @abstractmethod
    def values(self, weights: Floats, points: Floats) -> Floats: ...

    @abstractmethod
    def learn(self, chunk: Chunk, rewards: Floats, pace: float) -> float:
        """Update the weights, by a share `pace` of the full step unless a step size was given. Returns Σ ρ δ."""


class Outcome(NamedTuple):
    weights: Floats
    gain: float
    status: Status
    message: str
    steps: int
    distance: float | None = None
    rank: int | None = None


class Halves:
    """Compares the reward rates of a run's two halves, which differ when there is no steady state."""

    def __init__(self, steps: int) -> None:
        self._steps, self._done, self._sums = steps, 0, np.zeros((3, 2))

    def add(self, chunk: Chunk) -> None:
        sums = chunk.rewards.sum(), chunk.durations.sum(), np.abs(chunk.rewards).sum()
        self._sums[:, int(2 * self._done >= self._steps)] += sums
        self._done += chunk.rewards.size

    @property
    def differ(self) -> bool:
        rewards, times, sizes = self._sums
        if self._done < _FEWEST_TO_COMPARE or not times.all():
            return False
        return bool(np.ptp(rewards / times) > 0.5 * sizes.sum() / times.sum())


class _Gain:
    """The ratio of reward to time. Off the policy that ratio is wrong, and TD errors correct it instead
    (Wan, Naik and Sutton, 2021)."""

    def __init__(self, off_policy: bool) -> None:
        self.value, self._reward, self._time, self._off_policy = 0.0, 0.0, 0.0, off_policy

    def centred(self, chunk: Chunk) -> Floats:
        if not (self._off_policy and self._time):
            self._reward += np.vdot(chunk.ratios, chunk.rewards)
            self._time += np.vdot(chunk.ratios, chunk.durations)
            self.value = self._reward / self._time if self._time else 0.0
        return chunk.rewards - self.value * chunk.durations

    def correct(self, chunk: Chunk, errors: float) -> None:
        if self._off_policy and (time := np.vdot(chunk.ratios, chunk.durations)):
            self.value += 0.5 * errors / time


def _size(values: Floats, relative: bool) -> float:
    """The root mean square, with no square that could overflow."""
    return float(np.hypot.reduce((values - relative * values.mean()).ravel(), initial=0.0)) / math.sqrt(values.size)


def _still_to_go(means: Floats, relative: bool) -> float:
    """From the mean values in successive parts of a run. A drift that stands out from their noise is extrapolated
    (Aitken), since a slow and steady one has far to go."""
    means = means - relative * means.mean(axis=1, keepdims=True)
    first, second = np.diff(means.reshape(3, len(means) // 3, -1).mean(axis=1), axis=0)
    noise = _size(np.diff(means, 2, axis=0), False) / math.sqrt(len(means))  # of a difference between thirds
    if (drift := _size(first + second, False)) <= 4 * noise:
        return drift / 2
    slowing = 1.0 - first @ second / (first @ first) if first.any() else 1.0
    return _size(second, False) / min(1.0, max(slowing, 2 * noise / drift, 0.02))


def _cause(rule: Rule, source: Source) -> str:
    causes = []
    if source.off_policy and not rule.twice:
        causes.append("updates off the policy can be unstable at any step size (try tdc or lstd)")
    if not rule.linear_values and not rule.twice:
        causes.append("TD can be unstable with values that are not linear (try a larger lam, or residual_gradient)")
    causes.append("step_size may be too large" if rule.step_size else "the default step may be too large")
    return f"the values diverged, and these weights are from before that: {'; or '.join(causes)}"


def settle(rule: Rule, source: Source, steps: int, tolerance: float) -> Outcome:
    """By default the step is full for a quarter of the run, falls for a quarter, and then stays small while the
    weights are averaged (Polyak and Juditsky, 1992). Under a given step size the last weights are the answer."""
    size = min(CHUNK_STEPS, rule.chunk_limit, max(rule.chunk_floor, steps // _CHUNKS))
    last_pace, relative = min(1.0, 10 * math.sqrt(rule.sparsity / steps)), source.averaged
    gain, first, sound = _Gain(source.off_policy), rule.weights.copy(), rule.weights.copy()
    sums, counts, gains = np.zeros((_PARTS, len(first))), np.zeros(_PARTS), 0.0
    done, lost, top_reward, top_start, sound_gain = 0, 0.0, 0.0, 0.0, 0.0
    halves = Halves(steps)
    try:
        for chunk in source.chunks(steps, size, rule.twice):
            rewards = chunk.rewards
            if relative:
                rewards = gain.centred(chunk)
                halves.add(chunk)
            gain.correct(chunk, rule.learn(chunk, rewards, last_pace ** min(max(4 * done / steps - 1, 0.0), 1.0)))
            done, lost = done + rewards.size, lost + rewards.size - chunk.discounts.sum()
            probes = chunk.points[chunk.here.ravel()[:: (rewards.size // _PROBES) | 1]]
            top_reward = max(top_reward, np.abs(chunk.rewards).max())
            if first.any() or not rule.linear_values:
                top_start = max(top_start, np.abs(rule.values(first, probes)).max())
            limit = _RUNAWAY * (top_start + top_reward * done / max(lost, 1.0))
            finite = np.isfinite(rule.weights).all() and math.isfinite(gain.value)
            if not (finite and np.abs(rule.values(rule.weights, probes)).max() <= limit):
                return Outcome(sound, sound_gain, Status.DIVERGED, _cause(rule, source), done)
            sound[:], sound_gain = rule.weights, gain.value
            if (part := math.ceil(2 * _PARTS * done / steps) - _PARTS - 1) >= 0:
                sums[part] += rewards.size * sound
                counts[part] += rewards.size
                gains += rewards.size * gain.value
    except KeyboardInterrupt:
        return Outcome(sound, sound_gain, Status.INTERRUPTED, INTERRUPTED, done)
    if source.judged.objective == "total" and not lost:
        return Outcome(sound, 0.0, Status.ENDLESS, ENDLESS, done)
    if halves.differ:
        return Outcome(sound, sound_gain, Status.NO_STEADY_STATE, Status.NO_STEADY_STATE.message, done)
    if not counts.all():
        return Outcome(sound, sound_gain, Status.NOT_CONVERGED, "the run was too short to judge: give more steps", done)
    weights = sound if rule.step_size else sums.sum(axis=0) / counts.sum()
    means = np.array([rule.values(total / count, probes) for total, count in zip(sums, counts, strict=True)])
    values = rule.values(weights, probes)
    # Where the true values are all 0, only the first values or the rewards give a scale.
    scale = max(_size(values, relative), _size(rewards, False) if relative else 0.0)
    scale = scale if top_reward and scale else max(scale, top_start)
    lag = _size(values - means[_PARTS // 2 :].mean(axis=0), relative)
    distance = _still_to_go(means / scale, relative) + lag / scale if scale else 0.0
    status, message = Status.CONVERGED, "the values settled"
    if not distance <= tolerance:
        status = Status.NOT_CONVERGED
        message = f"the values had not settled, and may move by {distance:.1%} or more: give more steps, or use lstd"
    return Outcome(weights, gains / counts.sum() if source.off_policy else sound_gain, status, message, done, distance)
