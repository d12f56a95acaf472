"""The parts of an action, and the colour of each option."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgb, to_rgba_array
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from upslope.core.arrays import Array, Floats
from upslope.problem.actions import Actions
from upslope.problem.spaces import are_numbers
from upslope.report.drawing import short
from upslope.report.style import PALETTE

MIXED = np.array(to_rgb("#9AA0A6"))
_FEW_NUMBERS = 4  # of a long range of numbered options; more in use are read as a quantity


@dataclass(frozen=True)
class Part:
    """The whole action, one of its Choices, or one of its continuous numbers."""

    actions: Actions
    place: int

    @property
    def name(self) -> str:
        if self.actions.continuous:
            return f"action[{self.place}]" if len(self.actions.low) > 1 else "action"
        return self.actions.fields[self.place] if self.actions.fields else "action"

    @property
    def labels(self) -> tuple[str, ...]:
        if self.actions.continuous:
            return ()
        labels, first = self.actions.labels[self.place], self.actions.firsts and self.actions.firsts[self.place]
        return tuple(str(first + index) for index in range(len(labels))) if first and are_numbers(labels) else labels

    @property
    def ordered(self) -> bool:
        return self.actions.continuous or are_numbers(self.actions.labels[self.place])

    def of(self, taken: Array) -> Array:
        return (
            taken[:, self.place] if self.actions.continuous else np.unravel_index(taken, self.actions.sizes)[self.place]
        )


def parts_of(actions: Actions) -> list[Part]:
    return [Part(actions, place) for place in range(len(actions.low) or len(actions.sizes))]


class Key:
    """A colour for each option in use, or a scale if they are many."""

    def __init__(self, part: Part, taken: Array) -> None:
        self.part, self.labels, self.used = part, part.labels, np.unique(taken)
        many = len(self.labels) > len(PALETTE) and len(self.used) > (_FEW_NUMBERS if part.ordered else len(PALETTE))
        self.scaled = many or not self.labels
        self._norm = Normalize(self.used[0], self.used[-1] + (len(self.used) == 1))

    def colours(self, values: Array) -> Floats:
        if self.scaled:
            return colormaps["viridis"](self._norm(values))[:, :3]
        # Where they all fit, an option keeps its colour from one report to the next.
        return to_rgba_array(PALETTE)[
            values if len(self.labels) <= len(PALETTE) else self.used.searchsorted(values), :3
        ]

    def entries(self) -> list[tuple[Any, str]]:
        if self.scaled:
            return []
        prefix = f"{self.part.name} " if self.part.ordered else ""
        colours = self.colours(self.used)
        return [(Patch(color=c), prefix + self.labels[option]) for option, c in zip(self.used, colours, strict=True)]

    def label(self, axis: Any) -> None:
        """An axis along which the options run."""
        axis.set_label_text(short(self.part.name))
        if self.labels:
            axis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
            axis.set_major_formatter(
                lambda at, _: short(self.labels[int(at)], 16) if 0 <= at < len(self.labels) else ""
            )

    def add_scale(self, figure: Any, axes: Any) -> None:
        bar = figure.colorbar(ScalarMappable(self._norm, "viridis"), ax=axes, pad=0.02, aspect=25)
        bar.outline.set_visible(False)
        self.label(bar.ax.yaxis)
