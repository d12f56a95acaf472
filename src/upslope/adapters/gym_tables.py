"""The model of a toy-text environment, from its table `P`."""

from typing import Any

import numpy as np

from upslope.core.layout import Layout
from upslope.core.runs import offsets
from upslope.model.table import Model
from upslope.problem.actions import Actions
from upslope.problem.spaces import Spaces

_TRIAL_STEPS, _TRIAL_STARTS = 5000, 2000


def table_of(environment: Any, name: str) -> Model | None:
    """None if there is no table, or if random play shows that a wrapper or an option departs from it.

    One added last state is terminal, since the table ends episodes on transitions, not in states.
    """
    table, spaces = getattr(environment.unwrapped, "P", None), (environment.observation_space, environment.action_space)
    if not (
        isinstance(table, dict | list)
        and all(getattr(space, "start", 1) == 0 and hasattr(space, "n") for space in spaces)
    ):
        return None
    size, count = (int(space.n) for space in spaces)
    if len(table) != size or not _is_followed(environment, table, count):
        return None
    pairs = [
        [outcome for outcome in table[state][action] if outcome[0] > 0]
        for state in range(size)
        for action in range(count)
    ]
    chances, following, rewards, ends = np.array([outcome for pair in pairs for outcome in pair], np.float64).T
    first = offsets(np.array([len(pair) for pair in pairs]))
    chances = chances / np.repeat(np.add.reduceat(chances, first[:-1]), np.diff(first))
    if (start := getattr(environment.unwrapped, "initial_state_distrib", None)) is None:
        start = np.bincount([environment.reset(seed=seed)[0] for seed in range(_TRIAL_STARTS)], minlength=size)
        if np.count_nonzero(start) > 1:  # A sample would not make an exact model.
            return None
    return Model(
        name=name,
        spaces=Spaces(Layout(int), Actions.of(count)),
        state=Layout(int),
        states=np.arange(size + 1.0)[:, None],
        start=np.append(start, 0.0) / np.sum(start),
        first_pair=offsets(np.append(np.full(size, count), 0)),
        pair_actions=np.tile(np.arange(count, dtype=np.int32), size),
        rewards=np.add.reduceat(chances * rewards, first[:-1]),
        first_outcome=first,
        successors=np.where(ends, size, following).astype(np.int32),
        probabilities=chances,
        measures={},
        episodic=True,
    )


def _is_followed(environment: Any, table: Any, count: int) -> bool:
    if getattr(environment.unwrapped, "fickle_passenger", False):  # Taxi's one option that its table leaves out
        return False
    state = environment.reset(seed=0)[0]
    for action in np.random.default_rng(0).integers(count, size=_TRIAL_STEPS).tolist():
        following, reward, terminated, truncated, _ = environment.step(action)
        if not any(tuple(outcome[1:]) == (following, reward, terminated) for outcome in table[state][action]):
            return False
        state = environment.reset()[0] if terminated or truncated else following
    return True
