"""What all panels share."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

WIDTH, HEIGHT = 5.4, 3.7  # of a panel, in inches


class Panel(NamedTuple):
    title: str
    caption: str
    draw: Callable[[Any], None]  # on a figure or a subfigure
    height: float = HEIGHT
    wide: bool = False  # twice the width
    fields: tuple[str, ...] = ()  # of a map, which other panels may follow


def short(name: Any, most: int = 24) -> str:
    """A user's name, on one line and of bounded length. Names often differ at their ends, so the middle goes."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(name))
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def legend(figure: Any, entries: Sequence[tuple[Any, str]], width: float = WIDTH) -> None:
    """Below the axes. Matplotlib drops a label that starts with an underscore, so the texts are set afterwards."""
    labels = [short(label, 34) for _, label in entries]
    widths = [0.42 + 0.068 * len(label) for label in labels]
    columns = len(labels) if sum(widths) < width else max(1, int(width / max(widths)))
    handles = [handle for handle, _ in entries]
    spacing = {"handlelength": 1.4, "columnspacing": 1.2, "handletextpad": 0.5}
    made = figure.legend(handles, ["-"] * len(labels), loc="outside lower center", ncols=columns, **spacing)
    for text, label in zip(made.get_texts(), labels, strict=True):
        text.set_text(label)


def name_rows(axes: Any, names: Sequence[str]) -> None:
    """One named row for each, from the top down."""
    axes.set_yticks(range(len(names)), [short(name, 26) for name in names])
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.grid(False, axis="y")


def rows_height(count: int) -> float:
    return max(2.4, 1.1 + 0.2 * count)


def percent(share: float, _: Any = None) -> str:
    return f"{100 * share:.3g}%"
