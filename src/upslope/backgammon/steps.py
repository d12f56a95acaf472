"""Turns summed TD updates into steps."""

import numpy as np

from upslope.core.arrays import Array

_MOMENTUM, _MEMORY, _REFRESH = 0.9, 0.99, 40


class Soap:
    """Adam in the eigenbases of the row and column covariances of a matrix's updates (Vyas et al., 2024).

    With L ≈ E[G Gᵀ] = U Λ Uᵀ and R ≈ E[Gᵀ G] = V Σ Vᵀ, the step is U Adam(Uᵀ G V) Vᵀ. Board inputs are strongly
    correlated and differ in frequency a thousandfold, so that no single step size suits plain updates.
    """

    def __init__(self, shape: tuple[int, int]) -> None:
        rows, columns = shape
        self.state: dict[str, Array] = {
            "left": np.zeros((rows, rows), np.float32),
            "right": np.zeros((columns, columns), np.float32),
            "left_basis": np.eye(rows, dtype=np.float32),
            "right_basis": np.eye(columns, dtype=np.float32),
            "mean": np.zeros(shape, np.float32),
            "square": np.zeros(shape, np.float32),
            "update": np.zeros(shape, np.float32),
            "taken": np.zeros((), np.int64),
        }

    def step(self, update: Array) -> Array:
        state, left, right = self.state, self.state["left_basis"], self.state["right_basis"]
        state["update"], rotated = update, left.T @ update @ right
        state["taken"] += 1
        state["mean"] += (1 - _MOMENTUM) * (rotated - state["mean"])
        state["square"] += (1 - _MEMORY) * (rotated * rotated - state["square"])
        spread = np.sqrt(state["square"] / np.float32(1 - _MEMORY ** int(state["taken"])))
        return left @ (state["mean"] / (spread + (1e-4 * spread.mean() + 1e-12))) @ right.T

    def adapt(self) -> None:
        """Take the last update into the covariances. This can run while the next update is being gathered."""
        state, update, taken = self.state, self.state["update"], int(self.state["taken"])
        state["left"] += (1 - _MEMORY) * (update @ update.T - state["left"])
        state["right"] += (1 - _MEMORY) * (update.T @ update - state["right"])
        if taken % _REFRESH == 0 if taken >= _REFRESH else taken.bit_count() == 1:
            self._refresh()

    def _refresh(self) -> None:
        state = self.state
        left, right = (np.linalg.eigh(state[side])[1] for side in ("left", "right"))
        to_left, to_right = left.T @ state["left_basis"], state["right_basis"].T @ right
        state["mean"] = to_left @ state["mean"] @ to_right
        state["square"] = to_left**2 @ state["square"] @ to_right**2
        state["left_basis"], state["right_basis"] = left, right
