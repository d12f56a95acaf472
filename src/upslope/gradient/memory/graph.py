"""A deterministic controller on a hidden model, with its exact values and visits.

V(n, s) = r(s, aₙ) + Σ T O V(next(n, o), s′), and the visits d solve the transposed equations from the start. The row
d(n, ·) is the belief that node n stands for.
"""

from functools import cached_property

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.core.jit import kernel
from upslope.exact.linear import Operator, krylov
from upslope.gradient.memory import beliefs
from upslope.gradient.memory.beliefs import Scratch
from upslope.gradient.memory.hidden import Hidden


@kernel
def _pull(hidden: Hidden, actions: Array, edges: Array, values: Floats, onward: Floats, out: Floats) -> None:
    for node in range(len(actions)):
        beliefs.follow(hidden, values, actions[node], edges[node], onward, out[node])


@kernel
def _push(hidden: Hidden, actions: Array, edges: Array, visits: Floats, arrivals: Floats, out: Floats) -> None:
    size = len(arrivals)
    for node in range(len(actions)):
        beliefs.predict(hidden, visits[node], actions[node], arrivals)
        for state in range(size):
            row = actions[node] * size + state
            for sight in range(hidden.first_sight[row], hidden.first_sight[row + 1] if arrivals[state] else 0):
                at = np.uint64(sight)
                out[np.uint64(edges[node, np.uint64(hidden.shown[at])]), state] += arrivals[state] * hidden.chances[at]


class Graph:
    """`edges` is (node + 1, observation): its last row is the start's. `guess` is any estimate of the values."""

    def __init__(self, hidden: Hidden, actions: Array, edges: Array, guess: Floats, effort: Floats) -> None:
        self.hidden, self.actions, self.edges, self.effort = hidden, actions, edges, effort
        self.size, self._spare = len(actions), np.zeros(len(hidden.start))
        self._cost = (
            self.size * (len(hidden.targets) + len(hidden.shown) + 8 * hidden.rewards.size) / len(hidden.rewards)
        )
        self.entries = np.zeros(guess.shape)
        _push(
            hidden, np.array([len(hidden.rewards)], np.int32), edges[-1:], hidden.start[None], self._spare, self.entries
        )
        self.values = self._solved(self._pulled, hidden.rewards[actions], guess, 1e-7)
        self.value = float(np.vdot(self.entries, self.values))

    def _pulled(self, values: Floats) -> Floats:
        out = np.empty(self.entries.shape)
        _pull(self.hidden, self.actions, self.edges, values.reshape(out.shape).T, self._spare, out)
        return out.ravel()

    def _pushed(self, visits: Floats) -> Floats:
        out = np.zeros(self.entries.shape)
        _push(self.hidden, self.actions, self.edges, visits.reshape(out.shape), self._spare, out)
        return out.ravel()

    def _solved(self, step: Operator, right: Floats, guess: Floats, accuracy: float) -> Floats:
        def apply(vector: Floats) -> Floats:
            self.effort[0] += self._cost + 4e4
            return vector - step(vector)

        answer, wanted = guess.ravel().copy(), accuracy * float(np.linalg.norm(right))
        for _ in range(8):
            residual = right.ravel() - apply(answer)
            if (size := float(np.linalg.norm(residual))) <= wanted:
                break
            correction, left = krylov(apply, np.copy, residual, 0.9 * wanted / size, 200)
            answer += correction
            for _ in range(50 if left > 0.1 else 0):  # BiCGSTAB breaks down on cycles, where sweeps do well.
                answer += right.ravel() - apply(answer)
        return answer.reshape(right.shape)

    @cached_property
    def visits(self) -> Floats:
        visits = self._solved(self._pushed, self.entries, self.entries, 1e-5)
        return np.where(visits > 1e-9 * visits.max(), visits, 0.0)

    @cached_property
    def columns(self) -> Floats:
        """The values as (state, node)."""
        return np.ascontiguousarray(self.values.T)

    def scratch(self) -> Scratch:
        return beliefs.new_scratch(self.hidden, self.size, self.effort)

    def sources(self) -> list[tuple[Floats, int]]:
        """The belief and the action behind each row of edges."""
        return [*zip(self.visits, self.actions.tolist(), strict=True), (self.hidden.start, len(self.hidden.rewards))]

    def changed(self, actions: Array, edges: Array, guess: Floats | None = None) -> "Graph":
        return Graph(self.hidden, actions, edges, self.values if guess is None else guess, self.effort)


def linked(
    hidden: Hidden, actions: Array, values: Floats, visits: Floats, effort: Floats, kept: Array | None = None
) -> Graph:
    """Each edge leads to the best node for the belief that it carries, unless `kept` names a node for it."""
    columns, work = np.ascontiguousarray(values.T), beliefs.new_scratch(hidden, len(actions), effort)
    usual, edges = beliefs.usual_successors(hidden, columns, len(actions), work), []
    for row, (belief, action) in enumerate(
        zip([*visits, hidden.start], [*actions.tolist(), len(hidden.rewards)], strict=True)
    ):
        if kept is None or kept[row].min() < 0:
            beliefs.look_ahead(hidden, columns, len(actions), belief, action, work)
        best = np.where(work.chosen >= 0, work.chosen, usual[action])
        edges.append(best if kept is None else np.where(kept[row] >= 0, kept[row], best))
    return Graph(hidden, actions, np.array(edges, np.int32), values, effort)
