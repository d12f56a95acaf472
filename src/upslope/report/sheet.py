"""Panels as Matplotlib figures, made without pyplot."""

import io
import textwrap
from typing import Any

from matplotlib.figure import Figure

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

    def svg(self) -> str:
        text = io.StringIO()
        self.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
        return text.getvalue()[text.getvalue().index("<svg") :]

    # A notebook shows a plain Figure only once pyplot has been used.
    _repr_svg_ = svg

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def svg_of(panel: Panel) -> str:
    with styled():
        sheet = Sheet((WIDTH * (1 + panel.wide), panel.height))
        panel.draw(sheet)
        return sheet.svg()


def _in_rows(panels: list[Panel]) -> list[list[Panel]]:
    narrow = [panel for panel in panels if not panel.wide]
    columns = 3 if len(narrow) in (3, 5, 6) and len(narrow) == len(panels) else 2
    rows = [narrow[first : first + columns] for first in range(0, len(narrow), columns)]
    return rows + [[panel] for panel in panels if panel.wide]


def sheet_of(result: Any) -> Figure:
    notes: list[str] = []
    rows = _in_rows(panels_of(result, notes))
    heights = [max(panel.height for panel in row) + _HEADING for row in rows]
    columns = max(sum(1 + panel.wide for panel in row) for row in rows)
    with styled():
        sheet = Sheet((WIDTH * columns, sum(heights)))
        grid = sheet.add_gridspec(len(rows), columns, height_ratios=heights)
        for down, row in enumerate(rows):
            for across, panel in enumerate(row):
                part = sheet.add_subfigure(grid[down, :] if panel.wide else grid[down, across])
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
