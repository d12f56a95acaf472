"""Which experiments there are. Nothing here imports an experiment."""

from collections.abc import Iterable
from typing import NamedTuple

from upslope.core.errors import InputError, require, unknown
from upslope.experiments import baxter, gordon


class Experiment(NamedTuple):
    name: str
    group: str
    summary: str

    @property
    def module(self) -> str:
        return f"upslope.experiments.{self.group}.{self.name.replace('-', '_')}"


GROUPS = {"baxter": baxter.EXPERIMENTS, "gordon": gordon.EXPERIMENTS}


def select(names: Iterable[str] = ()) -> list[Experiment]:
    """The named experiments and groups, each experiment once; with no names, all."""
    known = [Experiment(name, group, summary) for group, table in GROUPS.items() for name, summary in table.items()]
    chosen = []
    for typed in names:
        require(isinstance(typed, str), f"give each experiment's name as a separate string, not {typed!r}")
        name = typed.lower().replace("_", "-")
        matches = [experiment for experiment in known if name in (experiment.name, experiment.group)]
        if not matches:
            raise InputError(unknown("experiment", typed, [*GROUPS, *(experiment.name for experiment in known)]))
        chosen += matches
    return list(dict.fromkeys(chosen or known))
