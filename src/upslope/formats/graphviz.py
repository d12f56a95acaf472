"""A controller in words, and as a Graphviz graph."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from upslope.core.files import PathLike, write_atomically
from upslope.policy.controller import START, ControllerPolicy
from upslope.problem.spaces import NOTHING

_FAINT = 0.01


class Node(NamedTuple):
    name: str
    action: str  # empty when the edges name the actions
    edges: dict[int, list[str]]  # the observations that lead to each node


def _with_chance(name: str, chance: float) -> str:
    return name if chance > 1 - _FAINT else f"{name} ({chance:.0%})"


def _action(controller: ControllerPolicy, node: int, column: int) -> str:
    names = controller.action_names
    [chances] = controller.action_chances(np.array([node]), np.array([column]), np.ones((1, len(names)), bool))
    return " or ".join(
        _with_chance(names[a], chances[a]) for a in np.flatnonzero(chances >= min(_FAINT, chances.max()))
    )


def nodes_of(controller: ControllerPolicy) -> Iterator[Node]:
    """The start, then each node. Edges with a chance below 1% are left out."""
    spaces, columns = controller.spaces, np.arange(len(controller.observations))
    blind = spaces.starts_blind & (controller.observations[:, 0] == NOTHING)
    seen = ["" if hidden else spaces.describe(row) for row, hidden in zip(controller.observations, blind, strict=True)]
    for node in [None, *np.unique(controller.successors).tolist()]:
        edges = defaultdict(list)
        for column in columns[blind] if node is None and blind.any() else columns[~blind]:
            at = START if node is None else node, column
            for target, chance in zip(controller.successors[at].tolist(), controller.edge_chances[at], strict=True):
                if chance >= _FAINT:
                    label = _with_chance(seen[column], chance)
                    edges[target].append(
                        f"{label} / {_action(controller, target, column)}" if controller.responsive else label
                    )
        action = "" if node is None or controller.responsive else _action(controller, node, 0)
        yield Node("start" if node is None else str(node), action, dict(edges))


def rows_of(controller: ControllerPolicy) -> list[list[str]]:
    """Each node's name, action and edges, in words."""
    return [
        [name, action, "; ".join(f"{', '.join(seen)} -> {target}".strip() for target, seen in edges.items())]
        for name, action, edges in nodes_of(controller)
    ]


def _quoted(lines: list[str]) -> str:
    escaped = (line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines)
    return '"{}"'.format("\\n".join(escaped))


def write_graph(path: PathLike, controller: ControllerPolicy) -> None:
    lines = ["digraph controller {", "  rankdir=LR; node [shape=box, style=rounded]; start [shape=plaintext];"]
    for name, action, edges in nodes_of(controller):
        lines.append(f"  {name} [label={_quoted([f'{name}: {action}' if action else name])}];")
        lines += [f"  {name} -> {target} [label={_quoted(labels)}];" for target, labels in edges.items()]
    with write_atomically(path) as file:
        file.write("\n".join([*lines, "}\n"]).encode())
