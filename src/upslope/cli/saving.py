"""Where a command's outputs go. They are checked before any work, and never land on an input."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import upslope as up
from upslope.core.errors import require
from upslope.core.files import check_writable


def is_table(path: str | None) -> bool:
    return path is not None and path.lower().endswith(".csv")


def check_outputs(problem: str, assignments: list[str] | None, out: str | None, graph: str | None = None) -> None:
    if graph is not None:
        require(graph.lower().endswith((".dot", ".gv")), f"cannot write {graph}: a graph is saved as .dot or .gv")
    if out is not None:
        taken = (".py", ".pomdp", ".mdp", ".dot", ".gv")
        require(not out.lower().endswith(taken), f"cannot write {out}: a policy is saved as .npz or .csv")
    for path in (path for path in (out, graph) if path is not None):
        check_spares(path, [problem, *values_of(assignments)])


def values_of(assignments: Iterable[str] | None) -> list[str]:
    return [text.partition("=")[2] for text in assignments or []]


def check_spares(path: str, references: Iterable[str]) -> None:
    """That a path can be written, and is none of the files in references such as `a.py:rule` and `@b.csv:column`."""
    check_writable(path)
    texts = [text for given in references for text in (given, given.strip().removeprefix("@"))]
    inputs = [Path(os.path.expanduser(name)) for text in texts for name in (text, text.rpartition(":")[0])]
    target = Path(path).expanduser()
    is_input = target.exists() and any(is_same(target, other) for other in inputs)
    require(not is_input, f"cannot write {path}: it is an input of this command, and would be lost")


def is_same(target: Path, other: Path) -> bool:
    try:
        return target.samefile(other)
    except (OSError, ValueError):  # Most values are no file at all.
        return False


def model_for_table(problem: Any) -> Any:
    try:
        return up.build_model(problem)
    except up.TooLargeError as error:
        why = str(error).partition("\n")[0].partition(". ")[0]
        raise up.InputError(f"a .csv policy lists every state, but {why}: save it as .npz") from None


def save(policy: Any, path: str, model: Any = None) -> None:
    if is_table(path):
        up.write_table(policy, path, model)
    else:
        policy.save(path)


def saved_row(saved: str | None, out: str | None) -> list[str]:
    return ["policy", f"saved to {saved}" if saved else "not saved" + ("" if out else "; give --out FILE to keep it")]
