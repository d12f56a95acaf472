"""Grows a small deterministic controller on a model, by turns with a search among beliefs.

A round searches for better plans, makes a controller of those that are used most, edits it, and hands its exact values
back to the search. Effort is counted in multiplications, so no choice depends on the clock.
"""

from collections.abc import Callable, Iterator

import numpy as np

from upslope.core.arrays import Floats
from upslope.gradient.memory.editing import Editor
from upslope.gradient.memory.graph import Graph, linked
from upslope.gradient.memory.hidden import Hidden
from upslope.gradient.memory.pool import Pool
from upslope.model.table import Model
from upslope.policy.controller import ControllerPolicy

PRICE = 1e-4  # of a first node, as a share of the value
_FIRST_ROUND, _LONGEST_ROUND = 2e7, 6e8
_LEAST_DRAFTED, _DRAFT_NUMBERS = 100, 1 << 21


class Grower:
    def __init__(
        self, hidden: Hidden, hopes: Floats, most: int, generator: np.random.Generator, watcher: Callable[[], None]
    ) -> None:
        self.hidden, self.effort, self._watcher = hidden, np.zeros(1), watcher
        self._pool = Pool(hidden, hopes, generator, self.effort)
        self._editor = Editor(0.0, min(most, self._pool.room // 2), generator, watcher)
        count = len(hidden.rewards)
        loops = np.repeat(np.arange(count + 1, dtype=np.int32)[:, None] % count, hidden.observations, axis=1)
        blind = Graph(hidden, np.arange(count, dtype=np.int32), loops, hidden.rewards, self.effort)
        self._pool.add(blind.values, blind.actions)
        action = int((blind.values @ hidden.start).argmax())
        self.best = blind.changed(blind.actions[[action]], 0 * loops[:2], blind.values[[action]])
        self._floor, self.improved_at = self.best.value, 0.0
        self._set_price(self._floor)

    def _set_price(self, value: float) -> None:
        """Neither an offset in the rewards nor a value near zero should decide the controller's size."""
        improvement, reward = max(value - self._floor, 0.0), float(self.hidden.rewards.std())
        self._editor.price = PRICE * max(
            min(abs(value), improvement), min(0.1 * improvement, reward), 1e-3 * reward, 1e-300
        )

    def _offer(self, graph: Graph) -> Iterator[Graph]:
        self._set_price(max(graph.value, self.best.value))
        gain = self._editor.merit(graph) - self._editor.merit(self.best)
        if gain > 0 and graph.size <= self._editor.most:
            self.best = graph
            self.improved_at = self.effort[0] if gain > self._editor.price_in(graph) else self.improved_at
            yield graph

    def _draft(self, effort: float) -> Graph:
        pool = self._pool
        visits = pool.visits(effort, self._watcher)
        masses = visits.sum(axis=1)
        most = max(min(_LEAST_DRAFTED + 3 * self.best.size, _DRAFT_NUMBERS // len(self.hidden.start)), 1)
        used = np.argsort(-masses, kind="stable")[: min(np.count_nonzero(masses), most) or 1]
        return linked(self.hidden, pool.actions[used], pool.values[:, used].T, visits[used], self.effort)

    def round(self) -> Iterator[Graph]:
        """Yields each controller that is the best so far."""
        editor, effort = self._editor, min(_FIRST_ROUND + 0.25 * self.effort[0], _LONGEST_ROUND)
        self._pool.search(effort, 0.1 * editor.price, self._watcher)
        graph = editor.polished(self._draft(effort / 4))
        self._pool.add(graph.values[: self._pool.room // 2], graph.actions[: self._pool.room // 2])
        yield from self._offer(graph)
        for edited in editor.settling(graph):
            yield from self._offer(edited)
        until, idle = self.effort[0] + effort, 0
        while self.effort[0] < until and idle < 2:
            graph = editor.grown(self.best)
            idle = idle + 1 if graph is self.best else 0
            yield from self._offer(graph)
        self._pool.add(self.best.values, self.best.actions)


def controller_of(graph: Graph, model: Model) -> ControllerPolicy:
    """Nodes are numbered from 1 by falling visits. Of the allowed actions, each takes the nearest to its own."""
    order = np.argsort(-graph.visits.sum(axis=1), kind="stable")
    edges = 1 + np.argsort(order)[graph.edges[np.append(-1, order)]]
    if model.source is not None:  # A file's first action comes before any observation, and its last column only then.
        edges[0], edges[:, -1] = edges[0, -1], edges[0, -1]
    scores = -np.abs(np.arange(len(graph.hidden.rewards)) - np.append(0, graph.actions[order])[:, None])
    parameters = np.append(np.zeros(edges.size), scores)
    successors = edges.astype(np.int32)[:, :, None]
    return ControllerPolicy(model.spaces, parameters, model.seen.observations, successors, False, deterministic=True)
