"""The page of all the findings in a folder, earlier runs' included."""

import json
from pathlib import Path

import jinja2

from upslope.core.files import write_atomically
from upslope.experiments.listing import select
from upslope.experiments.outcome import Outcome

INDEX = "index.html"


def _saved(path: Path) -> Outcome | None:
    """None if the file is missing, damaged or somebody else's."""
    try:
        outcome = Outcome.from_json(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError, KeyError):
        return None
    return outcome if outcome.name == path.stem else None


def write_index(folder: Path) -> None:
    groups: dict[str, list[Outcome]] = {}
    for experiment in select():
        if outcome := _saved(folder / f"{experiment.name}.json"):
            groups.setdefault(experiment.group, []).append(outcome)
    loader = jinja2.PackageLoader("upslope.experiments", ".")
    pages = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    with write_atomically(folder / INDEX) as file:
        file.write(pages.get_template("index.html.jinja").render(groups=groups).encode())
