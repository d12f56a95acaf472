"""One run of natural ascent with a critic, and the schedules that it follows.

After t steps, an advantage averaged over the run is known to about spread / √t. The barrier's temperature is a multiple
of that, so an action fades only as the evidence against it mounts, and the step size is its reciprocal, times the
batch's share of the run. No schedule depends on the budget, so a run can stop at any time.
"""

import math
from typing import Any

import numpy as np

from upslope.auto.critic import Critic
from upslope.auto.pace import pace_of
from upslope.auto.samples import MOST_LANES, Asked, Points, batch, joined_paths, joined_points, sampled_packs
from upslope.core.arrays import Floats
from upslope.gradient import critic as sums
from upslope.gradient.natural import Climber
from upslope.simulation.group import Diverged
from upslope.simulation.lanes import Lanes

_BLOCK, _SAMPLE = 32, 512
_REFRESH = 8  # the most updates between estimates of the curvature; the gap grows to this
_TEMPERATURE, _WINDOW, _AVERAGED = 0.2, 0.13, 0.08  # the last two are shares of the run
_LEAST_UPDATES = 700  # a batch doubles only while it is a smaller share of the run than this allows


class Ascent:
    def __init__(
        self,
        lanes: Lanes,
        actor: Climber,
        states: Floats,
        generator: np.random.Generator,
        fixed: dict[str, Any],
        age: float,
        chance: float,
    ) -> None:
        """`fixed` overrides choices, and `age` is the count of steps that the policy is taken to have had.

        `chance` is the share of a step's move that is random, which is all that branching can cancel.
        """
        self.lanes, self.actor, self.fixed, self.age = lanes, actor, fixed, age
        self._generator, self._chance, self._pace = generator, chance, pace_of(lanes.world)
        self.critic = Critic(states, self._generator, self._pace.critic_breadth, not lanes.world.observed)
        self.average = actor.parameters.copy()  # over the latest part of the run, which takes out the steps' noise
        self.divergence, self.mixing_time = self._pace.divergence, 1.0
        self._updates, self._rows, self._lived = 0, _BLOCK, 0
        self._spread, self._branch_spread, self._signal, self._heat = 0.0, 0.0, 1.0, 1.0
        self._sample: Points | None = None
        self._critic_first = min(
            self._pace.critic_first, max(6, 0.15 * lanes.meter.step_limit / (_BLOCK * lanes.count))
        )

    def choices(self) -> dict[str, Any]:
        world, branching = self.lanes.world, self._chance * self.mixing_time / (self.mixing_time + 10)
        if branching < 0.3 or (world.episodic and world.objective == "average"):
            branching = 0.0  # not worth two more steps; or a branch could end in a restart, which it does not play
        noise = math.hypot((1 - branching) * self._spread, branching * self._branch_spread) * math.sqrt(
            1000 / (self.age + 1e4)
        )
        return {
            "beta": 1 - 1 / min(self._pace.horizon * (1 + self.age / 1e5) ** 0.9, max(world.horizon or math.inf, 2)),
            "lam": 1 - 1 / min(max(0.6 * self.mixing_time, 2.0), 30.0),
            "branching": branching,
            "temperature": self._heat * _TEMPERATURE * noise,
            "noise": noise,
            "divergence": self.divergence,
            "batch": self._rows * self.lanes.count,
        } | self.fixed

    def update(self) -> Floats:
        """Simulate a batch and move both networks. Returns each lane's totals."""
        now, lanes, critic = self.choices(), self.lanes, self.critic
        rows = int(max(1, min(now["batch"], lanes.meter.steps_left) // lanes.count))
        settings, steps = (
            (now["beta"], now["lam"], now["temperature"], now["branching"], critic.level),
            rows * lanes.count,
        )
        arguments = critic.shape, self.actor.parameters, critic.network.parameters, settings
        *parts, points, paths = zip(*lanes.run(batch, rows, self._asked(rows), *arguments), strict=True)
        of_actor, of_critic, totals = map(np.concatenate, parts)
        means = totals.sum(axis=0) / steps
        if not (np.isfinite(means).all() and np.isfinite(of_actor.sum() + of_critic.sum())):
            raise Diverged("the gradient overflowed: rewards or states are too large for float32")
        self._updates += 1
        charge = means[sums.CHARGE] or math.inf
        if self._updates == 1:  # Until the level is known, the advantages mean nothing.
            critic.level = means[sums.ERROR] / charge
            return totals
        self._measure(means, steps)
        self._resample(now, [part for part in points if part], [part for part in paths if part])
        size = min(0.5, max(0.03, 80 * steps / (self.age + 1)))
        critic.step(of_critic.sum(axis=0, dtype=np.float64) / steps, size, self._spread / 2)
        critic.centre(means[sums.VALUE], (1 - now["beta"]) / charge if lanes.world.objective == "average" else 1.0)
        for _ in range(self._pace.replays if rows % lanes.rows == 0 else 0):
            again = lanes.each(sums.critic_sums_again, critic.shape, critic.network.parameters, critic.level)
            critic.step(
                np.concatenate(again).sum(axis=0, dtype=np.float64) / (lanes.rows * lanes.count), size, self._spread / 2
            )
        if self._updates > self._critic_first:
            self._move_policy(of_actor, steps, now)
            self.age += steps
            self.average += min(1.0, steps / (_AVERAGED * self.age)) * (self.actor.parameters - self.average)
        return totals

    def _measure(self, means: Floats, steps: int) -> None:
        news = 1.0 if self._updates <= self._critic_first else 0.1
        # When failures cease, so does the spread, and steps of 1 / spread would follow pure noise. It may only fade.
        fading = (self.age / (self.age + steps)) ** 2 if self.lanes.world.objective == "total" and news < 1 else 0.0
        self._spread = max(self._spread + news * (math.sqrt(means[sums.POWER]) - self._spread), fading * self._spread)
        self._branch_spread += news * (math.sqrt(means[sums.BRANCH_POWER]) - self._branch_spread)
        if means[sums.CHANGE_POWER] > 0:  # For a first-order autoregression this is its relaxation time.
            variance = max(means[sums.VALUE_POWER] - means[sums.VALUE] ** 2, 0.0)
            self.mixing_time += news * (2 * variance / means[sums.CHANGE_POWER] - self.mixing_time)

    def _resample(self, now: dict[str, Any], points: list[Points], paths: list[Any]) -> None:
        """Half the sample is from the latest batch, and the rest from earlier ones."""
        sample = joined_points(self.lanes.world, points)
        if self._sample is not None:
            kept = self._generator.permutation(len(self._sample.masks))[: _SAMPLE // 2]
            sample = Points(*(np.concatenate([new, old[kept]]) for new, old in zip(sample, self._sample, strict=True)))
        self._sample = sample
        self.actor.take_sample(sample.observations, sample.masks)
        self.critic.network.take_sample(sample.states, None)
        if paths:
            if self._updates > self._critic_first - 2 * _REFRESH:
                self.actor.refresh(self._generator)
            self.critic.refresh(joined_paths(self.lanes.world, paths), now["beta"], now["lam"], self._generator)

    def _asked(self, rows: int) -> Asked:
        """Restarts break the lanes' common phase, and free any that a worse policy left trapped or with a backlog."""
        lanes, self._lived, number = self.lanes, self._lived + rows, self._updates + 1
        chosen = self._generator.random(lanes.count) * self._lived < self._pace.restarts * rows
        stride = 2 * lanes.rows * min(lanes.count, MOST_LANES) // _SAMPLE + 1
        sampled = slice(int(self._generator.integers(2)), None, stride)
        gap = min(2 ** min(number // 12, _REFRESH), _REFRESH)
        return Asked(lanes.keys[chosen], sampled_packs(lanes.keys), sampled, number % gap == 0)

    def _move_policy(self, by_pack: Floats, steps: int, now: dict[str, Any]) -> None:
        half = len(by_pack) // 2
        first, second = (part.sum(axis=0, dtype=np.float64) / steps for part in (by_pack[:half], by_pack[half:]))
        # The halves' difference is pure noise, so it gives the gradient's standard error.
        noise, power = self.actor.natural(first - second), self.actor.natural(first + second)
        self._signal += 0.05 * (1 - noise / (power + 1e-300) - self._signal)
        if self._signal < 0.3 and _LEAST_UPDATES * now["batch"] < self.age and self._rows < 32 * _BLOCK:
            self._rows, self._signal = 2 * self._rows, 1.0
        # A policy that strays too little stops seeing the states that would change its mind.
        wanted = min(0.3, 0.05 * (1e6 / (self.age + 1)) ** 0.5)
        self._heat = min(max(self._heat * (wanted / (self.actor.straying + 1e-6)) ** 0.02, 1.0), 300.0)
        if now["noise"] > 0:
            self.actor.step(min(0.5, steps / (_WINDOW * (self.age + 1))) / now["noise"], now["divergence"])
