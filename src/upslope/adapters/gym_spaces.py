"""Gymnasium's spaces as upslope's."""

import math
from collections import namedtuple
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from upslope.core.arrays import Floats
from upslope.core.block import Block
from upslope.core.errors import ProblemError
from upslope.core.layout import Layout
from upslope.problem.actions import Actions, Choices
from upslope.problem.spaces import Spaces, field_name

MAX_NUMBERS, _MOST_CATEGORIES = 10_000, 1024


def _kind(space: Any) -> str:
    import gymnasium

    known = ("Box", "Discrete", "MultiDiscrete", "MultiBinary", "Tuple", "Dict")
    return next((name for name in known if isinstance(space, getattr(gymnasium.spaces, name))), "")


def _shaped(shape: tuple[int, ...], kind: type) -> Layout:
    return Layout(tuple, (_shaped(shape[1:], kind),) * shape[0]) if shape else Layout(kind)


def _observation(space: Any) -> tuple[Layout, list[tuple[int, int]]]:
    """The layout, and for each number its first category and their count, or (0, 0) for a quantity."""
    kind = _kind(space)
    if kind in ("Tuple", "Dict") and len(space):
        layouts, parts = zip(*map(_observation, space.values() if kind == "Dict" else space), strict=True)
        outer = namedtuple("Observation", map(field_name, space)) if kind == "Dict" else tuple
        return Layout(outer, layouts), [category for part in parts for category in part]
    if kind in ("Tuple", "Dict", ""):
        raise ProblemError(
            f"its observations, {space}, are not supported: use Box, (Multi)Discrete, MultiBinary, Tuple or Dict"
        )
    if (size := math.prod(space.shape)) > MAX_NUMBERS:
        raise ProblemError(
            f"its observations have {size:,} numbers, over the limit of {MAX_NUMBERS:,}: wrap it to show features"
        )
    layout = _shaped(space.shape, float if space.dtype.kind == "f" else int)
    if kind in ("Box", "MultiBinary"):
        return layout, [(0, 0)] * size
    counts = np.ravel(space.n if kind == "Discrete" else space.nvec).tolist()
    return layout, [
        (first, count * (count > 2)) for first, count in zip(np.ravel(space.start).tolist(), counts, strict=True)
    ]


def _actions(space: Any) -> Actions:
    kind = _kind(space)
    if kind == "Box" and space.dtype.kind == "f":
        return Actions.box(space.low, space.high)
    if kind == "Discrete":
        return Actions.of(int(space.n), (int(space.start),))
    if kind in ("MultiDiscrete", "MultiBinary") and len(space.shape) == 1:
        counts, firsts = (
            (space.nvec, space.start) if kind == "MultiDiscrete" else ([2] * space.shape[0], [0] * space.shape[0])
        )
        return Actions.of(Choices(**{f"a{k}": int(count) for k, count in enumerate(counts)}), tuple(map(int, firsts)))
    raise ProblemError(
        f"its actions, {space}, are not supported: use Discrete, a flat MultiDiscrete, or a Box of floats"
    )


def spaces_of(observation_space: Any, action_space: Any, masked: bool) -> Spaces:
    layout, categories = _observation(observation_space)
    coded = 0 < sum(count for _, count in categories) <= _MOST_CATEGORIES
    return Spaces(layout, _actions(action_space), masked, categories=tuple(categories) if coded else ())


def flattener(space: Any) -> Callable[[Sequence[Any]], Floats]:
    """From some observations to a row of numbers for each."""
    if _kind(space) not in ("Tuple", "Dict"):
        return lambda seen: np.array(seen, np.float64).reshape(len(seen), -1)
    parts = {key: flattener(space[key]) for key in (space.keys() if _kind(space) == "Dict" else range(len(space)))}
    return lambda seen: np.hstack([flatten([one[key] for one in seen]) for key, flatten in parts.items()])


def decoder(space: Any, actions: Actions) -> Callable[[Block, int], Any]:
    """From a block's row to each lane's action, as the environment takes it."""
    if actions.continuous:
        return lambda block, row: actions.applied(block.controls[row, :, : block.lanes].T).astype(space.dtype)
    if actions.fields:
        table = np.array(actions.values, space.dtype)
        return lambda block, row: table[block.actions[row, : block.lanes]]
    return lambda block, row: (block.actions[row, : block.lanes] + actions.values[0]).tolist()
