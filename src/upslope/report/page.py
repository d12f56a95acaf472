"""One self-contained page about a result: no scripts, and nothing fetched."""

import json
from typing import Any

from markupsafe import Markup

import upslope
from upslope.core.files import PathLike, check_writable, write_atomically
from upslope.core.threads import one_blas_thread
from upslope.formats.graphviz import rows_of
from upslope.report.panels import panels_of, players_of, remembers, sparing
from upslope.report.paths import check_page_name
from upslope.report.sheet import svg_of
from upslope.report.tables import doubts_of, scores_of, tables_of, templates, words_of
from upslope.results.origin import Origin
from upslope.results.records import jsonable

_KINDS = {"train": "Training", "solve": "Exact solution", "fitted_value_iteration": "Fitted solution"}
_KINDS |= {"evaluate": "Evaluation", "compare": "Evaluation", "analyze": "Analysis"}
_CHOSEN = ("method", "averager", "draws", "states", "iterations", "beta", "stopped")
_MOST_LISTED_EDGES = 20_000


def write_page(result: Any, path: PathLike, command: str | None = None) -> None:
    """`command` is the shell's line that made the result. Without one, the page gives the Python call."""
    check_page_name(path)
    check_writable(path)
    notes: list[str] = []
    figures, origin = [], result.origin
    with one_blas_thread():
        for panel in panels_of(result, notes):
            with sparing(panel.title, notes):
                figures.append((panel, Markup(svg_of(panel))))  # Matplotlib has escaped the text in it.
    rows, *details = tables_of(result)
    controllers = [(name, player) for name, player in players_of(result) if remembers(player)]
    page = (
        templates()
        .get_template("page.html")
        .render(
            name=origin.name if origin else getattr(getattr(result, "model", None), "name", "Result"),
            kind=_KINDS[origin.function] if origin else type(result).__name__,
            version=upslope.__version__,
            doubts=doubts_of(result),
            headlines=_headlines(result),
            rows=rows,
            details=details,
            figures=figures,
            notes=notes,
            controllers=[
                (name, rows_of(one)) for name, one in controllers if one.successors.size <= _MOST_LISTED_EDGES
            ],
            command=command or (origin and _call(origin)),
            timed=bool(origin and "seconds" in origin.options),
            parameters=list(origin.parameters.items()) if origin else [],
            choices=_choices(result),
        )
    )
    with write_atomically(path) as file:
        file.write(page.encode(errors="backslashreplace"))


def _headlines(result: Any) -> list[tuple[str, str, str]]:
    """A label, a number and its interval."""
    words, scores = words_of(result), scores_of(result)
    _, own, *gain = words.score_rows(result)[0]
    found = [(f"{words.noun} of {scores[-1][0]}", own)]
    found += [(f"{text.partition(' ')[0]} over {scores[0][0]}", text.partition(" ")[2]) for text in gain if scores[1:]]
    if getattr(result, "optimum", None) is not None:
        label, text = words.optimum_row(result)
        found.append((label, text.replace(";", "", 1)))
    return [(label, *text.partition(" ")[::2]) for label, text in found]


def _call(origin: Origin) -> str:
    options = (f"{name}={text}" for name, text in origin.options.items())
    return f"up.{origin.function}({', '.join([*origin.arguments, *options])})"


def _choices(result: Any) -> list[tuple[str, str]]:
    found = {name: value for name in _CHOSEN if (value := getattr(result, name, None)) is not None}
    found |= getattr(result, "settings", {})
    if getattr(result, "policy", None) is not None:
        found["policy returned"] = repr(result.policy).strip("<>")
    return [(name, _worded(value)) for name, value in jsonable(found).items()]


def _worded(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    return str(value) if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
