"""A controller's gradient by simulation."""

import numpy as np

from upslope.core.arrays import Floats
from upslope.gradient.memory.tracing import CHARGE, EXPOSURE, REWARD, controller_sums
from upslope.policy.controller import ControllerPolicy
from upslope.results.records import Gradient
from upslope.simulation.intervals import rate_of
from upslope.simulation.lanes import Lanes

BLOCK = 512
_TAIL_HORIZONS = 3


class Estimator:
    """The baselines come from the estimate before, so they add no bias."""

    def __init__(self, lanes: Lanes, controller: ControllerPolicy, rao_blackwell: bool) -> None:
        self.lanes, self._controller, self._filtered = lanes, controller, rao_blackwell
        self._level, self._baselines = 0.0, np.zeros(controller.successors.shape[:2])

    def estimate(self, parameters: Floats, beta: float, rows: int) -> Gradient:
        block, averaged = min(rows, self.lanes.rows), self.lanes.world.objective == "average"
        tail = min(0.5, _TAIL_HORIZONS / (block * (1 - beta) + 1e-9))
        arguments = (
            self._controller.with_parameters(parameters),
            self._baselines,
            (beta, self._level, tail, self._filtered),
        )
        results = self.lanes.run(controller_sums, rows, *arguments)
        sums, moments, totals = (np.concatenate(part) for part in zip(*results, strict=True))
        returns, counts = moments.sum(axis=0).reshape(2, *self._baselines.shape)
        level = totals[:, REWARD].sum() / (totals[:, CHARGE].sum() or np.inf)
        self._baselines += (returns - counts * self._baselines) / (counts + 20)
        steps = rows * self.lanes.count
        # The new level comes off every step of a return, so off the baselines too.
        self._baselines -= (level - self._level) * (totals[:, CHARGE].sum() / steps / (1 - beta) if averaged else 1.0)
        self._level = level
        samples = sums * (steps / counts.sum()) / (totals[:, EXPOSURE].mean() or 1.0)
        reward, error = rate_of(totals[:, REWARD], totals[:, EXPOSURE])
        return Gradient(
            gradient=samples.mean(axis=0),
            standard_error=samples.std(axis=0, ddof=1) / np.sqrt(len(samples)),
            reward=reward,
            reward_error=error,
            steps=steps,
            samples=samples,
        )
