"""The records that evaluation and training return."""

import dataclasses
import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from upslope.core.arrays import Floats
from upslope.core.errors import notice
from upslope.core.files import PathLike
from upslope.policy.base import Policy
from upslope.results.origin import Origin
from upslope.results.status import Status

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Interval = tuple[float, float]
UNBOUNDED = (-math.inf, math.inf)

_BULKY = {"json": False}


def bulky(**options: Any) -> Any:
    """A field that is left out of JSON and of repr."""
    return field(repr=False, metadata=_BULKY, **options)


def jsonable(value: Any) -> Any:
    """Plain lists, dicts and numbers; a number that is not finite becomes None."""
    if dataclasses.is_dataclass(value):
        shown = (f.name for f in dataclasses.fields(value) if f.metadata.get("json", True))
        return {name: jsonable(item) for name in shown if (item := getattr(value, name)) is not None}
    if isinstance(value, dict) or hasattr(value, "_asdict"):
        return {
            str(key): jsonable(item) for key, item in (value if isinstance(value, dict) else value._asdict()).items()
        }
    if isinstance(value, np.ndarray | np.generic):
        return jsonable(value.tolist())
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


@dataclass(frozen=True, kw_only=True)
class Measure:
    """One of the problem's `measures`, on the same footing as the reward."""

    value: float
    interval: Interval
    status: Status
    gain: float | None = None
    gain_interval: Interval | None = None


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """How good a policy is. `gain` is its reward less that of a baseline, on common random numbers."""

    objective: str  # "average", "total" or "discounted"
    reward: float
    interval: Interval
    status: Status
    seconds: float
    steps: int | None = None
    coverage: float | None = (
        None  # the chance that the interval holds the truth: 0.95, 1 for proven bounds, or no claim
    )
    discount: float | None = None
    gain: float | None = None
    gain_interval: Interval | None = None
    measures: dict[str, Measure] = field(default_factory=dict)
    name: str | None = None
    origin: Origin | None = bulky(default=None, compare=False)

    def to_json(self) -> dict[str, Any]:
        return jsonable(self) | {"message": self.status.message}

    def fields(self, **changes: Any) -> dict[str, Any]:
        return {f.name: getattr(self, f.name) for f in dataclasses.fields(Evaluation)} | changes

    def plot(self) -> "Figure":
        """The figures of `report` as one Matplotlib figure. It simulates the policy briefly."""
        from upslope.report.sheet import sheet_of

        return sheet_of(self)

    def report(self, path: PathLike) -> None:
        """Write one self-contained HTML page: the figures, the numbers and the settings."""
        from upslope.report.page import write_page

        write_page(self, path)

    def _repr_html_(self) -> str:
        from upslope.report.tables import notebook_html

        return notebook_html(self)


def warn_if_untrustworthy(result: Evaluation) -> None:
    if not result.status.trustworthy:
        notice(f"{result.name or 'the result'} is not to be trusted: {result.status.message}")


@dataclass(frozen=True, kw_only=True)
class Comparison(Evaluation):
    """The last policy's evaluation, with those of all the policies in order."""

    policies: list[Evaluation] = field(repr=False)


class Progress(NamedTuple):
    """One iteration of training. The reward is the learner's own rough estimate."""

    steps: int
    seconds: float
    reward: float
    error: float


@dataclass(frozen=True, kw_only=True)
class Training(Evaluation):
    """A learned policy, measured on random numbers that neither trained nor selected it.

    `steps` and `seconds` are those of training.
    """

    policy: Policy = bulky()
    history: list[Progress] = bulky()
    method: str
    stopped: Status  # why training ended; `status` is the same unless the measurement has worse news
    settings: dict[str, Any] = field(repr=False)
    baseline: Evaluation | None = field(default=None, repr=False)
    # Filled in when solving exactly costs little beside the training.
    optimum: float | None = None
    optimum_is_bound: bool | None = None  # the problem is partly observed, and no policy can earn more than this
    exact_reward: float | None = None
    gap: float | None = None  # (optimum − exact_reward) / |optimum|
    nodes: int | None = None  # of a controller

    def beside(self, optimum: float, is_bound: bool, exact_reward: float) -> "Training":
        gap = max(0.0, optimum - exact_reward) / abs(optimum) if optimum else None
        return dataclasses.replace(self, optimum=optimum, optimum_is_bound=is_bound, exact_reward=exact_reward, gap=gap)


@dataclass(frozen=True, kw_only=True)
class Solution(Evaluation):
    """A plan. With proven bounds, `interval` holds both the optimum and the reward of `policy`."""

    policy: Policy = bulky()
    values: Floats = bulky()  # for each state; under the average objective, relative to a recurrent state
    gains: Floats | None = bulky(default=None)  # the long-run average from each state
    model: Any = bulky()
    method: str
    iterations: int
    states: int
    history: list[Progress] = bulky(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Gradient:
    """An estimate of the objective's gradient with respect to `policy.parameters`."""

    gradient: Floats
    standard_error: Floats  # NaN from a single path
    reward: float
    reward_error: float
    steps: int
    samples: Floats = bulky()  # independent estimates, whose mean is the gradient

    def along(self, direction: Floats) -> tuple[float, float]:
        """The slope along a direction, and its standard error."""
        slopes = self.samples @ direction
        error = float(slopes.std(ddof=1)) / math.sqrt(len(slopes)) if len(slopes) > 1 else 0.0
        return float(self.gradient @ direction), error
