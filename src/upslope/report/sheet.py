"""Panels as Matplotlib figures, made without pyplot."""

import functools
import io
import itertools
import textwrap
from collections.abc import Callable
from typing import Any

from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from upslope.report.drawing import WIDTH, Panel, short
from upslope.report.panels import panels_of, sparing
from upslope.report.style import GREY, VERMILION, styled
from upslope.report.tables import doubts_of

_HEADING = 0.35  # inches


class Sheet(Figure):
    """Matplotlib makes ticks and reads settings as late as drawing, so this figure takes its style along."""

    def draw(self, renderer: Any) -> None:
        with styled():
            super().draw(renderer)

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with styled():
            super().savefig(*arguments, **options)

    # A notebook shows a plain Figure only once pyplot has been used.
    def _repr_svg_(self) -> str:
        return _svg(functools.partial(self.savefig, format="svg"))

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def svg_of(panel: Panel) -> str:
    with styled():
        sheet = Sheet((WIDTH * (1 + panel.wide), panel.height))
        panel.draw(sheet)
        return _svg(FigureCanvasSVG(sheet).print_svg)  # `savefig` would draw it twice.


def _svg(save: Callable[..., None]) -> str:
    text = io.StringIO()
    save(text, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return text.getvalue()[text.getvalue().index("<svg") :]


def _in_rows(panels: list[Panel]) -> list[list[tuple[Panel, int]]]:
    """Each panel with the columns that it spans. The first grows to fill any gap."""
    narrow = [panel for panel in panels if not panel.wide]
    columns = 3 if len(narrow) in (3, 5, 6) and len(narrow) == len(panels) else 1 + (len(panels) > 1 or not narrow)
    spare = -len(narrow) % columns
    cells = [(panel, 1 + spare * (panel is narrow[0])) for panel in narrow]
    rows = [cells[max(0, first) : first + columns] for first in range(-spare, len(cells), columns)]
    return rows + [[(panel, columns)] for panel in panels if panel.wide]


def sheet_of(result: Any) -> Figure:
    notes: list[str] = []
    rows = _in_rows(panels_of(result, notes))
    heights = [max(panel.height for panel, _ in row) + _HEADING for row in rows]
    columns = sum(span for _, span in rows[0])
    with styled():
        sheet = Sheet((WIDTH * columns, sum(heights)), layout=ConstrainedLayoutEngine(w_pad=0.1, h_pad=0.07))
        grid = sheet.add_gridspec(len(rows), columns, height_ratios=heights)
        for down, row in enumerate(rows):
            for (panel, span), end in zip(row, itertools.accumulate(span for _, span in row), strict=True):
                part = sheet.add_subfigure(grid[down, end - span : end])
                part.suptitle(short(panel.title, 48), weight="bold", size=12)
                with sparing(panel.title, notes):
                    panel.draw(part)
        if doubts := doubts_of(result):
            sheet.suptitle(_wrapped(["Not to be trusted.", *doubts], 55 * columns), color=VERMILION, weight="bold")
        if notes:
            sheet.supxlabel(_wrapped(notes, 75 * columns), color=GREY, size=9)
    return sheet


def _wrapped(sentences: list[str], width: int) -> str:
    return textwrap.fill(" ".join(sentences), width, max_lines=4)
