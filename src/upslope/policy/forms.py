"""Forms of policy. A form becomes a policy once it meets a problem."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from upslope.core.errors import require
from upslope.functions.families import Family


@dataclass(frozen=True)
class Network:
    """A softmax over the outputs of a network with these tanh layers."""

    hidden: int | Sequence[int] = 32

    def __post_init__(self) -> None:
        require(
            all(isinstance(w, int) and 0 < w <= 4096 for w in self.layers), "hidden layers must have 1 to 4,096 units"
        )

    @property
    def layers(self) -> tuple[int, ...]:
        return (self.hidden,) if isinstance(self.hidden, int) else tuple(self.hidden)


@dataclass(frozen=True)
class Linear(Network):
    """A softmax over linear functions of the observation."""

    hidden: int | Sequence[int] = ()


@dataclass(frozen=True)
class Table:
    """A softmax with its own scores for each observation that random play meets."""


@dataclass(frozen=True)
class Features:
    """A softmax over `parameters · function(observation, action) + offset(observation, action)`.

    Either function may also name `problem` as an argument.
    """

    function: Callable[..., Any]
    parameters: Sequence[float] | None = None
    offset: Callable[..., float] | None = None

    @property
    def name(self) -> str:
        return getattr(self.function, "__name__", type(self.function).__name__)


Form = Network | Table | Features | Family
