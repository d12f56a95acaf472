"""The commands: each parses, calls the library and words the answer."""

from typing import Annotated

from typer import Argument, Option

import upslope as up
from upslope.catalog import BUILT_IN
from upslope.cli.options import Average, Discount, FeaturesOption, Json, ProblemArgument, Seed, Set, Threads
from upslope.cli.printing import Answer, ProgressLine, objective, score_rows, table
from upslope.cli.values import open_problem, parse_count, parse_value
from upslope.core.errors import require
from upslope.core.files import check_writable


def train(
    problem: ProblemArgument,
    method: Annotated[str | None, Option(metavar="M", help="conjpomdp (the default) or olpomdp.")] = None,
    seconds: Annotated[float | None, Option(metavar="S", help="Train for this long.")] = None,
    steps: Annotated[str | None, Option(metavar="N", help="Train for this many steps, such as 1e7.")] = None,
    out: Annotated[str | None, Option(metavar="FILE", help="Save the policy here.")] = None,
    baseline: Annotated[str | None, Option(metavar="POLICY", help="Report the gain over this policy.")] = None,
    policy: Annotated[
        str | None, Option(metavar="FORM", help="network, linear, table, your up.Features, or a saved policy.")
    ] = None,
    hidden: Annotated[str | None, Option(metavar="N[,N]", help="The network's hidden layers.")] = None,
    beta: Annotated[float | None, Option(metavar="B", help="Decay of the eligibility trace.")] = None,
    step_size: Annotated[float | None, Option(metavar="X", help="Step size, for methods that have one.")] = None,
    lanes: Annotated[int | None, Option(metavar="N", min=1, help="Copies of the problem to simulate together.")] = None,
    deterministic: Annotated[
        bool | None, Option("--deterministic/--stochastic", help="Fix the kind of policy returned.")
    ] = None,
    features: FeaturesOption = None,
    parameters: Set = None,
    discount: Discount = None,
    average: Average = False,
    seed: Seed = 0,
    threads: Threads = None,
    as_json: Json = False,
) -> Answer:
    """Learn a policy. With no budget it stops when progress does; Ctrl-C keeps the best so far."""
    if out is not None:
        require(not out.lower().endswith((".py", ".csv")), f"cannot write {out}: a trained policy is saved as .npz")
        check_writable(out)
    require(hidden is None or policy in (None, "network"), "--hidden goes only with --policy network")
    form = policy if hidden is None else up.Network(parse_value(hidden))
    settings = {"policy": form, "beta": beta, "step_size": step_size, "lanes": lanes}
    with ProgressLine() as progress:
        result = up.train(
            open_problem(problem, parameters),
            method,
            seconds=seconds,
            steps=parse_count(steps, "--steps"),
            seed=seed,
            threads=threads,
            baseline=baseline,
            deterministic=deterministic,
            discount=discount,
            average=average,
            progress=progress,
            features=features,
            **{name: value for name, value in settings.items() if value is not None},
        )
    saved = out if result.status.trustworthy or result.stopped is up.Status.INTERRUPTED else None
    if saved:
        result.policy.save(saved)
    rows = [["objective", objective(result)], *score_rows(result)]
    if result.baseline:
        rows.append(["baseline", score_rows(result.baseline)[0][1], str(baseline)])
    notes = [
        ["status", f"{result.status}: {result.status.message}"],
        ["training", f"{result.method}, {result.steps:,} steps in {result.seconds:.1f} s"],
        ["policy", f"saved to {saved}" if saved else "not saved" + ("" if out else "; give --out FILE to keep it")],
    ]
    return Answer(result.to_json() | {"out": saved}, table(rows + notes), result.status.trustworthy)


def evaluate(
    problem: ProblemArgument,
    policies: Annotated[list[str], Argument(metavar="POLICY...", help="A saved file, uniform, or file.py:name.")],
    steps: Annotated[str | None, Option(metavar="N", help="Steps for each policy. Default: until precise.")] = None,
    features: FeaturesOption = None,
    parameters: Set = None,
    discount: Discount = None,
    average: Average = False,
    seed: Seed = 0,
    threads: Threads = None,
    as_json: Json = False,
) -> Answer:
    """Score policies, and each one's gain over the first."""
    result = up.compare(
        open_problem(problem, parameters),
        *policies,
        seed=seed,
        steps=parse_count(steps, "--steps"),
        threads=threads,
        discount=discount,
        average=average,
        features=features,
    )
    rows = [["objective", objective(result)]]
    for score in result.policies:
        rows += [["policy", str(score.name)], *([f"  {name}", *rest] for name, *rest in score_rows(score))]
        if score.status is not up.Status.OK:
            rows.append(["  status", f"{score.status}: {score.status.message}"])
    return Answer(result.to_json(), table(rows), all(score.status.trustworthy for score in result.policies))


def check(
    problem: ProblemArgument,
    parameters: Set = None,
    discount: Discount = None,
    average: Average = False,
    as_json: Json = False,
) -> Answer:
    """Look for mistakes in a problem."""
    result = up.check(open_problem(problem, parameters), discount=discount, average=average)
    rows = [
        ["problem", f"{result.name}, {'compiled' if result.compiled else 'interpreted'}"],
        ["parameters", ", ".join(f"{name}={value}" for name, value in result.parameters.items()) or "none"],
        ["state", ", ".join(result.state)],
        ["observation", ", ".join(result.observation)],
        ["actions", result.actions.removeprefix("actions ")],
        ["objective", objective(result)],
        ["random play", score_rows(result)[0][1]],
    ]
    ending = [*result.remarks, f"No mistakes found in {result.steps:,} steps of random play."]
    return Answer(result.to_json(), "\n".join([table(rows), *ending]))


def list_problems(as_json: Json = False) -> Answer:
    """List the built-in problems."""
    summaries = {name: summary for name, (_, _, summary) in BUILT_IN.items()}
    return Answer({"problems": summaries}, table(summaries.items()))
