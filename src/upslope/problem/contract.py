"""The base class of users' problems."""

import dataclasses
import functools
import inspect
from typing import TYPE_CHECKING, Any, dataclass_transform

import numpy as np

from upslope.core.errors import ProblemError, unknown
from upslope.core.layout import field_hints
from upslope.problem.parameters import cast


@dataclass_transform(frozen_default=True, eq_default=False)
class Problem:
    """A sequential decision problem. Subclasses are frozen dataclasses whose fields are the parameters.

    Define `actions`, `start(rng)` and `step(state, action, rng)`; optionally `allowed(state, action)`,
    `observe(state[, rng])`, `is_terminal(state)`, `measures(state, action, next_state)`, `discount` and `bounds`.
    """

    if TYPE_CHECKING:
        __dataclass_fields__: dict[str, Any]

    def __init_subclass__(cls) -> None:
        inherited = getattr(cls, "__dataclass_fields__", {})
        annotations = inspect.get_annotations(cls)
        # A dataclass would silently ignore a new default that does not repeat the annotation.
        overridden = {name: inherited[name].type for name in inherited if name in vars(cls)}
        cls.__annotations__ = overridden | annotations
        for name, hint in cls.__annotations__.items():
            default = vars(cls).get(name)
            if isinstance(default, np.ndarray | list | dict) and "ClassVar" not in str(hint):
                setattr(cls, name, dataclasses.field(default_factory=functools.partial(_same, default)))
        if "__init__" in vars(cls):
            raise ProblemError(f"{cls.__name__} defines __init__: declare its parameters as annotated fields instead")
        dataclasses.dataclass(frozen=True, eq=False)(cls)
        cls.__init__ = _casting(cls.__init__)  # type: ignore[method-assign]

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and _comparable(self) == _comparable(other)

    def __hash__(self) -> int:
        return hash(type(self))


def parameters_of(problem: Any) -> dict[str, Any]:
    return {field.name: getattr(problem, field.name) for field in dataclasses.fields(problem) if field.init}


def _comparable(problem: Any) -> list[Any]:
    return [value.tolist() if isinstance(value, np.ndarray) else value for value in parameters_of(problem).values()]


def _same(value: Any) -> Any:
    return value


def _casting(initialise: Any) -> Any:
    @functools.wraps(initialise)
    def __init__(self: Any, /, *positional: Any, **named: Any) -> None:
        owner: Any = type(self)
        fields = {field.name: field for field in dataclasses.fields(self) if field.init}
        for name in named.keys() - fields.keys():
            if name in dir(owner) and not callable(getattr(owner, name)):
                raise ProblemError(
                    f"{owner.__name__}.{name} is not a parameter: annotate it, as in `{name}: float = 1.0`"
                )
            raise ProblemError(f"{owner.__name__}: {unknown('parameter', name, fields)}")
        given = inspect.signature(initialise).bind_partial(self, *positional, **named).arguments
        values = {}
        for name, field in fields.items():
            factory = field.default_factory
            value = given.get(name, field.default if factory is dataclasses.MISSING else factory())
            if value is dataclasses.MISSING:
                raise ProblemError(f"{owner.__name__}: parameter {name!r} has no default, so it needs a value")
            try:
                values[name] = cast(value, field_hints(owner).get(name))
            except ValueError as error:
                raise ProblemError(f"{owner.__name__}: parameter {name!r}: {error}") from None
        initialise(self, **values)

    return __init__
