"""The commands: each parses, calls the library and words the answer."""

from typing import Annotated, Any

from typer import Argument, Option

import upslope as up
from upslope.catalog import BUILT_IN
from upslope.cli.options import (
    Average,
    Discount,
    FeaturesOption,
    Json,
    MaxStates,
    ProblemArgument,
    Ray,
    Seed,
    Set,
    Threads,
)
from upslope.cli.printing import Answer, ProgressLine, controller_text, table
from upslope.cli.saving import check_outputs, is_table, model_for_table, save, saved_row
from upslope.cli.values import open_problem, parse_count, parse_value
from upslope.cli.wording import Wording
from upslope.core.errors import require


def train(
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
    as_json: Json = False,
) -> Answer:
    """Learn a policy. With no budget it stops when progress does; Ctrl-C keeps the best so far."""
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
    rows = [*words.objective_rows(result), *words.score_rows(result)]
    if result.baseline:
        rows.append(["baseline", words.score_rows(result.baseline)[0][1], str(baseline)])
    if "cause" in result.settings:
        rows.append(["cause", result.settings["cause"]])
    if result.optimum is not None:
        rows.append(words.optimum_row(result))
    work = f"{len(result.history):,} iterations on exact gradients" if exact_gradients else f"{result.steps:,} steps"
    notes = [
        words.status_row(result),
        ["training", f"{result.method}, {work} in {result.seconds:.1f} s"],
        saved_row(saved, out),
    ]
    if model and model.partly_observed:
        notes.append(["", "a .csv policy has no memory; one saved as .npz may do better"])
    if graph:
        notes.append(["graph", f"saved to {graph}" if result.nodes else "not saved, since the policy has no memory"])
    text = table(rows + notes) + (controller_text(result.policy) if result.nodes else "")
    return Answer(result.to_json() | {"out": saved}, text, result.status.trustworthy)


def solve(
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
    as_json: Json = False,
) -> Answer:
    """Find the best policy exactly, with proven bounds; or a good one on continuous states."""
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
    size = f"{result.states:,} " + (f"points ({getattr(result, 'averager', '')})" if fitted else "states")
    work = f"{result.method}, {size}, {result.iterations} iterations in {result.seconds:.2f} s"
    rows = [
        *words.objective_rows(result),
        *words.score_rows(result),
        words.status_row(result),
        ["solver", work],
        saved_row(saved, out),
    ]
    return Answer(result.to_json() | {"out": saved}, table(rows), result.status.trustworthy)


def evaluate(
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
    as_json: Json = False,
) -> Answer:
    """Score policies, and each one's gain over the first."""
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
    rows = words.objective_rows(result)
    for score in result.policies:
        rows += [["policy", str(score.name)], *([f"  {name}", *rest] for name, *rest in words.score_rows(score))]
        if score.status is not up.Status.OK:
            rows.append(["  status", words.status_row(score)[1]])
    return Answer(result.to_json(), table(rows), all(score.status.trustworthy for score in result.policies))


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
