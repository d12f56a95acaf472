"""The `reproduce` command."""

import sys
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import upslope as up
from upslope.cli.options import Json, Seed
from upslope.cli.printing import Answer, table
from upslope.core.errors import require
from upslope.experiments.listing import select

if TYPE_CHECKING:
    from upslope.experiments.outcome import Outcome


def reproduce(
    names: Annotated[
        list[str] | None, Argument(metavar="[NAME]...", help="Experiments, or baxter or gordon. Default: all.")
    ] = None,
    out: Annotated[
        str, Option(metavar="DIR", help="Gets NAME.png, NAME.json and index.html.", show_default=False)
    ] = "",
    only_list: Annotated[bool, Option("--list", help="List the experiments, and run none.")] = False,
    seed: Seed = 0,
    as_json: Json = False,
) -> Answer:
    """Recompute the classic experiments, each as a picture with its data and a verdict."""
    chosen = select(names or ())
    if only_list:
        return Answer({"experiments": [experiment._asdict() for experiment in chosen]}, table(chosen))
    require(out, "give --out DIR, the folder for the pictures, or --list to see the experiments")
    order = [experiment.name for experiment in chosen]

    def show(outcome: "Outcome") -> None:
        place = f"[{order.index(outcome.name) + 1}/{len(order)}]"
        print(f"{place} {outcome.name}: {outcome.verdict} in {outcome.seconds:.1f} s", file=sys.stderr, flush=True)

    result = up.reproduce(*order, out=out, seed=seed, progress=show)
    outcomes = result.experiments.values()
    lines = [table([outcome.name, outcome.verdict, outcome.title] for outcome in outcomes), ""]
    for outcome in outcomes:
        doubts = [f"not borne out: {claim} ({evidence})" for claim, holds, evidence in outcome.checks if not holds]
        lines += [f"{outcome.name}: {doubt}" for doubt in ([outcome.error] if outcome.error else doubts)]
    positive = sum(outcome.verdict == "positive" for outcome in outcomes)
    lines.append(f"{positive} of {len(outcomes)} positive in {result.seconds:.1f} s. Open {result.index}")
    return Answer(result.to_json(), "\n".join(lines), result.holds)
