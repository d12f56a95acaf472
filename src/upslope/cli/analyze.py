"""The `analyze` command."""

import math
from typing import Annotated, Any

from typer import Argument, Option

import upslope as up
from upslope.cli.options import Average, Discount, FeaturesOption, Json, MaxStates, ProblemArgument, Set
from upslope.cli.printing import Answer, ProgressLine, table
from upslope.cli.values import open_problem, parse_count, parse_value
from upslope.cli.wording import Wording

_SHOWN = 8
_FLOWS = {"average": "flow a unit of time", "total": "flow an episode", "discounted": "discounted flow"}


def analyze(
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
    as_json: Json = False,
) -> Answer:
    """Study a policy's chain exactly: structure, stationary distribution, mixing time, gradients and flows."""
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
    data = result.to_json()
    rows = [*words.objective_rows(result), ["policy", policy], *words.score_rows(result)]
    if result.status is not up.Status.OK:
        rows.append(words.status_row(result))
    if result.eta is not None and result.objective != "average":
        rows.append(["long-run average", f"{words.shown(result.eta):.7g}"])
    likeliest = [
        [row["state"], f"{row['stationary']:.6g}", f"{words.shown(row['value']):.6g}"] for row in data["likeliest"]
    ]
    parts = [
        rows + _structure(data) + _mixing(result),
        [["likeliest states", "stationary", f"{'cost ' * words.costs}J at beta {beta}"], *likeliest],
    ]
    if result.flows:
        heaviest = [[row["state"], row["action"], f"{row['flow']:.6g}"] for row in data["flows"]["heaviest"]]
        parts.append([["heaviest flows", "action", _FLOWS[result.objective]], *heaviest])
    if result.gradient is not None:
        parts += _gradients(result, data["gradient_norm"], words)
    return Answer(data, "\n\n".join(map(table, parts)), result.status.trustworthy)


def _structure(data: dict[str, Any]) -> list[list[str]]:
    rows = [["states", f"{data['reached']:,} reached of {data['states']:,}; {data['transient']:,} transient"]]
    for found in data["classes"]:
        period = "aperiodic" if found["period"] == 1 else f"period {found['period']:,}"
        words = f"{found['states']:,} state{'s' * (found['states'] > 1)}, {period}"
        if data["class_count"] > 1:
            words += f", entered with chance {found['chance']:.6g}, holding {found['example']}"
        rows.append(["recurrent class", words])
    if more := data["class_count"] - len(data["classes"]):
        rows.append(["", f"and {more:,} more"])
    return rows


def _mixing(result: Any) -> list[list[str]]:
    time, kind, distances = result.mixing
    if time == math.inf:
        why = "has several recurrent classes" if len(result.periods) > 1 else "is periodic"
        return [["mixing time", f"infinite, because the chain {why}"]]
    steps = f"{time:,} step{'s' * (time != 1)}"
    words = {"exact": steps, "estimated": f"about {steps} (estimated)", "at least": f"at least {steps}"}[kind]
    curve = "  ".join(f"d({t:,}) = {distance:.4g}" for t, distance in list(distances.items())[-5:])
    return [["mixing time", words], ["distance" if kind == "exact" else "distance, estimated", curve]]


def _gradients(result: Any, norm: float, words: Wording) -> list[list[list[str]]]:
    true, biased = words.shown(result.gradient), words.shown(result.beta_gradient)
    shown = sorted(abs(true).argsort()[::-1][:_SHOWN])
    title = "parameter" if len(true) <= _SHOWN else f"steepest of {len(true):,} parameters"
    rows = [[str(k), f"{true[k]:+.6g}", f"{biased[k]:+.6g}"] for k in shown]
    share = "" if math.isnan(result.relative_gap) else f", {result.relative_gap:.2%} of the gradient"
    scale = "infinite" if result.gap_scale == math.inf else f"{result.gap_scale:.4g}"
    return [
        [[title, "cost's " * words.costs + "gradient", f"GPOMDP's limit at beta {result.beta}"], *rows],
        [["gradient's norm", f"{norm:.6g}"], ["gap", f"{result.gap:.4g}{share}"], ["mixing time x (1 - beta)", scale]],
    ]
