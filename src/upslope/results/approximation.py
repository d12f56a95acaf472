"""The records of value functions that are fitted exactly to a model. Their arrays follow the states of `model`."""

from dataclasses import dataclass, field
from typing import Any

from upslope.core.arrays import Array, Floats
from upslope.functions.basis import Basis
from upslope.policy.base import Policy
from upslope.results.records import bulky, jsonable
from upslope.results.status import Status


@dataclass(frozen=True, kw_only=True)
class ExpectedUpdate:
    """On average, TD(λ) moves the weights w along `vector + matrix @ w`."""

    matrix: Floats = bulky()
    vector: Floats = bulky()
    eigenvalues: Array = bulky()  # in the directions that the update can move, by falling real part
    stable: bool  # whether small enough steps converge
    rank: int  # the number of those directions
    status: Status


@dataclass(frozen=True, kw_only=True)
class Approximation:
    """Linear values for a policy, how far they are from its true values, and the policy that is greedy on them."""

    method: str
    status: Status
    weights: Floats = bulky()
    rank: int  # of the equations; below len(weights), these are the weights of least norm
    values: Floats = bulky()
    error: float  # root mean square, under `weighting`
    max_error: float  # over the `reached` states
    bellman_error: float  # root mean square, under `weighting`
    policy: Policy = bulky()  # greedy on `values`
    greedy_reward: float | None  # exact; None if its episodes may not end
    true_values: Floats = bulky()  # 0 outside `reached`
    reached: Array = bulky()  # from the start or from a state with weight
    weighting: Floats = bulky()  # sums to 1
    model: Any = bulky()
    basis: Basis | None = bulky()  # None for an array of features
    states: list[int] | None = None  # those of collocation
    turns: list[float | None] | None = None  # the greedy reward after each
    cycle: int | None = None  # how many turns it takes a policy to come back

    def to_json(self) -> dict[str, Any]:
        return jsonable(self) | {"weights": self.weights.tolist(), "message": self.status.message}


@dataclass(frozen=True, kw_only=True)
class Approximations:
    """Every method's answer, with errors under one weighting. `reward` is that of the policy that they describe."""

    reward: float
    fits: dict[str, Approximation]
    skipped: dict[str, str] = field(default_factory=dict)  # the methods that do not apply, and why

    def __getitem__(self, method: str) -> Approximation:
        return self.fits[method]

    def to_json(self) -> dict[str, Any]:
        return jsonable(self) | {"fits": {name: fit.to_json() for name, fit in self.fits.items()}}

    def __str__(self) -> str:
        lines = [f"{'method':<22}{'error':>12}{'max error':>12}{'greedy reward':>15}  status"]
        for name, fit in self.fits.items():
            reward = "endless" if fit.greedy_reward is None else f"{fit.greedy_reward:.6g}"
            lines.append(f"{name:<22}{fit.error:>12.4g}{fit.max_error:>12.4g}{reward:>15}  {fit.status}")
        lines += [f"{name:<22}skipped: {why.splitlines()[0]}" for name, why in self.skipped.items()]
        return "\n".join([*lines, f"the policy's own reward is {self.reward:.6g}"])
