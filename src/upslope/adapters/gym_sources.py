"""Whatever the user has, as a way to make single environments."""

import copy
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from upslope.adapters.extras import need
from upslope.core.errors import require


def is_environment(source: Any) -> bool:
    gymnasium = sys.modules.get("gymnasium")  # One cannot exist before that is imported.
    return gymnasium is not None and isinstance(source, gymnasium.Env | gymnasium.vector.VectorEnv)


def _registered(name: str, parameters: dict[str, Any]) -> Any:
    return need("gymnasium", "gym").make(name, **({"disable_env_checker": True} | parameters))


def _single(make: Callable[[], Any]) -> Any:
    gymnasium, made = need("gymnasium", "gym"), make()
    require(is_environment(made), f"it returned {made!r}, which is not a Gymnasium environment")
    return _FirstOf(made) if isinstance(made, gymnasium.vector.VectorEnv) else made


def maker_of(source: Any, parameters: dict[str, Any]) -> Callable[[], Any]:
    """`source` is an ID, a function that makes an environment, or an environment to copy."""
    if isinstance(source, str):
        return partial(_registered, source, parameters)
    if not is_environment(source):
        return partial(_single, partial(source, **parameters))
    require(not parameters, "an environment that is already made has no parameters to set")
    if source.unwrapped is source and getattr(source, "env_fns", None):
        return partial(_single, partial(_copied, source.env_fns[0]))
    return partial(_single, partial(copy.deepcopy, source))


def _copied(make: Callable[[], Any]) -> Any:
    return copy.deepcopy(make())  # The function may return one and the same environment each time.


class _FirstOf:
    """A vector environment's first member. Each of its episodes begins with a reset, so autoreset never touches it."""

    def __init__(self, vector: Any) -> None:
        self._vector, self._utils = vector, need("gymnasium", "gym").vector.utils
        self.observation_space, self.action_space = vector.single_observation_space, vector.single_action_space
        self.spec, self.unwrapped, self.close = None, self, vector.close
        self._ended: Any = None  # other members that wait for a reset, when autoreset is off

    def _first(self, seen: Any, infos: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        info = {"action_mask": infos["action_mask"][0]} if "action_mask" in infos else {}
        return next(iter(self._utils.iterate(self._vector.observation_space, seen))), info

    def reset(self, seed: int) -> tuple[Any, dict[str, Any]]:
        self._ended = None
        return self._first(*self._vector.reset(seed=seed))

    def step(self, action: Any) -> tuple[Any, ...]:
        utils, count = self._utils, self._vector.num_envs
        actions = utils.concatenate(
            self.action_space, [action] * count, utils.create_empty_array(self.action_space, count)
        )
        if self._ended is not None and self._ended.any():
            self._vector.reset(options={"reset_mask": self._ended})
        seen, rewards, terminated, truncated, infos = self._vector.step(actions)
        manual = str(getattr(self._vector.metadata.get("autoreset_mode"), "value", "")) == "Disabled"
        self._ended = terminated | truncated if manual and not (terminated[0] or truncated[0]) else None
        first, info = self._first(seen, infos)
        return first, rewards[0], terminated[0], truncated[0], info
