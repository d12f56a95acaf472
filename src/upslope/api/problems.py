"""Finding a problem by its name or file."""

import importlib
import inspect
import os
from typing import Any

from upslope.api.files import run_file, split_reference
from upslope.catalog import BUILT_IN
from upslope.core.blame import describe
from upslope.core.errors import InputError, ProblemError, UpslopeError, require, unknown
from upslope.model.table import Model
from upslope.problem.contract import Problem, parameters_of


def load_problem(source: Any, /, **parameters: Any) -> Any:
    """A problem from a built-in name, `file.py[:Class]`, a class or an instance, with these parameters changed.

    A `.pomdp` or `.mdp` file gives a model.
    """
    if isinstance(source, str | os.PathLike):
        source = _find(os.fspath(source))
    if isinstance(source, Model):
        require(not parameters, "a model has no parameters to set")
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
    key = reference.lower().replace("_", "-")
    require(key in BUILT_IN, f"{unknown('problem', reference, BUILT_IN)}, or give a file")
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
        require(name in found, f"{path}: {unknown('problem', name, found)}")
        return found[name]
    own = {value for value in found.values() if _is_problem_class(value) and value.__module__ == module.__name__}
    complete = {value for value in own if all(hasattr(value, member) for member in ("start", "step"))}
    require(own, f"{path} defines no subclass of up.Problem")
    names = ", ".join(sorted(value.__name__ for value in complete or own))
    require(len(complete or own) == 1, f"{path} defines several problems ({names}): choose one, as in {path}:NAME")
    return (complete or own).pop()
