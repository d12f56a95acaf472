"""A result's numbers as HTML. Nothing here draws or simulates."""

from functools import cache
from typing import Any

import jinja2

from upslope.results import summary
from upslope.results.analysis import Analysis
from upslope.results.records import Solution, Training
from upslope.results.wording import Wording


@cache
def templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader("upslope.report")
    return jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )


def words_of(result: Any) -> Wording:
    problem = result.origin.recall()[0] if result.origin else None
    return Wording(getattr(result, "model", None) if problem is None else problem)


def scores_of(result: Any) -> list[tuple[str, Any]]:
    """Each policy's name and figures. The result's own are last."""
    if hasattr(result, "policies"):
        return [(str(score.name), score) for score in result.policies]
    own = "learned policy" if isinstance(result, Training) else "solved policy" if isinstance(result, Solution) else ""
    baseline = getattr(result, "baseline", None)
    return [*([(str(baseline.name), baseline)] if baseline else []), (result.name or own or "the policy", result)]


def doubts_of(result: Any) -> list[str]:
    """Why any of its figures is not to be trusted."""
    words = words_of(result)
    doubts = [f"{name}: {words.status_row(s)[1]}." for name, s in scores_of(result) if not s.status.trustworthy]
    cause = getattr(result, "cause", None) or getattr(result, "settings", {}).get("cause")
    return doubts + [f"Cause: {cause}"] * bool(doubts and cause)


def tables_of(result: Any) -> list[summary.Rows]:
    """The first holds the main figures."""
    words = words_of(result)
    if isinstance(result, Analysis):
        return summary.analysis_tables(result, words)
    if isinstance(result, Training):
        return [summary.training_rows(result, words)]
    return [(summary.solution_rows if isinstance(result, Solution) else summary.comparison_rows)(result, words)]


def notebook_html(result: Any) -> str:
    return templates().get_template("notebook.html").render(rows=tables_of(result)[0], doubts=doubts_of(result))
