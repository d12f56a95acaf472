"""What the two hill-car experiments share: the hill, a reference solution, drives and maps of values."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes

import upslope as up
from upslope.core.arrays import Floats
from upslope.experiments.gordon._regressors import Interpolation, fitted

CAR: Any = up.load_problem("hill-car")
FEWEST_STEPS, PATIENCE = 19, 60  # from the start; and before a drive is given up
FINE_SIDE = 300
STEP_TICKS = range(0, 25, 4)
_RNG = up.Rng(0)  # The car draws nothing.
START = CAR.start(_RNG)


def height(position: Floats) -> Floats:
    return np.where(position < 0, position**2 + position, position / np.sqrt(1 + 5 * position**2))


def stepped(state: Any, action: int) -> Any:
    return CAR.step(state, action, _RNG)[0]


def drive(act: Callable[[Any], int], state: Any = START) -> Floats:
    """The states up to the summit."""
    path = [state]
    while not CAR.is_terminal(path[-1]) and len(path) <= PATIENCE:
        path.append(stepped(path[-1], act(path[-1])))
    return np.array(path)


def mean_steps(act: Callable[[Any], int]) -> float:
    """From rest, all along the hill."""
    starts = [START._replace(position=position) for position in np.linspace(-0.95, 0.95, 20).tolist()]
    return float(np.mean([len(drive(act, start)) - 1 for start in starts]))


class Reference:
    """The optimum, as nearly as a fine grid gives it."""

    def __init__(self) -> None:
        self._fit = up.fitted_value_iteration(CAR, points=(FINE_SIDE, FINE_SIDE))
        self.act = self._fit.policy.start().act

    def steps_to_go(self, states: Floats) -> Floats:
        return -fitted(Interpolation(), self._fit.points, self._fit.values, states)

    def map(self, side: int = 100) -> dict[str, Floats]:
        states = np.stack(np.meshgrid(*(np.linspace(low, high, side) for low, high in CAR.bounds)), axis=-1).reshape(
            -1, 2
        )
        return {"states": states, "steps_to_go": self.steps_to_go(states), "drive": drive(self.act)}


def draw_map(ax: Axes, found: dict[str, Any], title: str) -> Any:
    """Steps to go at some `states`, and a `drive` over them."""
    (positions, velocities), levels = found["states"].T, np.arange(0.5, 25)
    shades = ax.tricontourf(positions, velocities, found["steps_to_go"], levels, extend="both")
    steps, arrived = len(found["drive"]) - 1, CAR.is_terminal(START._make(found["drive"][-1]))
    label = f"its drive: {steps} steps" + ("" if arrived else ", without arriving")
    ax.plot(*found["drive"].T, "o-", color="white", markeredgecolor="black", markersize=4, label=label)
    ax.set(xlim=CAR.bounds[0], ylim=CAR.bounds[1], xlabel="position", ylabel="velocity", title=title)
    ax.set_xticks(np.linspace(-1, 1, 5))
    ax.legend(loc="lower right", frameon=True, facecolor="0.75", edgecolor="none", framealpha=0.95)
    return shades
