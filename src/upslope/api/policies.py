"""Finding a policy by its name or file."""

import inspect
import os
import sys
from pathlib import Path
from typing import Any

from upslope.api.files import run_file, split_reference
from upslope.api.worlds import prepare
from upslope.core.errors import InputError, require, unknown
from upslope.policy.base import Agent, Policy
from upslope.policy.forms import Features, Form
from upslope.policy.load import load_policy
from upslope.problem.contract import Problem
from upslope.problem.world import World
from upslope.results.records import Evaluation, Solution, Training
from upslope.simulation.actors.rule import name_of
from upslope.simulation.binding import FORMS, bind


def find_policy(world: World, given: Any, features: Any = None) -> Any:
    """A policy, a form or a rule. Text is `uniform`, a form's name, a saved file, `file.py:name`, or a name in the
    problem's own file."""
    if not isinstance(given, str | os.PathLike):
        return given.policy if isinstance(given, Agent | Evaluation) and hasattr(given, "policy") else given
    reference = os.fspath(given)
    if reference == "uniform":
        return bind(world, reference)
    if reference in FORMS:
        return FORMS[reference]()
    path, name = split_reference(reference)
    if path.lower().endswith(".py"):
        members = _members(run_file(path))
        require(name, f"name the rule too, as in {path}:NAME; it defines {', '.join(members) or 'none'}")
        require(name in vars(run_file(path)), f"{path}: {unknown('rule', str(name), members)}")
        return getattr(run_file(path), str(name))
    home = type(world.problem).__module__ if isinstance(world.problem, Problem) else getattr(world.problem, "home", "")
    nearby = _members(sys.modules.get(home))
    if not reference.isidentifier() or Path(reference).is_file():
        known = [member for member in nearby.values() if isinstance(member, Features)]
        return load_policy(reference, find_policy(world, features) or known, world.problem)
    if reference not in nearby:
        raise InputError(f"{unknown('policy', reference, ['uniform', *nearby])}, or give a file")
    return nearby[reference]


def _members(module: Any) -> dict[str, Any]:
    """The public things that a module defines and that could be policies."""
    return {
        name: value
        for name, value in getattr(module, "__dict__", {}).items()
        if not name.startswith("_")
        and (
            isinstance(value, Policy | Form)
            or ((inspect.isfunction(value) or hasattr(value, "act")) and value.__module__ == module.__name__)
        )
    }


def playable(world: World, given: Any, features: Any = None) -> Any:
    """A policy or a rule; a form is taken at its starting parameters."""
    found = find_policy(world, given, features)
    return bind(world, found) if isinstance(found, Form) else found


def label_of(given: Any) -> str:
    if isinstance(given, str | os.PathLike):
        return os.fspath(given)
    given = given.policy if isinstance(given, Training | Solution) else given
    return f"{given.kind} policy" if isinstance(given, Policy) else name_of(given)


def make_policy(problem: Any, form: Any = "network", *, parameters: Any = None, seed: int = 0) -> Policy:
    """An untrained policy of some form for a problem, or one with the given parameters."""
    world = prepare(problem)
    policy = bind(world, find_policy(world, form), seed)
    return policy if parameters is None else policy.with_parameters(parameters)
