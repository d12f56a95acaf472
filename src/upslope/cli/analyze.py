"""The `analyze` command."""

from typing import Annotated

from typer import Argument, Context, Option

import upslope as up
from upslope.cli.options import Average, Discount, FeaturesOption, Json, MaxStates, ProblemArgument, Report, Set
from upslope.cli.printing import Answer, ProgressLine, table
from upslope.cli.reporting import check_report, with_report
from upslope.cli.values import open_problem, parse_count, parse_value
from upslope.results.summary import analysis_tables
from upslope.results.wording import Wording


def analyze(
    context: Context,
    problem: ProblemArgument,
    policy: Annotated[
        str, Argument(metavar="[POLICY]", help="A saved file, uniform, a form such as linear, or file.py:name.")
    ] = "uniform",
    beta: Annotated[float, Option(metavar="B", help="Decay of the eligibility trace.")] = 0.9,
    theta: Annotated[str | None, Option(metavar="X[,X]", help="The policy's parameters; @file.csv reads them.")] = None,
    max_states: MaxStates = None,
    features: FeaturesOption = None,
    parameters: Set = None,
    discount: Discount = None,
    average: Average = False,
    report: Report = None,
    as_json: Json = False,
) -> Answer:
    """Study a policy's chain exactly: structure, stationary distribution, mixing time, gradients and flows."""
    check_report(report, context)
    chosen = open_problem(problem, parameters)
    words = Wording(chosen)
    with ProgressLine() as progress:
        result = up.analyze(
            chosen,
            policy,
            beta=beta,
            parameters=None if theta is None else parse_value(theta),
            discount=discount,
            average=average,
            features=features,
            max_states=parse_count(max_states, "--max-states"),
            progress=progress,
        )
    text = "\n\n".join(map(table, analysis_tables(result, words)))
    return with_report(Answer(result.to_json(), text, result.status.trustworthy), result, report, context)
