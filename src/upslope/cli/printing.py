"""Results on standard output, and progress on standard error."""

import json
import sys
import time
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple


def table(rows: Iterable[Sequence[Any]]) -> str:
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max((len(row[i]) for row in cells if len(row) > i + 1), default=0) for i in range(max(map(len, cells)))]
    return "\n".join(
        "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=False)).rstrip() for row in cells
    )


def controller_text(controller: Any) -> str:
    """The whole controller, if it fits on a screen."""
    from upslope.formats.graphviz import rows_of

    heading = f"\n\nA controller of {controller.nodes} node{'s' * (controller.nodes > 1)}"
    if controller.successors.size > 300:
        return f"{heading}; --graph FILE.dot draws it."
    return f"{heading}:\n{table(rows_of(controller))}"


class Answer(NamedTuple):
    data: dict[str, Any]
    text: str
    trustworthy: bool = True

    def as_json(self) -> str:
        return json.dumps(self.data, allow_nan=False)


class ProgressLine:
    """One line that redraws itself on a terminal; elsewhere a new line every few seconds."""

    def __init__(self, costs: bool = False) -> None:
        self._live, self._due, self._costs = sys.stderr.isatty(), 0.0, costs

    def __call__(self, progress: Any) -> None:
        """Takes words, or an iteration of training."""
        if (now := time.perf_counter()) >= self._due:
            self._due = now + (0.1 if self._live else 2.0)
            text = progress
            if not isinstance(progress, str):
                noun, value = ("cost", -progress.reward) if self._costs else ("reward", progress.reward)
                text = f"{progress.seconds:6.1f} s {progress.steps:>15,} steps   {noun} about {value:.6g}"
            print(
                f"\r{text}\x1b[K" if self._live else text, end="" if self._live else "\n", file=sys.stderr, flush=True
            )

    def __enter__(self) -> "ProgressLine":
        return self

    def __exit__(self, *ending: Any) -> None:
        if self._live:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
