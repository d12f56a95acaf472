"""The records of a policy's chain and flows. Their arrays follow the states of `model`, and their JSON stays small."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.policy.base import Policy
from upslope.results.records import Evaluation, bulky, jsonable

_LISTED, _MOST_PARAMETERS = 10, 200


def _largest(figures: Array) -> Array:
    """Where the few largest positive figures stand, in falling order."""
    places = np.flatnonzero(figures > 0)
    return places[np.argsort(-figures[places], kind="stable")[:_LISTED]]


def _by_origin(model: Any, figures: Floats) -> Floats:
    """Figures of states, with those of a state's copies summed in the first of them."""
    if model.source is None:
        return figures
    _, firsts, owners = np.unique(model.origins, return_index=True, return_inverse=True)
    sums = np.zeros_like(figures)
    np.add.at(sums, firsts[owners], figures)
    return sums


class Mixing(NamedTuple):
    time: float  # τ* in steps; infinite for a chain that is periodic or has several recurrent classes
    kind: str  # "exact", "estimated" or "at least"
    distances: dict[int, float]  # d(t) at some t


@dataclass(frozen=True, kw_only=True)
class Flows(Evaluation):
    """Expected visits from the start: discounted, in an episode, or per unit of duration in the long run."""

    model: Any = bulky()
    pair_flows: Floats = bulky()  # (state, action)
    state_flows: Floats = bulky()
    values: Floats = bulky()  # for an average, relative; NaN where a given policy never goes
    primal: float  # Σ r F
    dual: float  # f₀ · v, or for an average f₀ · gain
    policy: Policy | None = bulky(default=None)  # the one that optimal flows determine
    method: str | None = None  # what found it

    def heaviest(self) -> list[dict[str, Any]]:
        names, flows = self.model.spaces.actions.names, _by_origin(self.model, self.pair_flows)
        pairs = (divmod(int(place), len(names)) for place in _largest(flows.ravel()))
        return [
            {
                "state": self.model.describe(state),
                "action": names[action],
                "flow": float(flows[state, action]),
            }
            for state, action in pairs
        ]

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"heaviest": self.heaviest()}


@dataclass(frozen=True, kw_only=True)
class Analysis(Evaluation):
    """The chain that a policy induces on the states that it reaches from the start."""

    model: Any = bulky()
    matrix: Any = bulky()  # P, sparse; the row of a state that is not reached is empty
    reached: Array = bulky()
    classes: Array = bulky()  # each state's recurrent class, or -1
    periods: Array = bulky()  # for each class
    stationary: Floats = bulky()  # the long-run share of steps, from the start
    eta: float | None  # the long-run reward per unit of duration; None for episodes
    beta: float
    values: Floats = bulky()  # J_β
    mixing: Mixing
    gradient: Floats | None = bulky(default=None)  # of `reward`; None for a rule or a deterministic policy
    beta_gradient: Floats | None = bulky(default=None)
    gap: float | None = None  # ‖∇η − ∇_βη‖
    relative_gap: float | None = None
    gap_scale: float  # τ*(1 − β); the gap is at most a constant times this
    flows: Flows | None = bulky()  # None if an episode can go on forever

    @property
    def mixing_time(self) -> float:
        return self.mixing.time

    @property
    def transient(self) -> Array:
        return self.reached & (self.classes < 0)

    def to_json(self) -> dict[str, Any]:
        describe = self.model.describe
        sizes, chances = (np.bincount(self.classes + 1, weights)[1:] for weights in (None, self.stationary))
        shares = _by_origin(self.model, self.stationary)
        worths = _by_origin(self.model, np.where(self.stationary > 0, self.values, 0.0) * self.stationary)
        summary = {
            "states": self.model.state_count,
            "reached": self.reached.sum(),
            "transient": self.transient.sum(),
            "class_count": len(sizes),
            "classes": [
                {
                    "states": sizes[c],
                    "period": self.periods[c],
                    "chance": chances[c],
                    "example": describe(np.where(self.classes == c, self.stationary, -1.0).argmax()),
                }
                for c in _largest(chances)
            ],
            "likeliest": [
                {"state": describe(state), "stationary": shares[state], "value": worths[state] / shares[state]}
                for state in _largest(shares)
            ],
        }
        if self.flows:
            summary["flows"] = {"primal": self.flows.primal, "dual": self.flows.dual, "heaviest": self.flows.heaviest()}
        if self.gradient is not None:
            summary |= {"parameter_count": len(self.gradient), "gradient_norm": np.linalg.norm(self.gradient)}
            if len(self.gradient) <= _MOST_PARAMETERS:
                summary |= {"gradient": self.gradient, "beta_gradient": self.beta_gradient}
        return super().to_json() | jsonable(summary)
