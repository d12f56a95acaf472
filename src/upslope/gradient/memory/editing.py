"""Three edits to a controller: polish its choices, merge nodes away, and grow new ones.

Each ranks changes by their first-order effect, visits × change in value, and makes many at once. That can mislead, so
the result is evaluated exactly, and the batch halves until it helps.
"""

from collections.abc import Callable, Iterator

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.gradient.memory import beliefs
from upslope.gradient.memory.graph import Graph, linked

_DEARER = 6  # Each so many nodes add the first price again, since a large controller is no longer read.


class Editor:
    """A graph's merit is its value less a price for each node, which starts at `price`. It may have `most` nodes."""

    def __init__(self, price: float, most: int, generator: np.random.Generator, watcher: Callable[[], None]) -> None:
        self.price, self.most, self._generator, self._watcher = price, most, generator, watcher

    def merit(self, graph: Graph) -> float:
        return graph.value - self.price * graph.size * (1 + graph.size / (2 * _DEARER))

    def price_in(self, graph: Graph) -> float:
        return self.price * (1 + graph.size / _DEARER)

    def _best_of(self, graph: Graph, ranked: Array, edit: Callable[[Array], Graph], tries: int = 4) -> Graph:
        for _ in range(tries if len(ranked) else 0):
            self._watcher()
            if self.merit(edited := edit(ranked)) > self.merit(graph) + 1e-3 * self.price:
                return edited
            if len(ranked) == 1:
                break
            ranked = ranked[np.sort(self._generator.permutation(len(ranked))[: (len(ranked) + 1) // 3 or 1])]
        return graph

    def polished(self, graph: Graph) -> Graph:
        """Give nodes the best action and edges for their beliefs (Pajarinen and Peltonen, 2011)."""
        hidden, work = graph.hidden, graph.scratch()
        usual = beliefs.usual_successors(hidden, graph.columns, graph.size, work)
        actions, edges, gains = graph.actions.copy(), graph.edges.copy(), np.zeros(graph.size + 1)
        for node, belief in enumerate(graph.visits):
            actions[node], gains[node] = beliefs.back_up(
                hidden, graph.columns, graph.size, belief, usual, work, edges[node]
            )
        gains[-1] = beliefs.look_ahead(hidden, graph.columns, graph.size, hidden.start, len(hidden.rewards), work)
        edges[-1] = np.where(work.chosen >= 0, work.chosen, edges[-1])
        gains -= np.append(np.einsum("ns,ns->n", graph.visits, graph.values), graph.value)
        gains *= (edges != graph.edges).any(axis=1) | np.append(actions != graph.actions, False)

        def edit(rows: Array) -> Graph:
            chosen = np.isin(np.arange(graph.size + 1), rows)
            return graph.changed(
                np.where(chosen[:-1], actions, graph.actions), np.where(chosen[:, None], edges, graph.edges)
            )

        worthwhile = gains.sum() > 0.1 * self.price_in(graph)
        return self._best_of(graph, np.flatnonzero(worthwhile & (gains > 0.01 * self.price)), edit)

    def pruned(self, graph: Graph) -> Graph:
        """Remove nodes whose edges in can lead elsewhere at little loss; and more, while there are too many."""
        losses, heirs = _losses(graph)
        excess, protected = graph.size - self.most, set()
        removed: list[int] = []
        for node in np.argsort(losses, kind="stable")[: graph.size - 1].tolist():
            if losses[node] > self.price_in(graph) and len(removed) >= min(excess, 1 + graph.size // 5):
                break
            if node not in protected and heirs[node] not in removed:
                removed.append(node)
                protected.add(heirs[node])

        def edit(nodes: Array) -> Graph:
            kept = np.setdiff1d(np.arange(graph.size), nodes)
            places = np.full(graph.size, -1)
            places[kept] = np.arange(len(kept))
            edges = places[graph.edges[np.append(kept, -1)]]
            return linked(
                graph.hidden, graph.actions[kept], graph.values[kept], graph.visits[kept], graph.effort, edges
            )

        return edit(np.array(removed)) if excess > 0 else self._best_of(graph, np.array(removed, int), edit)

    def grown(self, graph: Graph) -> Graph:
        """Give an edge a node of its own where the belief that it carries deserves another plan (Hansen, 1998)."""
        hidden, work = graph.hidden, graph.scratch()
        found: dict[tuple[int, ...], list[tuple[float, int]]] = {}  # for each plan, the edges that want it, with gains
        usual = beliefs.usual_successors(hidden, graph.columns, graph.size, work)
        belief, successors = np.zeros(len(hidden.start)), np.zeros(hidden.observations, np.int32)
        sources, masses = graph.sources(), _edge_masses(graph)
        ranks = self._generator.exponential(size=masses.shape) / np.maximum(masses, 1e-300)
        for flat in np.argsort(ranks, axis=None)[: min(np.count_nonzero(masses), 4 * graph.size + 100)].tolist():
            row, shown = divmod(flat, hidden.observations)
            beliefs.predict(hidden, sources[row][0], sources[row][1], work.arrivals)
            mass = beliefs.observe(hidden, work.arrivals, sources[row][1], shown, belief)
            action, worth = beliefs.back_up(hidden, graph.columns, graph.size, belief, usual, work, successors)
            graph.effort[0] += 5e4
            gain = mass * float(worth - belief @ graph.values[graph.edges[row, shown]])
            found.setdefault((action, *successors.tolist()), []).append((gain, flat))
        plans = list(found)
        gains = np.array([sum(max(gain, 0.0) for gain, _ in found[plan]) for plan in plans])
        ranked = np.argsort(-gains)[
            : min(np.count_nonzero(gains > 0.3 * self.price_in(graph)), 2 + graph.size // 3, self.most - graph.size)
        ]

        def edit(chosen: Array) -> Graph:
            edges, added = graph.edges.copy(), np.array([plans[index] for index in chosen], np.int32)
            for node, index in enumerate(chosen, graph.size):
                edges.flat[[flat for gain, flat in found[plans[index]] if gain > 0]] = node
            guess = np.concatenate(
                [graph.values, graph.values[[graph.edges.flat[found[plans[i]][0][1]] for i in chosen]]]
            )
            larger = graph.changed(
                np.append(graph.actions, added[:, 0]), np.concatenate([edges[:-1], added[:, 1:], edges[-1:]]), guess
            )
            return self.pruned(self.polished(self.polished(larger)))

        return self._best_of(graph, ranked, edit, tries=2)

    def settling(self, graph: Graph) -> Iterator[Graph]:
        """Prune and polish until neither earns a node's price."""
        while True:
            before, graph = graph, self.polished(self.pruned(graph))
            yield graph
            if before.size <= self.most and self.merit(graph) < self.merit(before) + 0.5 * self.price_in(graph):
                return


def _edge_masses(graph: Graph) -> Floats:
    work, masses = graph.scratch(), np.zeros(graph.edges.shape)
    for row, (belief, action) in enumerate(graph.sources()):
        beliefs.look_ahead(graph.hidden, graph.columns, 1, belief, action, work)
        masses[row] = work.masses
    return masses


def _losses(graph: Graph) -> tuple[Floats, list[int]]:
    """What each node's removal costs, and the node that would take its heaviest edge (itself, if it has none)."""
    work, losses, heaviest = graph.scratch(), np.zeros(graph.size), np.zeros(graph.size)
    heirs = np.arange(graph.size)
    for row, (belief, action) in enumerate(graph.sources() if graph.size > 1 else ()):
        beliefs.look_ahead(graph.hidden, graph.columns, graph.size, belief, action, work)
        shown = np.flatnonzero((work.masses > 0) & (graph.edges[row] != row))
        shown = shown[np.argsort(work.masses[shown])]
        targets, scores, masses = graph.edges[row, shown], work.scores[shown], work.masses[shown]
        own = scores[np.arange(len(shown)), targets]
        scores[np.arange(len(shown)), targets] = -np.inf
        np.add.at(losses, targets, own - scores.max(axis=1))
        heavier = masses > heaviest[targets]
        heirs[targets[heavier]], heaviest[targets[heavier]] = scores.argmax(axis=1)[heavier], masses[heavier]
        graph.effort[0] += 5e4
    return losses, heirs.tolist()
