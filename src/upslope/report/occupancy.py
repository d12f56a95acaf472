"""Where time is spent in the state space."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.model.table import Model
from upslope.problem.spaces import are_numbers
from upslope.problem.world import World
from upslope.report.colours import parts_of
from upslope.report.drawing import Panel, name_rows, percent, rows_height
from upslope.report.fields import Axis, axis_of, cells_of, shape_of, telling_columns, varying
from upslope.report.maps import MOST_ROWS, Played, field_names, show_cells
from upslope.report.style import BLUE

TITLE = "Where time is spent"
_DECADES, _NEGLIGIBLE = 4, 1e-6
_SHARES = {"average": "long-run time", "total": "an episode's time", "discounted": "discounted time"}


def simulated_time(world: World, play: Played, fields: Sequence[str]) -> Panel:
    visits, model = play.visits, world.problem if isinstance(world.problem, Model) else None
    states = model.states[visits.states[:, 0].astype(np.int64)] if model else visits.states
    names, labels = (model.state.names, model.state_labels) if model else (world.state.names, ())
    taken = parts_of(world.spaces.actions)[0].of(visits.actions)
    caption = f"The share of {_SHARES[world.objective]}, from {len(states):,} simulated steps of {play.name}."
    if not world.compiled:
        caption += " So short a run may miss where a long one ends up."
    return _panel(states, visits.times, taken, names, labels, fields, caption)


def exact_time(flows: Any, fields: Sequence[str]) -> Panel:
    model = flows.model
    times = flows.pair_flows[model.pair_states, model.pair_actions] * model.pair_durations
    # Fields are chosen on a sample that follows the flows.
    reached = flows.pair_flows[model.pair_states, model.pair_actions].clip(0).cumsum()
    sample = reached.searchsorted(np.linspace(0, reached[-1], 4002)[1:-1])
    states, caption = model.states[model.pair_states], f"The exact share of {_SHARES[model.objective]}."
    return _panel(states, times, model.pair_actions, model.state.names, model.state_labels, fields, caption, sample)


def _panel(
    states: Floats,
    times: Floats,
    taken: Array,
    names: Sequence[str],
    labels: Sequence[str],
    fields: Sequence[str],
    caption: str,
    sample: Any = slice(None),
) -> Panel:
    """It shows the same `fields` as the policy's map, if the state has them."""
    shares = times / (times.sum() or 1.0)
    if labels and not (len(labels) > MOST_ROWS and are_numbers(tuple(labels))):
        totals = np.bincount(states[:, 0].astype(np.int64), shares, len(labels))
        rows = np.sort(np.argsort(-totals, kind="stable")[:MOST_ROWS])
        if len(rows) < len(labels):
            caption += f" These {len(rows)} of {len(labels):,} states hold {percent(totals[rows].sum())} of it."
        draw = functools.partial(_draw_rows, [labels[row] for row in rows], totals[rows])
        return Panel(TITLE, caption, draw, rows_height(len(rows)))
    kept = states[shares >= _NEGLIGIBLE * shares.max()]
    free, names = varying(kept), field_names(names, "state")
    columns = [column for column in free if names[column] in fields]
    columns = columns if len(columns) == 2 else telling_columns(free, [(states[sample], taken[sample])])
    axes = [axis_of(names[column], column, kept) for column in columns]
    inside, cells = cells_of(axes, states)
    totals = np.bincount(cells, shares[inside], math.prod(shape_of(axes))).reshape(shape_of(axes))
    caption += " It is summed over the fields that are not shown." * (len(free) > 2)
    return Panel(TITLE, caption, functools.partial(_draw_plane if len(axes) == 2 else _draw_line, axes, totals))


def _draw_rows(names: list[str], shares: Array, figure: Any) -> None:
    plot = figure.subplots()
    plot.barh(range(len(names)), shares, color=BLUE)
    name_rows(plot, names)
    plot.set_xlabel("share of time")
    plot.xaxis.set_major_formatter(percent)


def _draw_line(axes: Sequence[Axis], shares: Array, figure: Any) -> None:
    plot, [axis] = figure.subplots(), axes
    plot.stairs(shares, axis.edges, fill=True, color=BLUE)
    axis.label(plot.xaxis)
    plot.set(xlim=axis.span, ylabel="share of time")
    plot.yaxis.set_major_formatter(percent)


def _draw_plane(axes: Sequence[Axis], shares: Array, figure: Any) -> None:
    plot, logs = figure.subplots(), np.ma.log10(shares)
    top = float(logs.max()) if logs.count() else 0.0
    bottom = min(top - 1, max(top - _DECADES, float(logs.min()) if logs.count() else 0.0))
    image = show_cells(plot, axes, logs, cmap="YlGnBu", vmin=bottom, vmax=top)
    multiples = (1,) if top - bottom > 2.5 else (1, 2, 5)
    ticks = [power + math.log10(k) for power in range(math.floor(bottom), 1) for k in multiples]
    ticks = [tick for tick in ticks if bottom <= tick <= top]
    bar = figure.colorbar(image, ax=plot, pad=0.02, aspect=25, label="share of time in a cell")
    bar.set_ticks(ticks, labels=[percent(10.0**tick) for tick in ticks])
    bar.outline.set_visible(False)
