"""A controller as a graph, cut down to the nodes and edges that it uses most."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from matplotlib.collections import EllipseCollection, LineCollection, PolyCollection

from upslope.core.arrays import Array, Floats
from upslope.formats.graphviz import nodes_of
from upslope.policy.controller import START, ControllerPolicy
from upslope.report.drawing import WIDTH, Panel, legend, short
from upslope.report.placing import place_nodes
from upslope.report.style import GREY, INK, PALE, PALETTE
from upslope.report.visits import Visits

MOST_NODES, _FEW_NODES, _ALL_EDGES, _REPLAYED_ROWS = 64, 16, 40, 1024
_SHORT_LABEL = 20  # letters; in a large graph a longer one would hide the edges
_LETTER, _LINE = 0.066, 0.15  # of a label, in inches


class _Graph(NamedTuple):
    names: list[str]
    actions: list[str]
    edges: list[tuple[int, int, str, float]]  # from, to, label, and use relative to the heaviest; heaviest first
    spots: Floats  # in inches
    radius: float
    size: tuple[float, float]


def _uses(controller: ControllerPolicy, visits: Visits | None) -> Floats:
    """How often each node led to each other on the simulated observations. The last row and column are the start."""
    start = len(controller.successors)
    uses = np.zeros((start + 1, start + 1))
    if visits is None:
        return uses
    episodes = visits.episodes[:_REPLAYED_ROWS]
    columns = controller.columns_of(visits.observations[: episodes.size]).reshape(episodes.shape)
    draws, reached = np.random.default_rng(0).random((*episodes.shape, 1)), controller.edge_chances.cumsum(axis=2)
    nodes = np.full(episodes.shape[1], start)
    for seen, fresh, drawn in zip(columns, np.diff(episodes, axis=0, prepend=-1) != 0, draws, strict=True):
        before, memory = np.where(fresh, start, nodes), np.where(fresh, START, nodes)
        nodes = controller.successors[memory, seen, (reached[memory, seen, :-1] <= drawn).sum(axis=1)]
        np.add.at(uses, (before, nodes), 1)
    return uses


def graph_panel(name: str, controller: ControllerPolicy, visits: Visits | None) -> Panel:
    uses, described = _uses(controller, visits), list(nodes_of(controller))
    every = {len(uses) - 1 if node.name == "start" else int(node.name): node for node in described}
    start, *others = every
    shown = [start, *sorted(sorted(others, key=lambda node: -uses[:, node].sum())[:MOST_NODES])]
    places = {node: place for place, node in enumerate(shown)}
    pairs = [(source, target) for source in shown for target in every[source].edges if target in places]
    pairs.sort(key=lambda pair: -uses[pair])
    kept = pairs if len(pairs) <= _ALL_EDGES else _main_edges(pairs, max(_ALL_EDGES, int(1.6 * len(shown))))
    edges = [(places[a], places[b], _label(every[a].edges[b]), uses[a, b] / (uses.max() or 1.0)) for a, b in kept]
    linked = np.zeros((len(shown), len(shown)))
    for source, target, *_ in edges:
        linked[source, target] = 1
    few, wide = len(shown) <= _FEW_NODES, len(shown) > 4
    width = WIDTH * (1 + wide)
    columns = max(2, math.ceil(math.sqrt(len(shown) * (1.7 if few else 2.0)))) if wide else 3
    spacing = min(2.2, (width - 1.5) / (columns - 0.5))
    spots = place_nodes(linked, columns) * spacing
    size = (width, float(np.ptp(spots[:, 1])) + (1.7 if few else 1.1))
    spots += (np.array(size) - spots.min(axis=0) - spots.max(axis=0)) / 2
    names, actions = [every[node].name for node in shown], [every[node].action for node in shown]
    graph = _Graph(names, actions, edges, spots, 0.3 if few else 0.17, size)
    caption = "Each observation moves the memory along an edge, and the node reached picks the action."
    caption += " An edge reads observation / action." * controller.responsive
    caption += " Thicker edges are used more." * (visits is not None)
    if len(shown) < len(every):
        caption += f" These are {len(shown) - 1} of its {len(others):,} nodes."
    if len(kept) < len(pairs):
        share = f", which carry {sum(uses[pair] for pair in kept) / uses.sum():.0%} of its moves" if uses.any() else ""
        caption += f" It shows {len(kept)} of {len(pairs):,} edges{share}, with labels where they fit."
    title = f"{name}: {len(others):,} nodes"
    return Panel(title, caption, functools.partial(_draw, graph), size[1] + 0.5, wide)


def _main_edges(pairs: list[tuple[int, int]], most: int) -> list[tuple[int, int]]:
    """Each node's heaviest way in, then the heaviest of the rest."""
    ways_in = set({target: (source, target) for source, target in reversed(pairs) if source != target}.values())
    rest = set([pair for pair in pairs if pair not in ways_in][: most - len(ways_in)])
    return [pair for pair in pairs if pair in ways_in or pair in rest]


def _label(observations: list[str]) -> str:
    lines = [short(text if len(text) <= 28 else f"{text[:27]}…", 28) for text in observations[:3]]
    lines[2:] = [f"+{len(observations) - 2} more"] if len(observations) > 3 else lines[2:]
    return (", " if sum(map(len, lines)) < 16 else "\n").join(lines).strip()


def _path(graph: _Graph, source: int, target: int) -> Floats:
    """From rim to rim, bending to one side by as little as keeps it off the other nodes."""
    spots, radius, along = graph.spots, graph.radius, np.linspace(0, 1, 60)[:, None]
    if source == target:
        angles = np.pi * (2 * along - 0.5)
        curves = [spots[source] + radius * (np.hstack([np.cos(angles), np.sin(angles)]) * 0.7 + (0, 1.25))]
    else:
        start, end = spots[source], spots[target]
        aside = (end - start)[::-1] * (1, -1)
        curves = [
            start + along * (end - start) + 2 * along * (1 - along) * bend * aside for bend in (0.16, 0.26, 0.4, 0.08)
        ]
    others = np.delete(spots, [source, target], axis=0)
    room = [np.linalg.norm(curve[:, None] - others, axis=2).min(initial=1.5 * radius) for curve in curves]
    curve = curves[int(np.argmax(room))]
    fine = np.column_stack([np.interp(np.linspace(0, 1, 600), along[:, 0], column) for column in curve.T])
    outside = fine[np.linalg.norm(fine[:, None] - spots[[source, target]], axis=2).min(axis=1) > radius + 0.01]
    return outside[np.linspace(0, len(outside) - 1, 25).astype(np.int64)]


def _head(path: Floats) -> Floats:
    back = path[np.abs(np.linalg.norm(path[-9:] - path[-1], axis=1)[:-1] - 0.1).argmin() - 9] - path[-1]
    back *= 0.11 / np.linalg.norm(back)
    aside = 0.38 * back[::-1] * (1, -1)
    return path[-1] + np.array([0 * back, back + aside, back - aside])


def _draw(graph: _Graph, figure: Any) -> None:
    plot = figure.subplots()
    plot.set(xlim=(0, graph.size[0]), ylim=(0, graph.size[1]), aspect="equal")
    plot.set_axis_off()
    paths = [_path(graph, source, target) for source, target, *_ in graph.edges]
    widths = [0.6 + 1.8 * math.sqrt(use) for *_, use in graph.edges]
    plot.add_collection(LineCollection([path[:-1] for path in paths], linewidths=widths, colors=GREY, clip_on=False))
    plot.add_collection(PolyCollection([*map(_head, paths)], facecolors=GREY, linewidths=0, zorder=2))
    kinds = sorted(set(graph.actions) - {""}, key=lambda action: (-graph.actions.count(action), action))
    colours = dict(zip(kinds, PALETTE[:-1], strict=False))
    fills = ["white", *(colours.get(action, PALE) for action in graph.actions[1:])]
    shape = {"units": "xy", "offsets": graph.spots, "offset_transform": plot.transData, "zorder": 3}
    plot.add_collection(
        EllipseCollection(
            2 * graph.radius, 2 * graph.radius, 0, facecolors=fills, edgecolors=INK, linewidths=0.6, **shape
        )
    )
    boxes = [np.array([*spot, graph.radius, graph.radius]) for spot in graph.spots]
    for spot, name, action, fill in zip(graph.spots, graph.names, graph.actions, fills, strict=True):
        ink = "white" if fill in PALETTE[:3] else INK
        _write(plot, spot, name, color=ink, size=7.5 if name == "start" and graph.radius < 0.2 else 10, zorder=4)
        if action and (len(graph.names) <= _FEW_NODES or action not in colours):
            _write_clear(plot, [spot - (0, graph.radius + 0.11)], short(_named(action), 18), boxes, weight="bold")
    for path, (_, _, label, _) in zip(paths, graph.edges, strict=True):
        if label and (len(graph.names) <= _FEW_NODES or max(map(len, label.split("\n"))) <= _SHORT_LABEL):
            _write_clear(plot, path[[12, 9, 15, 6, 18]], label, boxes, len(graph.edges) <= _ALL_EDGES // 2)
    if colours:
        keys = [
            (plot.plot([], [], "o", color=colour, markersize=9)[0], _named(action))
            for action, colour in colours.items()
        ]
        legend(figure, keys, graph.size[0])


def _named(action: str) -> str:
    return f"action {action}" if action.isdigit() else action


def _write(plot: Any, spot: Floats, text: str, **look: Any) -> None:
    plot.text(*spot, text, ha="center", va="center", **look).set_in_layout(False)


def _write_clear(plot: Any, spots: Any, text: str, boxes: list[Array], needed: bool = True, **look: Any) -> None:
    """At the first spot where it covers nothing. Boxes are a centre and half a size."""
    lines, taken = text.split("\n"), np.array(boxes)
    half = np.array([_LETTER * max(map(len, lines)) + 0.03, _LINE * len(lines)]) / 2
    clear = [spot for spot in spots if not (np.abs(taken[:, :2] - spot) < taken[:, 2:] + half).all(axis=1).any()]
    for spot in (clear or (list(spots) if needed else []))[:1]:
        boxes.append(np.array([*spot, *half]))
        _write(plot, spot, text, size=8, zorder=5, bbox={"facecolor": "white", "edgecolor": "none", "pad": 0.8}, **look)
