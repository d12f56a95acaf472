"""Where a command's outputs go. They are checked before any work, and never land on an input."""

from pathlib import Path
from typing import Any

import upslope as up
from upslope.core.errors import require
from upslope.core.files import check_writable


def is_table(path: str | None) -> bool:
    return path is not None and path.lower().endswith(".csv")


def check_outputs(problem: str, assignments: list[str] | None, out: str | None, graph: str | None = None) -> None:
    arrays = [text.partition("=")[2].strip().removeprefix("@") for text in assignments or []]
    inputs = [Path(name).expanduser() for text in (problem, *arrays) for name in (text, text.rpartition(":")[0])]
    if graph is not None:
        require(graph.lower().endswith((".dot", ".gv")), f"cannot write {graph}: a graph is saved as .dot or .gv")
    if out is not None:
        taken = (".py", ".pomdp", ".mdp", ".dot", ".gv")
        require(not out.lower().endswith(taken), f"cannot write {out}: a policy is saved as .npz or .csv")
    for path in (path for path in (out, graph) if path is not None):
        check_writable(path)
        target = Path(path).expanduser()
        is_input = target.exists() and any(_is_same(target, other) for other in inputs)
        require(not is_input, f"cannot write {path}: it is an input of this command, and would be lost")


def _is_same(target: Path, other: Path) -> bool:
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
