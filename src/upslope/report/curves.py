"""The learning curve, the policies' scores side by side, and a chain's mixing."""

import functools
import math
from typing import Any

import numpy as np
from matplotlib.ticker import EngFormatter, MaxNLocator

from upslope.core.arrays import Floats
from upslope.report.drawing import Panel, legend, name_rows, short
from upslope.report.style import BLUE, GREEN, GREY, INK, VERMILION, plain_log_ticks
from upslope.results.wording import Wording

_MOST_POINTS, _ERRORS = 400, 1.96
MOST_SCORES = 20


def learning_panel(result: Any, words: Wording) -> Panel:
    fitted = hasattr(result, "averager")
    caption = "Rough estimates made along the way, with their 95% band. The dot is the final policy, measured afresh."
    title = "Refining the sample" if fitted else "Learning curve"
    return Panel(
        title, caption, functools.partial(_draw_learning, result, words, "sample points" if fitted else "steps")
    )


def _draw_learning(result: Any, words: Wording, unit: str, figure: Any) -> None:
    plot, history = figure.subplots(), np.array([(at.steps, at.reward, at.error) for at in result.history], float)
    if not (np.diff(history[:, 0], prepend=0) > 0).mean() > 0.5:  # Work on a model takes no steps.
        unit, history[:, 0] = "iterations", np.arange(1, len(history) + 1)
    kept = np.unique(np.linspace(0, len(history) - 1, _MOST_POINTS).round().astype(np.int64))
    steps, rewards, errors = history[kept].T
    rewards, reach = words.shown(rewards), _ERRORS * np.nan_to_num(errors, posinf=0.0)
    [line] = plot.plot(steps, rewards, color=BLUE, marker="." if len(steps) < 30 else "")
    band = plot.fill_between(steps, rewards - reach, rewards + reach, color=BLUE, alpha=0.2, linewidth=0)
    entries = [((band, line), "estimate while learning")]
    if math.isfinite(result.interval[0]):
        entries.append((_dot(plot, result, words, steps[-1], INK, upright=True), "final policy"))
    baseline = getattr(result, "baseline", None)
    if baseline and math.isfinite(baseline.interval[0]):
        plot.axhspan(*words.shown_interval(baseline.interval), color=VERMILION, alpha=0.2, linewidth=0)
        entries.append(
            (plot.axhline(words.shown(baseline.reward), color=VERMILION, linewidth=1.4), short(baseline.name))
        )
    if getattr(result, "optimum", None) is not None:
        level = plot.axhline(words.shown(result.optimum), color=GREEN, linestyle="--", linewidth=1.4)
        entries.append((level, words.optimum_row(result)[0]))
    plot.use_sticky_edges = False
    _zoom_past_start(plot, steps, rewards)
    if steps[0] > 0 and steps[-1] > 200 * steps[0]:
        plot.set_xscale("log")
        plain_log_ticks(plot.xaxis)
    else:
        plot.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    plot.xaxis.set_major_formatter(EngFormatter(sep=""))
    plot.set(xlabel=unit, ylabel=words.noun)
    legend(figure, entries)


def _zoom_past_start(plot: Any, steps: Floats, rewards: Floats) -> None:
    """A poor start would flatten all that follows, so it may run off the scale."""
    levels = [height for line in plot.lines[1:] for height in line.get_ydata()]
    later = np.append(rewards[steps >= 0.1 * steps[-1]], levels)
    room = np.ptp(later)
    if len(steps) >= 20 and 0 < 4 * room < np.ptp(rewards):
        low, high = later.min(), later.max()
        plot.set_ylim(
            max(low - room, min(rewards.min(), low) - room / 5), min(high + room, max(rewards.max(), high) + room / 5)
        )
        if abs(rewards[0] - later.mean()) > 2 * room:
            plot.text(
                0.98,
                0.03,
                f"the first estimate was {rewards[0]:.4g}",
                transform=plot.transAxes,
                ha="right",
                size=9,
                color=GREY,
            )


def _dot(plot: Any, score: Any, words: Wording, at: float, colour: str, upright: bool = False) -> Any:
    value, ends = words.shown(score.reward), words.shown_interval(score.interval)
    plot.plot(*(([at, at], ends) if upright else (ends, [at, at])), color=colour, linewidth=2.5, zorder=3)
    return plot.plot(*((at, value) if upright else (value, at)), "o", color=colour, zorder=3, clip_on=False)[0]


def scores_panel(scores: list[tuple[str, Any]], words: Wording) -> Panel:
    caption = "Each policy with its interval."
    if len(scores) > 1:
        caption += f" A {'saving' if words.costs else 'gain'} is over the first policy"
        caption += "." if scores[-1][1].coverage == 1 else ", on common random numbers."
    if len(scores) > MOST_SCORES:
        caption += f" These are the first {MOST_SCORES} of {len(scores)}."
    scores = scores[:MOST_SCORES]
    title = "Comparison" if len(scores) > 1 else "Score"
    return Panel(title, caption, functools.partial(_draw_scores, scores, words), max(2.4, 0.9 + 0.55 * len(scores)))


def _draw_scores(scores: list[tuple[str, Any]], words: Wording, figure: Any) -> None:
    plot = figure.subplots()
    ends = [end for _, score in scores for end in words.shown_interval(score.interval) if math.isfinite(end)] or [0.0]
    spread = (max(ends) - min(ends)) or abs(ends[0]) or 1.0
    spread = max(spread, 1e-3 * abs(ends[0]))
    for row, (_, score) in enumerate(scores):
        text, spot, side = "\n".join(words.score_rows(score)[0][1:]), (min(ends), row), "left"
        if math.isfinite(score.interval[0]):
            _dot(plot, score, words, row, BLUE if row or len(scores) == 1 else VERMILION)
            spot = (words.shown(score.reward), row)
            side = "right" if spot[0] > min(ends) + spread / 2 else "left"
        shift = (-4 if side == "left" else 4, 7)
        backing = {"facecolor": "white", "edgecolor": "none", "pad": 1}
        plot.annotate(text, spot, shift, textcoords="offset points", ha=side, size=9, bbox=backing).set_in_layout(False)
    if math.isfinite(scores[0][1].interval[0]):
        plot.axvline(words.shown(scores[0][1].reward), color=GREY, linewidth=0.8, linestyle=":")
    name_rows(plot, [name for name, _ in scores])
    plot.set_ylim(len(scores) - 0.6, -0.6)
    plot.set(xlim=(min(ends) - 0.1 * spread, min(ends) + 1.1 * spread), xlabel=words.objective(scores[0][1]))
    plot.xaxis.set_major_locator(MaxNLocator(4))


def mixing_panel(mixing: Any) -> Panel:
    def draw(figure: Any) -> None:
        plot, steps = figure.subplots(), list(mixing.distances)
        plot.plot(steps, list(mixing.distances.values()), marker=".", color=BLUE)
        if min(steps) > 0 and max(steps) > 30:
            plot.set_xscale("log")
            plain_log_ticks(plot.xaxis)
        else:
            plot.xaxis.set_major_locator(MaxNLocator(integer=True))
        plot.set(xlabel="steps, t", ylabel="distance, d(t)", ylim=(0, None))

    kind = "" if mixing.kind == "exact" else ", estimated"
    return Panel("Mixing", f"How much the chain still remembers of its start after t steps{kind}.", draw)
