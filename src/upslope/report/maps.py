"""A policy as a map over the user's own fields."""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.patches import Patch

from upslope.core.arrays import Array, Floats
from upslope.problem.world import World
from upslope.report.asking import Answers, asked, grid_over, listed
from upslope.report.colours import MIXED, Key, Part, parts_of
from upslope.report.drawing import Panel, legend, name_rows, percent, rows_height, short
from upslope.report.fields import Axis, axis_of, cells_of, shape_of, telling_columns, varying
from upslope.report.style import BLUE
from upslope.report.visits import Visits

MOST_MAPS, MOST_ROWS = 4, 24
_LEAST_MARGIN, _CROPPED = 20, 0.25  # a solved policy is cropped if under this share of its states is near its path
_FAINT = 0.33  # the strength of a colour where the policy was not seen to go


class Played(NamedTuple):
    name: str
    player: Any
    visits: Visits


class _Map(NamedTuple):
    """Each cell's action."""

    usual: Floats  # the commonest, or on a scale of numbers the mean; NaN where there is none
    share: Floats  # of the commonest
    visited: Array
    cells: Array  # with the next two, what these were made from
    options: Array
    weights: Floats


def field_names(names: Sequence[str], unnamed: str) -> list[str]:
    return [unnamed] if list(names) == ["x"] else list(names)


def map_panels(world: World, plays: list[Played]) -> Iterator[Panel]:
    """The policies share their axes and colours. With several Choices, each has its own map."""
    parts = parts_of(world.spaces.actions)
    moving = [part for part in parts if any(np.ptp(part.of(play.visits.actions)) for play in plays)] or parts
    shown = moving[: max(1, MOST_MAPS // len(plays))]
    rest = f" The action has {len(parts)} parts, of which {len(shown)} can be seen here." * (len(shown) < len(parts))
    for part in shown:
        make = _labelled_panels if world.spaces.labels else _field_panels
        for play, panel in zip(plays, make(world, plays, part), strict=True):
            title = play.name if len(parts) == 1 else f"{play.name}: {part.name}"
            yield panel._replace(title=title, caption=panel.caption + rest)


def _own(visits: Visits) -> Answers:
    return Answers(visits.observations, visits.actions, np.ones(len(visits.actions)))


def _field_panels(world: World, plays: list[Played], part: Part) -> Iterator[Panel]:
    names = field_names(world.spaces.observation.names, "state")
    seen, lists = np.concatenate([play.visits.observations for play in plays]), [listed(p.player) for p in plays]
    everywhere = np.concatenate([seen, *(found.observations for found in lists if found)])
    complete = len(varying(everywhere)) <= 2
    margins = np.maximum(np.ptp(seen, axis=0) / 2, _LEAST_MARGIN)
    near = ((everywhere >= seen.min(axis=0) - margins) & (everywhere <= seen.max(axis=0) + margins)).all(axis=1)
    cropped = complete and near[len(seen) :].sum() < _CROPPED * (len(near) - len(seen))
    rows = everywhere[near] if cropped else everywhere if complete else seen
    bounds = world.bounds if complete and not world.observed else None
    free = varying(rows)
    columns = telling_columns(free, [(play.visits.observations, part.of(play.visits.actions)) for play in plays])
    axes = [axis_of(names[column], column, rows, bounds) for column in columns]
    grid = grid_over(axes, seen[0])
    answers = [
        (found or asked(world, p.player, grid)) if complete else None for p, found in zip(plays, lists, strict=True)
    ]
    sources = [found or _own(play.visits) for play, found in zip(plays, answers, strict=True)]
    key = Key(part, np.concatenate([part.of(source.actions) for source in sources]))
    for play, source, found in zip(plays, sources, answers, strict=True):
        drawn, steps = _map_of(axes, source, play.visits, key), f"{len(play.visits.actions):,} simulated steps"
        caption = f"What it did in {steps}; blank where it did not go."
        if found:
            caption = "What it does" + (
                f"; pale where it did not go in {steps}." if len(axes) == 2 else " at each value."
            )
        caption += " States far from where it goes are left out." * bool(cropped)
        if key.scaled and not (found and getattr(play.player, "deterministic", False)):
            caption += f" It shows the {'mean' if part.ordered else 'commonest'} {part.name}."
        if others := [names[column] for column in free if column not in columns]:
            named = ", ".join(others) if len(others) <= 4 else f"the other {len(others):,} fields"
            caption += f" These two fields say most about the {part.name}; {named} varied as in the simulation."
        draw = functools.partial(_draw_plane if len(axes) == 2 else _draw_line, axes, drawn, key)
        yield Panel("", caption, draw, fields=tuple(axis.name for axis in axes))


def _map_of(axes: Sequence[Axis], answers: Answers, visits: Visits, key: Key) -> _Map:
    size, (inside, cells) = math.prod(shape_of(axes)), cells_of(axes, answers.observations)
    options, weights = key.part.of(answers.actions)[inside], answers.chances[inside]
    totals, usual, share = np.bincount(cells, weights, size), np.full(size, np.nan), np.ones(size)
    if key.scaled and key.part.ordered:
        np.divide(np.bincount(cells, weights * options, size), totals, out=usual, where=totals > 0)
    else:
        pairs, owners = np.unique(cells * len(key.labels) + options, return_inverse=True)
        sums, (homes, chosen) = np.bincount(owners, weights), np.divmod(pairs, len(key.labels))
        order = np.lexsort((-sums, homes))
        best = order[np.diff(homes[order], prepend=-1) > 0]
        usual[homes[best]], share[homes[best]] = chosen[best], sums[best] / totals[homes[best]]
    visited = np.bincount(cells_of(axes, visits.observations)[1], minlength=size) > 0
    return _Map(usual, share, visited, cells, options, weights / totals[cells])


def _draw_plane(axes: Sequence[Axis], drawn: _Map, key: Key, figure: Any) -> None:
    plot, known, entries = figure.subplots(), np.isfinite(drawn.usual), key.entries()
    colours = key.colours(drawn.usual[known] if key.scaled else drawn.usual[known].astype(np.int64))
    if not key.scaled and len(key.used) > 1:
        doubt = ((1 - drawn.share[known]) / (1 - 1 / len(key.used)))[:, None]
        colours += doubt**2 * (MIXED - colours)
        entries += [(Patch(color=tuple(MIXED)), "mixed")] * bool(doubt.max() > 0.5)
    if not drawn.visited[known].all():
        entries.append((Patch(color=tuple(MIXED), alpha=_FAINT), "pale: not visited"))
    image = np.zeros((len(known), 4))
    image[known, :3], image[known, 3] = colours, np.where(drawn.visited[known], 1.0, _FAINT)
    show_cells(plot, axes, image.reshape(*shape_of(axes), 4))
    if key.scaled:
        key.add_scale(figure, plot)
    else:
        legend(figure, entries)


def show_cells(plot: Any, axes: Sequence[Axis], image: Floats, **options: Any) -> Any:
    across, upward = axes
    across.label(plot.xaxis)
    upward.label(plot.yaxis)
    plot.grid(False)
    extent = (*across.span, *upward.span)
    return plot.imshow(image, extent=extent, origin="lower", aspect="auto", interpolation="none", **options)


def _shares(drawn: _Map, key: Key) -> Iterator[tuple[Floats, Floats, Floats]]:
    """For each option, its colour and its slice of each cell."""
    below = np.zeros(len(drawn.usual))
    for option, colour in zip(key.used, key.colours(key.used), strict=True):
        above = below + np.bincount(drawn.cells, drawn.weights * (drawn.options == option), len(below))
        yield colour, below, above
        below = above


def _draw_line(axes: Sequence[Axis], drawn: _Map, key: Key, figure: Any) -> None:
    plot, [axis] = figure.subplots(), axes
    axis.label(plot.xaxis)
    plot.set_xlim(axis.span)
    if key.scaled:
        plot.plot(axis.values, drawn.usual, color=BLUE, marker=".", linestyle="-" if key.part.ordered else "")
        key.label(plot.yaxis)
        return
    for colour, below, above in _shares(drawn, key):
        plot.stairs(above, axis.edges, baseline=below, fill=True, color=colour, linewidth=0)
    plot.set(ylim=(0, 1), ylabel=f"chance of each {short(key.part.name)}")
    plot.yaxis.set_major_formatter(percent)
    legend(figure, key.entries())


def _labelled_panels(world: World, plays: list[Played], part: Part) -> Iterator[Panel]:
    first, labels = -world.spaces.starts_blind, world.spaces.labels
    axis = Axis("", 0, first - 0.5, 1.0, len(labels) - first, 1.0)
    grid = grid_over([axis], np.zeros(1))
    sources = [listed(play.player) or asked(world, play.player, grid) or _own(play.visits) for play in plays]
    key = Key(part, np.concatenate([part.of(source.actions) for source in sources]))
    maps = [_map_of([axis], source, play.visits, key) for source, play in zip(sources, plays, strict=True)]
    counts = sum(np.bincount(cells_of([axis], play.visits.observations)[1], minlength=axis.size) for play in plays)
    known = np.flatnonzero(np.isfinite([drawn.usual for drawn in maps]).any(axis=0))
    rows = _telling_rows(known[np.argsort(-np.asarray(counts)[known], kind="stable")], maps)
    names, noun = [world.spaces.describe(row) for row in grid[rows]], "observation" if first else "state"
    caption = f"What it does for each {noun}."
    if len(rows) < len(known):
        caption = f"What it does for {len(rows)} of {len(known):,} {noun}s: the commonest of those with each action."
    for drawn in maps:
        yield Panel("", caption, functools.partial(_draw_rows, rows, names, drawn, key), rows_height(len(rows)))


def _telling_rows(commonest: Array, maps: list[_Map]) -> Array:
    """Each combination of the policies' actions takes its turn, so that a rare decision is not crowded out."""
    actions = np.nan_to_num(np.array([drawn.usual[commonest] for drawn in maps]).T, nan=-1.0)
    kinds = np.unique(actions, axis=0, return_inverse=True)[1].ravel()
    by_kind, turns = np.argsort(kinds, kind="stable"), np.empty(len(kinds), int)
    turns[by_kind] = np.arange(len(kinds)) - np.searchsorted(kinds[by_kind], kinds[by_kind])
    return np.sort(commonest[np.argsort(turns, kind="stable")[:MOST_ROWS]])


def _draw_rows(rows: Array, names: list[str], drawn: _Map, key: Key, figure: Any) -> None:
    plot, places = figure.subplots(), np.arange(len(rows))
    name_rows(plot, names)
    if key.scaled:
        plot.set_xticks([])
        plot.spines["bottom"].set_visible(False)
        for place, row in enumerate(rows):
            if (own := np.flatnonzero(drawn.cells == row)).size:
                shares = np.bincount(drawn.options[own], drawn.weights[own])
                chance = f" ({shares.max():.0%})" * bool(shares.max() < 0.995)
                plot.text(0.03, place, short(key.labels[shares.argmax()], 30) + chance, va="center", color=BLUE)
        return
    for colour, below, above in _shares(drawn, key):
        some = above[rows] > below[rows]
        plot.barh(places[some], (above - below)[rows][some], left=below[rows][some], color=colour)
    plot.set(xlim=(0, 1), xlabel=f"chance of each {short(key.part.name)}")
    plot.xaxis.set_major_formatter(percent)
    legend(figure, key.entries())
