"""A result as rows of words, the same on the terminal, on a page and in a notebook."""

import math
from typing import Any

from upslope.results.status import Status
from upslope.results.wording import Wording

Rows = list[list[str]]

_SHOWN = 8
_FLOWS = {"average": "flow a unit of time", "total": "flow an episode", "discounted": "discounted flow"}


def training_rows(result: Any, words: Wording) -> Rows:
    rows = [*words.objective_rows(result), *words.score_rows(result)]
    if result.baseline:
        rows.append(["baseline", words.score_rows(result.baseline)[0][1], str(result.baseline.name)])
    if result.baseline and result.gain_interval and result.gain_interval[1] < 0:
        rows.append(["", f"the baseline is clearly better: train for longer, or with --start {result.baseline.name}"])
    if "cause" in result.settings:
        rows.append(["cause", result.settings["cause"]])
    if result.optimum is not None:
        rows.append(words.optimum_row(result))
    return [
        *rows,
        words.status_row(result),
        ["training", f"{result.method}, {_work(result)} in {result.seconds:.1f} s"],
    ]


def _work(result: Any) -> str:
    if result.origin and "exact" in result.origin.options:
        return f"{len(result.history):,} iterations on exact gradients"
    return f"{result.steps:,} steps" if result.steps else "planned on the model"


def solution_rows(result: Any, words: Wording) -> Rows:
    is_fitted = hasattr(result, "averager")
    size = f"{result.states:,} " + (f"points ({result.averager})" if is_fitted else "states")
    work = f"{result.method}, {size}, {result.iterations} iterations in {result.seconds:.2f} s"
    status = words.status_row(result)
    if is_fitted and result.status is Status.BUDGET:
        status[1] = "budget: refining stopped at the limit on size, so more points may do better (--max-states)"
    elif is_fitted and result.status is Status.CONVERGED and not result.history:
        status[1] = "converged: the values settled on the given points; more points may do better"
    return [*words.objective_rows(result), *words.score_rows(result), status, ["solver", work]]


def comparison_rows(result: Any, words: Wording) -> Rows:
    """Also for one policy's evaluation."""
    rows = words.objective_rows(result)
    for score in getattr(result, "policies", [result]):
        rows += [["policy", score.name]] if score.name else []
        rows += [[f"  {name}", *rest] for name, *rest in words.score_rows(score)]
        if score.status is not Status.OK:
            rows.append(["  status", words.status_row(score)[1]])
    return rows


def analysis_tables(result: Any, words: Wording) -> list[Rows]:
    data = result.to_json()
    rows = [*words.objective_rows(result), ["policy", str(result.name)], *words.score_rows(result)]
    if result.status is not Status.OK:
        rows.append(words.status_row(result))
    if result.eta is not None and result.objective != "average":
        rows.append(["long-run average", f"{words.shown(result.eta):.7g}"])
    likeliest = [
        [row["state"], f"{row['stationary']:.6g}", f"{words.shown(row['value']):.6g}"] for row in data["likeliest"]
    ]
    parts = [
        rows + _structure(data) + _mixing(result),
        [["likeliest states", "stationary", f"{'cost ' * words.costs}J at beta {result.beta}"], *likeliest],
    ]
    if result.flows:
        heaviest = [[row["state"], row["action"], f"{row['flow']:.6g}"] for row in data["flows"]["heaviest"]]
        parts.append([["heaviest flows", "action", _FLOWS[result.objective]], *heaviest])
    if result.gradient is not None:
        parts += _gradients(result, data["gradient_norm"], words)
    return parts


def _structure(data: dict[str, Any]) -> Rows:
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


def _mixing(result: Any) -> Rows:
    time, kind, distances = result.mixing
    if time == math.inf:
        why = "has several recurrent classes" if len(result.periods) > 1 else "is periodic"
        return [["mixing time", f"infinite, because the chain {why}"]]
    steps = f"{time:,} step{'s' * (time != 1)}"
    words = {"exact": steps, "estimated": f"about {steps} (estimated)", "at least": f"at least {steps}"}[kind]
    curve = "  ".join(f"d({t:,}) = {distance:.4g}" for t, distance in list(distances.items())[-5:])
    return [["mixing time", words], ["distance" if kind == "exact" else "distance, estimated", curve]]


def _gradients(result: Any, norm: float, words: Wording) -> list[Rows]:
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
