"""The `evaluate` command."""

from typing import Annotated

from typer import Argument, Context, Option

import upslope as up
from upslope.cli.options import (
    Average,
    Discount,
    FeaturesOption,
    Json,
    MaxStates,
    ProblemArgument,
    Ray,
    Report,
    Seed,
    Set,
    Threads,
)
from upslope.cli.printing import Answer, table
from upslope.cli.reporting import check_report, with_report
from upslope.cli.values import open_problem, parse_count
from upslope.results.summary import comparison_rows
from upslope.results.wording import Wording


def evaluate(
    context: Context,
    problem: ProblemArgument,
    policies: Annotated[list[str], Argument(metavar="POLICY...", help="A saved file, uniform, or file.py:name.")],
    exact: Annotated[bool, Option("--exact", help="Score on the exact model, with proven bounds.")] = False,
    max_states: MaxStates = None,
    steps: Annotated[str | None, Option(metavar="N", help="Steps for each policy. Default: until precise.")] = None,
    features: FeaturesOption = None,
    parameters: Set = None,
    discount: Discount = None,
    average: Average = False,
    seed: Seed = 0,
    threads: Threads = None,
    ray: Ray = None,
    report: Report = None,
    as_json: Json = False,
) -> Answer:
    """Score policies, and each one's gain over the first."""
    check_report(report, context)
    chosen = open_problem(problem, parameters)
    words = Wording(chosen)
    result = up.compare(
        chosen,
        *policies,
        exact=exact,
        max_states=parse_count(max_states, "--max-states"),
        seed=seed,
        steps=parse_count(steps, "--steps"),
        threads=threads,
        discount=discount,
        average=average,
        features=features,
        ray=ray,
    )
    rows = comparison_rows(result, words)
    answer = Answer(result.to_json(), table(rows), all(score.status.trustworthy for score in result.policies))
    return with_report(answer, result, report, context)
