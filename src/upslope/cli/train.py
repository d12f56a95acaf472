"""The `train` command."""

from typing import Annotated, Any

from typer import Context, Option

import upslope as up
from upslope.cli.options import (
    Average,
    Discount,
    FeaturesOption,
    Json,
    ProblemArgument,
    Ray,
    Report,
    Seed,
    Set,
    Threads,
)
from upslope.cli.printing import Answer, ProgressLine, controller_text, table
from upslope.cli.reporting import check_report, with_report
from upslope.cli.saving import check_outputs, is_table, model_for_table, save, saved_row
from upslope.cli.values import open_problem, parse_count, parse_value
from upslope.core.errors import require
from upslope.results.summary import training_rows
from upslope.results.wording import Wording


def train(
    context: Context,
    problem: ProblemArgument,
    method: Annotated[
        str | None,
        Option(
            metavar="M",
            help="auto (the default); conjpomdp, olpomdp; istate-gpomdp, exp-gpomdp, gamp; sarsa, q-learning, lspi, "
            "lambda-pi or lookahead.",
        ),
    ] = None,
    seconds: Annotated[float | None, Option(metavar="S", help="Train for this long.")] = None,
    steps: Annotated[str | None, Option(metavar="N", help="Train for this many steps, such as 1e7.")] = None,
    out: Annotated[
        str | None, Option(metavar="FILE", help="Save the policy here; as a table if FILE ends in .csv.")
    ] = None,
    baseline: Annotated[str | None, Option(metavar="POLICY", help="Report the gain over this policy.")] = None,
    policy: Annotated[
        str | None, Option(metavar="FORM", help="network, linear, table, your up.Features, or a saved policy.")
    ] = None,
    start: Annotated[
        str | None, Option(metavar="POLICY", help="Continue from this policy, or imitate this rule first.")
    ] = None,
    hidden: Annotated[str | None, Option(metavar="N[,N]", help="The network's hidden layers.")] = None,
    beta: Annotated[float | None, Option(metavar="B", help="Decay of the eligibility trace.")] = None,
    basis: Annotated[
        str | None,
        Option(metavar="FEATURES", help="one-hot, tiles, fourier, radial, polynomial, random, or FILE.py:NAME."),
    ] = None,
    lam: Annotated[float | None, Option("--lambda", metavar="L", help="λ, for methods that have one.")] = None,
    epsilon: Annotated[
        float | None, Option(metavar="E", help="Chance of a random action, for sarsa and q-learning.")
    ] = None,
    samples: Annotated[
        int | None, Option(metavar="N", help="One batch of this size, for least-squares methods.")
    ] = None,
    step_size: Annotated[float | None, Option(metavar="X", help="Step size, for methods that have one.")] = None,
    lanes: Annotated[int | None, Option(metavar="N", min=1, help="Copies of the problem to simulate together.")] = None,
    amend: Annotated[
        bool | None, Option("--amend/--no-amend", help="Correct the network in states that recur, for auto.")
    ] = None,
    memory: Annotated[
        int | None, Option(metavar="N", min=0, help="At most this many nodes in a controller; 1 for no memory.")
    ] = None,
    graph: Annotated[str | None, Option(metavar="FILE.dot", help="Also write the controller for Graphviz.")] = None,
    exact_gradients: Annotated[
        bool, Option("--exact-gradients", help="Follow gradients from the exact model, with conjpomdp.")
    ] = False,
    deterministic: Annotated[
        bool | None, Option("--deterministic/--stochastic", help="Fix the kind of policy returned.")
    ] = None,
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
    """Learn a policy. With no budget it stops when progress does; Ctrl-C keeps the best so far."""
    check_report(report, context)
    check_outputs(problem, parameters, out, graph)
    as_table = is_table(out)
    chosen = open_problem(problem, parameters)
    words = Wording(chosen)
    model = model_for_table(chosen) if as_table else None
    require(not (as_table and deterministic is False), "a .csv table holds a deterministic policy")
    require(hidden is None or policy in (None, "network"), "--hidden goes only with --policy network")
    form = policy if hidden is None else up.Network(parse_value(hidden))
    settings: dict[str, Any] = {
        "policy": form,
        "beta": beta,
        "step_size": step_size,
        "lanes": lanes,
        "amend": amend,
        "memory": 1 if as_table and memory is None and method in (None, "auto") else memory,
        "exact": exact_gradients or None,
    }
    settings |= {"start": start, "basis": basis, "lam": lam, "epsilon": epsilon, "samples": samples}
    with ProgressLine(words.costs) as progress:
        result = up.train(
            chosen,
            method,
            seconds=seconds,
            steps=parse_count(steps, "--steps"),
            seed=seed,
            threads=threads,
            baseline=baseline,
            deterministic=as_table or deterministic,
            discount=discount,
            average=average,
            progress=progress,
            ray=ray,
            features=features,
            checkpoint=None if as_table else out,
            **{name: value for name, value in settings.items() if value is not None},
        )
    saved = out if result.status.trustworthy or result.stopped is up.Status.INTERRUPTED else None
    if saved:
        save(result.policy, saved, model)
    if graph and result.nodes:
        up.write_graph(result.policy, graph)
    rows = [*training_rows(result, words), saved_row(saved, out)]
    if model and model.partly_observed:
        rows.append(["", "a .csv policy has no memory; one saved as .npz may do better"])
    if graph:
        rows.append(["graph", f"saved to {graph}" if result.nodes else "not saved, since the policy has no memory"])
    text = table(rows) + (controller_text(result.policy) if result.nodes else "")
    answer = Answer(result.to_json() | {"out": saved}, text, result.status.trustworthy)
    return with_report(answer, result, report, context)
