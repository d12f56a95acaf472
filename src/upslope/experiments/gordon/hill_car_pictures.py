"""The hill-car the hard way: the averager sees two pictures of the car, and no position or velocity."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy import sparse
from scipy.stats import qmc

import upslope as up
from upslope.core.arrays import Array
from upslope.experiments.finding import Check, Finding
from upslope.experiments.gordon import _car

PIXELS, CAR_RADIUS, FRAME_GAP = 32, 0.12, 0.1
SAMPLES, NEIGHBOURS = 3000, 4
DISCOUNT = 0.9999  # keeps values finite even where the pictures cannot tell how to arrive
ACROSS, UPWARD = np.meshgrid(np.linspace(-1.4, 1.4, PIXELS), np.linspace(1.2, -0.7, PIXELS))
GROUND = 0.35 * np.clip(0.5 + 12 * (_car.height(ACROSS) - UPWARD), 0, 1)


def photograph(states: Any) -> Array:
    """(state, frame, PIXELS, PIXELS) shades of grey: the hill, and the car as a soft blob upon it.

    The second frame is now. The first is where the car was `FRAME_GAP` seconds before, going by its present speed.
    """
    position, velocity = np.transpose(states)
    across = np.column_stack([position - FRAME_GAP * velocity, position])[..., None, None]
    squares = (ACROSS - across) ** 2 + (UPWARD - _car.height(across) - CAR_RADIUS) ** 2
    return np.maximum(GROUND, np.exp(-squares / (2 * CAR_RADIUS**2)), dtype=np.float32)


class PixelPlanner:
    """Fitted value iteration with nearest neighbours among pictures, solved as the finite model that it amounts to."""

    def __init__(self, seen: Array, seen_next: list[Array], arrived: Array) -> None:
        """For each sample its frames; and for each action, the next frames and whether the episode ended."""
        self._samples = seen.reshape(len(seen), -1)
        self._sizes = (self._samples**2).sum(axis=1)
        onward = [self._onward(frames, ended) for frames, ended in zip(seen_next, arrived, strict=True)]
        rewards = np.full((len(seen) + 1, len(onward)), -1.0)
        solution = up.solve(up.Model.from_arrays(onward, rewards, terminal=[len(seen)], discount=DISCOUNT))
        self.steps_to_go = -solution.values[:-1]
        self._action_values = rewards + DISCOUNT * np.column_stack([P @ solution.values for P in onward])

    def _nearest(self, frames: Array) -> Array:
        squares = self._sizes - 2 * frames.reshape(len(frames), -1) @ self._samples.T  # less a constant in each row
        return np.argpartition(squares, NEIGHBOURS, axis=1)[:, :NEIGHBOURS].copy()

    def _onward(self, frames: Array, ended: Array) -> Any:
        end = len(self._samples)
        nearest = np.vstack([self._nearest(batch) for batch in np.array_split(frames, 8)])
        nearest[ended] = end
        rows, chances = np.repeat(np.arange(end), NEIGHBOURS), np.full(nearest.size, 1 / NEIGHBOURS)
        return sparse.csr_array((chances, (rows, nearest.ravel())), shape=(end + 1, end + 1))

    def act(self, frames: Array) -> int:
        return int(self._action_values[self._nearest(frames[None])[0]].mean(axis=0).argmax())


def run(seed: int) -> Finding:
    now = qmc.scale(qmc.Halton(2, seed=seed).random(SAMPLES), *np.transpose(_car.CAR.bounds))
    after = [[_car.stepped(state, action) for state in now.tolist()] for action in range(2)]
    arrived = np.array([[_car.CAR.is_terminal(state) for state in states] for states in after])
    film, sequels = photograph(now), [photograph(states) for states in after]

    def learn(frames: slice) -> dict[str, Any]:
        planner = PixelPlanner(film[:, frames], [sequel[:, frames] for sequel in sequels], arrived)

        def act(state: Any) -> int:
            return planner.act(photograph([state])[0, frames])

        found = {"states": now, "steps_to_go": planner.steps_to_go, "drive": _car.drive(act)}
        return found | {"mean_steps": _car.mean_steps(act)}

    reference, two, one = _car.Reference(), learn(slice(0, 2)), learn(slice(1, 2))
    best_steps, truth = _car.mean_steps(reference.act), reference.steps_to_go(now)
    error, blind_error = (np.abs(found["steps_to_go"] - truth).mean() for found in (two, one))
    checks = [
        Check(
            f"Nearest neighbours among {film[0].size:,} pixels come within 2 steps of the exact values on average",
            error < 2,
            f"{error:.2f} steps off, on {SAMPLES:,} samples",
        ),
        Check(
            "Driving by the pictures alone, from rest anywhere on the hill, takes under 15% more steps than the best",
            two["mean_steps"] < 1.15 * best_steps,
            f"{two['mean_steps']:.1f} against {best_steps:.1f} on average; {len(two['drive']) - 1} from the start",
        ),
        Check(
            "One frame hides the velocity, and its values are over twice as far off",
            blind_error > 2 * error,
            f"{blind_error:.2f} steps off; its drives, cut off at {_car.PATIENCE}, average {one['mean_steps']:.1f}",
        ),
    ]
    moments = np.linspace(1, len(two["drive"]) - 2, 5).astype(int)
    frames = photograph(two["drive"][moments])
    data = {"exact": reference.map(), "two_frames": two, "one_frame": one, "moments": moments, "frames": frames}
    return Finding("The hill-car the hard way, from pictures", checks, data, partial(_draw, data))


def _draw(data: dict[str, Any], figure: Figure) -> None:
    figure.set_size_inches(13, 6.6)
    rows = figure.add_gridspec(2, 1, height_ratios=(1, 2.5))
    top, bottom = map(figure.add_subfigure, (rows[0], rows[1]))
    for ax, moment, (first, second) in zip(
        top.subplots(1, len(data["moments"])), data["moments"], data["frames"], strict=True
    ):
        ax.imshow(np.hstack([first, np.full((PIXELS, 1), np.nan), second]), cmap="gray", vmin=0, vmax=1)
        ax.set(xticks=(), yticks=(), title=f"The state at step {moment}", xlabel=f"{FRAME_GAP} s before, and now")
    titles = {
        "exact": "Nearly exact, from position and velocity",
        "two_frames": f"From two {PIXELS} × {PIXELS} frames",
        "one_frame": "From one frame",
    }
    for ax, (name, title) in zip(bottom.subplots(1, 3), titles.items(), strict=True):
        shades = _car.draw_map(ax, data[name], title)
    bottom.colorbar(shades, ax=ax, label="steps to the summit", ticks=_car.STEP_TICKS)
