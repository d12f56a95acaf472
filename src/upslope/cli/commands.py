"""The `check` and `list` commands."""

import upslope as up
from upslope.catalog import BUILT_IN
from upslope.cli.options import Average, Discount, Json, ProblemArgument, Set
from upslope.cli.printing import Answer, table
from upslope.cli.values import open_problem
from upslope.results.wording import Wording


def check(
    problem: ProblemArgument,
    parameters: Set = None,
    discount: Discount = None,
    average: Average = False,
    as_json: Json = False,
) -> Answer:
    """Look for mistakes in a problem."""
    chosen = open_problem(problem, parameters)
    words, result = Wording(chosen), up.check(chosen, discount=discount, average=average)
    rows = [
        ["problem", f"{result.name}, {'compiled' if result.compiled else 'interpreted'}"],
        ["parameters", ", ".join(f"{name}={value}" for name, value in result.parameters.items()) or "none"],
        *words.space_rows(result),
        ["actions", result.actions.removeprefix("actions ")],
        *words.objective_rows(result),
        ["random play", "cost " * words.costs + words.score_rows(result)[0][1]],
    ]
    ending = [*result.remarks, f"No mistakes found in {result.steps:,} steps of random play."]
    return Answer(result.to_json(), "\n".join([table(rows), *ending]))


def list_problems(as_json: Json = False) -> Answer:
    """List the built-in problems."""
    summaries = {name: summary for name, (_, _, summary) in BUILT_IN.items()}
    return Answer({"problems": summaries}, table(summaries.items()))
