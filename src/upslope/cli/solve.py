"""The `solve` command."""

from typing import Annotated

from typer import Context, Option

import upslope as up
from upslope.cli.options import (
    Average,
    Discount,
    Json,
    MaxStates,
    ProblemArgument,
    Report,
    Seed,
    Set,
    Threads,
)
from upslope.cli.printing import Answer, ProgressLine, table
from upslope.cli.reporting import check_report, with_report
from upslope.cli.saving import check_outputs, is_table, save, saved_row
from upslope.cli.values import open_problem, parse_count, parse_value
from upslope.core.errors import require
from upslope.results.summary import solution_rows
from upslope.results.wording import Wording


def solve(
    context: Context,
    problem: ProblemArgument,
    method: Annotated[
        str, Option(metavar="M", help="auto, value, policy, modified, krylov, linear; fitted for continuous states.")
    ] = "auto",
    out: Annotated[
        str | None, Option(metavar="FILE", help="Save the policy here; as a table if FILE ends in .csv.")
    ] = None,
    tolerance: Annotated[float | None, Option(metavar="X", help="Widest gap between the bounds.")] = None,
    max_iterations: Annotated[int | None, Option(metavar="N", min=1, help="Fail after this many.")] = None,
    max_states: MaxStates = None,
    averager: Annotated[
        str | None, Option(metavar="A", help="For fitted: multilinear, simplex, aggregation or neighbours.")
    ] = None,
    points: Annotated[
        str | None, Option(metavar="N[,N]", help="For fitted: sample points, in all or on each axis. Default: refine.")
    ] = None,
    neighbours: Annotated[int | None, Option(metavar="K", min=1, help="For fitted: points to average.")] = None,
    draws: Annotated[int | None, Option(metavar="N", min=1, help="For fitted: sampled outcomes of each step.")] = None,
    parameters: Set = None,
    discount: Discount = None,
    average: Average = False,
    seed: Seed = 0,
    threads: Threads = None,
    report: Report = None,
    as_json: Json = False,
) -> Answer:
    """Find the best policy exactly, with proven bounds; or a good one on continuous states."""
    check_report(report, context)
    check_outputs(problem, parameters, out)
    fitted = method.lower() == "fitted"
    require(not (fitted and is_table(out)), "a fitted policy is saved as .npz, not as a table")
    given = {"averager": averager, "points": points and parse_value(points), "neighbours": neighbours, "draws": draws}
    settings = {name: value for name, value in given.items() if value is not None}
    chosen = open_problem(problem, parameters)
    words = Wording(chosen)
    with ProgressLine() as progress:
        result = up.solve(
            chosen,
            method,
            discount=discount,
            average=average,
            tolerance=tolerance,
            max_iterations=max_iterations,
            max_states=parse_count(max_states, "--max-states"),
            progress=progress,
            **(settings | ({"seed": seed, "threads": threads} if fitted else {})),
        )
    saved = out if result.status.trustworthy else None
    if saved:
        save(result.policy, saved)
    rows = [*solution_rows(result, words), saved_row(saved, out)]
    answer = Answer(result.to_json() | {"out": saved}, table(rows), result.status.trustworthy)
    return with_report(answer, result, report, context)
