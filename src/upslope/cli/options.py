"""Arguments that several commands share."""

from typing import Annotated

from typer import Argument, Option

ProblemArgument = Annotated[
    str, Argument(metavar="PROBLEM", help="A built-in name, file.py[:Class], or a .csv, .pomdp or .mdp file.")
]
Set = Annotated[
    list[str] | None, Option("--set", metavar="NAME=VALUE", help="Set a parameter; NAME=@file.csv sets an array.")
]
Discount = Annotated[float | None, Option(metavar="G", help="Discount by this much a unit of time.")]
Average = Annotated[bool, Option("--average", help="Judge by long-run average reward.")]
Seed = Annotated[int, Option(metavar="N", min=0, help="Seed of all random numbers.")]
Threads = Annotated[
    int | None, Option(metavar="N", min=1, help="Threads, processes or Ray workers to use. Default: one a core.")
]
Ray = Annotated[
    str | None, Option(metavar="[ADDRESS]", help="Simulate on this Ray cluster; with no address, on a local one.")
]
MaxStates = Annotated[str | None, Option(metavar="N", help="Raise the limit on an exact model's states.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
FeaturesOption = Annotated[str | None, Option(metavar="FILE.py:NAME", help="The features that a saved policy calls.")]
Report = Annotated[str | None, Option(metavar="FILE.html", help="Also write a page with figures and settings.")]
