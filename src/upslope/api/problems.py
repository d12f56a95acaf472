"""Finding a problem by its name or file."""

import importlib
import inspect
import os
import sys
from typing import Any

from upslope.adapters.gym_sources import is_environment
from upslope.api.files import run_file, split_reference
from upslope.catalog import BUILT_IN
from upslope.core.blame import describe
from upslope.core.errors import InputError, ProblemError, UpslopeError, require, unknown
from upslope.model.table import Model
from upslope.problem.contract import Problem, parameters_of
from upslope.problem.world import Foreign


def load_problem(source: Any, /, **parameters: Any) -> Any:
    """A problem from a built-in name, `file.py[:Class]`, a class or an instance, with these parameters changed.

    A `.pomdp`, `.mdp` or `.csv` file gives a model. A table's one parameter is `start`, the label of a state.
    """
    if isinstance(source, str) and source.lower().startswith("gym:"):
        return _from_gymnasium(source[4:], parameters)
    if is_table(source):
        return _from_table(os.fspath(source), parameters)
    if isinstance(source, str | os.PathLike):
        source = _find(os.fspath(source))
    if is_environment(source) or (callable(source) and not _is_problem_class(source) and "gymnasium" in sys.modules):
        return _from_gymnasium(source, parameters)
    if isinstance(source, Model | Foreign):
        require(not parameters, "a model or a loaded environment has no parameters to set")
        return source
    if isinstance(source, Problem):
        if not parameters:
            return source
        source, parameters = type(source), parameters_of(source) | parameters
    if not _is_problem_class(source):
        raise InputError(f"{source!r} is not a problem: subclass up.Problem, or use up.Model.from_arrays")
    try:
        return source(**parameters)
    except UpslopeError:
        raise
    except Exception as error:
        raise ProblemError(f"{source.__name__} refused its parameters: {describe(error)}") from error


def _from_gymnasium(source: Any, parameters: dict[str, Any]) -> Foreign:
    from upslope.adapters.gym_in import GymProblem

    return GymProblem(source, **parameters)


def is_table(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) and os.fspath(source).lower().endswith((".csv", ".tsv"))


def _from_table(path: str, parameters: dict[str, Any]) -> Model:
    from upslope.formats.table.reader import read_table

    for name in parameters.keys() - {"start"}:
        raise InputError(unknown("parameter", name, ["start"]))
    return read_table(path, **parameters)


def _is_problem_class(value: Any) -> bool:
    return inspect.isclass(value) and issubclass(value, Problem) and value is not Problem


def _find(reference: str) -> Any:
    path, name = split_reference(reference)
    if path.lower().endswith(".py"):
        return _from_file(path, name)
    if reference.lower().endswith((".pomdp", ".mdp")):
        from upslope.formats.pomdp.reader import read_pomdp
        from upslope.model.splitting import model_of

        return model_of(read_pomdp(reference), os.path.basename(reference))
    if reference.lower().endswith((".xlsx", ".xls", ".ods")):
        raise InputError(f"{reference} is a workbook: save its table as CSV UTF-8")
    key = reference.lower().replace("_", "-")
    require(key in BUILT_IN, f"{unknown('problem', reference, BUILT_IN)}, or give a file, or gym:ID")
    module, name, _ = BUILT_IN[key]
    return getattr(importlib.import_module(f"upslope.catalog.{module}"), name)


def _from_file(path: str, name: str | None) -> Any:
    module = run_file(path)
    found = {
        key: value
        for key, value in vars(module).items()
        if _is_problem_class(value) or isinstance(value, Problem | Model)
    }
    if name is not None:
        if name not in found and "gymnasium" in sys.modules and name in vars(module):
            return getattr(module, name)
        require(name in found, f"{path}: {unknown('problem', name, found)}")
        return found[name]
    own = {value for value in found.values() if _is_problem_class(value) and value.__module__ == module.__name__}
    complete = {value for value in own if all(hasattr(value, member) for member in ("start", "step"))}
    require(own, f"{path} defines no subclass of up.Problem")
    names = ", ".join(sorted(value.__name__ for value in complete or own))
    require(len(complete or own) == 1, f"{path} defines several problems ({names}): choose one, as in {path}:NAME")
    return (complete or own).pop()
