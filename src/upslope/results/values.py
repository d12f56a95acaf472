"""The record of a policy's estimated values."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from upslope.core.arrays import Floats
from upslope.results.records import bulky, jsonable
from upslope.results.status import Status


@dataclass(frozen=True, kw_only=True)
class Prediction:
    """Under the average objective, values are relative: only their differences mean anything."""

    method: str
    objective: str
    discount: float | None
    weights: Floats = bulky()
    value: Callable[[Any], Any] = bulky()  # of one observation, or of an array of them
    gain: float | None  # the long-run reward per unit of duration, under the average objective
    status: Status
    message: str  # the status in words, with its likely cause
    steps: int
    seconds: float
    distance: float | None = None  # how far the values may still move, as a share of their size
    rank: int | None = None  # of LSTD's equations, out of len(weights)
    biased: bool | None = None  # whether the residual gradient had to do without a second sample

    def to_json(self) -> dict[str, Any]:
        return jsonable(self) | {"weight_count": len(self.weights)}
