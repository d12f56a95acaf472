"""A controller running on a model, as a model of its own.

Its states are the pairs (memory, state) that can be reached. Its pairs are a new node and an action.
"""

import dataclasses
from collections import namedtuple
from typing import Any, NamedTuple

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.core.errors import TooLargeError
from upslope.core.layout import Layout
from upslope.core.runs import offsets, spans
from upslope.model.table import Model
from upslope.policy.controller import START, ControllerPolicy

MAX_ENTRIES = 100_000_000
At = namedtuple("At", ("memory", "state"))


class _Moves(NamedTuple):
    """Each edge that each state's observations can take."""

    origins: Array  # memory × states + state
    edges: Array  # a flat index into the controller's successors
    sight_chances: Floats


def _named(model: Model, memories: Array, states: Array) -> dict[str, Any]:
    if not model.state_labels and model.source is None:
        return {
            "state": Layout(At, (Layout(int), model.state)),
            "states": np.column_stack([memories, model.states[states]]),
        }
    _, first, numbers = np.unique(
        memories * model.state_count + model.origins[states], return_index=True, return_inverse=True
    )
    labels = tuple(f"{model.describe(states[at])} after node {memories[at]}" for at in first.tolist())
    return {"state": Layout(int), "states": numbers[:, None].astype(np.float64), "state_labels": labels}


class Product:
    def __init__(self, model: Model, controller: ControllerPolicy) -> None:
        controller.spaces.check_fits(model.spaces)
        self._base, self._controller, self._size = model, controller, model.state_count
        self._check(len(controller.successors) * self._size)
        self._columns = controller.columns_of(model.seen.observations)[model.seen.shown]
        self._masks = model.masks(np.arange(self._size))
        self._pairs = np.cumsum(self._masks).reshape(self._masks.shape) - 1
        reached, self._moves = self._search(controller)
        # The moves' actions, and the product's pair for each: distinct triples of an origin, a new node and an action.
        self._taken, keys = self._choices(controller, self._moves)
        keys = self._moves.origins[self._taken[0]] * len(controller.successors) * len(model.rewards) + keys
        keys, self._owners = np.unique(keys, return_inverse=True)
        origins, keys = np.divmod(keys, len(controller.successors) * len(model.rewards))
        self.model = self._joined(reached, origins, *np.divmod(keys, len(model.rewards)))

    def _check(self, entries: int) -> None:
        if entries > MAX_ENTRIES:
            raise TooLargeError(f"this controller on {self._base.name} is too large to score exactly: simulate it")

    def _action_chances(self, controller: ControllerPolicy, moves: _Moves) -> Floats:
        columns = np.unravel_index(moves.edges, controller.successors.shape)[1]
        nodes = controller.successors.ravel()[moves.edges]
        return controller.action_chances(nodes, columns, self._masks[moves.origins % self._size])

    def _choices(self, controller: ControllerPolicy, moves: _Moves) -> tuple[tuple[Array, ...], Array]:
        """The moves and actions of positive chance, and for each, new node × pairs + the model's pair."""
        rows, actions = taken = np.nonzero(self._action_chances(controller, moves))
        nodes = controller.successors.ravel()[moves.edges[rows]].astype(np.int64)
        return taken, nodes * len(self._base.rewards) + self._pairs[moves.origins[rows] % self._size, actions]

    def _search(self, controller: ControllerPolicy) -> tuple[Array, _Moves]:
        model, (_, columns, degree) = self._base, controller.successors.shape
        reached, found, entries = np.zeros(len(controller.successors) * self._size, bool), [], 0
        frontier = START * self._size + np.flatnonzero(model.start)
        while len(frontier):
            reached[frontier] = True
            rows, sights = spans(model.seen.first, frontier % self._size)
            self._check(entries := entries + len(rows) * degree * self._masks.shape[1])
            edges = (frontier[rows] // self._size * columns + self._columns[sights])[:, None] * degree + np.arange(
                degree
            )
            kept = np.nonzero(controller.edge_chances.ravel()[edges])
            found.append(moves := _Moves(frontier[rows[kept[0]]], edges[kept], model.seen.chances[sights[kept[0]]]))
            nodes, pairs = np.divmod(np.unique(self._choices(controller, moves)[1]), len(model.rewards))
            rows, outcomes = spans(model.first_outcome, pairs)
            following = nodes[rows] * self._size + model.successors[outcomes]
            frontier = np.unique(following[~reached[following]])
        return reached, _Moves(*map(np.concatenate, zip(*found, strict=True)))

    def _joined(self, reached: Array, origins: Array, nodes: Array, pairs: Array) -> Model:
        model, places = self._base, (np.cumsum(reached) - 1).astype(np.int32)
        self._check(int(np.diff(model.first_outcome)[pairs].sum()))
        rows, outcomes = spans(model.first_outcome, pairs)
        memories, states = np.divmod(np.flatnonzero(reached), self._size)
        return dataclasses.replace(
            model,
            **_named(model, memories, states),
            start=model.start[states] * (memories == START),
            first_pair=offsets(np.bincount(places[origins], minlength=len(states))),
            pair_actions=model.pair_actions[pairs],
            rewards=model.rewards[pairs],
            first_outcome=offsets(np.bincount(rows, minlength=len(pairs))),
            successors=places[nodes[rows] * self._size + model.successors[outcomes]],
            probabilities=model.probabilities[outcomes],
            durations=None if model.durations is None else model.durations[outcomes],
            measures={name: figures[pairs] for name, figures in model.measures.items()},
            sights=None,
        )

    def _weights(self, controller: ControllerPolicy) -> tuple[Floats, Floats]:
        """The chance of each move and action, given its origin; and all the actions' chances, given the move."""
        moves, actions = self._moves, self._action_chances(controller, self._moves)
        along = moves.sight_chances * controller.edge_chances.ravel()[moves.edges]
        return along[self._taken[0]] * actions[self._taken], actions

    def chances(self, parameters: Floats) -> Floats:
        """For each pair of the product. Other parameters than the controller's must allow no further choices."""
        return np.bincount(self._owners, self._weights(self._controller.with_parameters(parameters))[0]).astype(
            np.float64
        )

    def gradient(self, parameters: Floats, slopes: Floats) -> Floats:
        """From the slopes along the pairs' chances to those along the parameters: Σ slope · chance · ∇ log(ω μ)."""
        controller = self._controller.with_parameters(parameters)
        (weights, actions), edges = self._weights(controller), self._moves.edges
        pushes = np.zeros(actions.shape)
        pushes[self._taken] = weights * slopes[self._owners]
        on_edges = np.bincount(edges, pushes.sum(axis=1), controller.successors.size).reshape(
            controller.edge_chances.shape
        )
        on_edges = on_edges - controller.edge_chances * on_edges.sum(axis=2, keepdims=True)
        on_actions = np.zeros(controller.action_scores.shape)
        columns = np.unravel_index(edges, controller.successors.shape)[1] * controller.responsive
        at = controller.successors.ravel()[edges], columns
        np.add.at(on_actions, at, pushes - actions * pushes.sum(axis=1, keepdims=True))
        return np.concatenate([on_edges.ravel(), on_actions.ravel()])
