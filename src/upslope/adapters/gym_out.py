"""A world as a Gymnasium environment, single or vector."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from upslope.adapters.gym_out_lanes import SteppedLanes
from upslope.adapters.gym_out_spaces import labels_of
from upslope.core.arrays import Array
from upslope.core.errors import InputError, require, unknown

Info = dict[str, Any]


class _Exported:
    """What both forms tell about the problem."""

    def __init__(self, lanes: SteppedLanes) -> None:
        self._lanes = lanes
        self.discount = lanes.world.discount
        self.max_episode_steps = lanes.limit
        self.action_names = lanes.world.spaces.actions.names
        self.observation_names = lanes.world.spaces.observation.names
        self.labels = labels_of(lanes.world)

    def _require_started(self) -> None:
        if not self._lanes.started:
            raise ResetNeeded("call reset() first")


class ProblemEnv(_Exported, gymnasium.Env[Any, Any]):
    def __init__(self, lanes: SteppedLanes) -> None:
        super().__init__(lanes)
        self.metadata = {"render_modes": []}
        self.observation_space, self.action_space = lanes.observation_space, lanes.action_space
        self._seeded_from: np.random.Generator | None = None

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        _check_options(options, ())
        super().reset(seed=seed)
        if self._seeded_from is not self.np_random:  # A seed replaces the generator, and so may the user.
            self._seeded_from = self.np_random
            self._lanes.seed(0, self.np_random)
        self._lanes.reset(np.ones(1, bool))
        return self._lanes.observations()[0], {"action_mask": self._lanes.masks()[0]}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Info]:
        self._require_started()
        if self._lanes.ended[0]:
            raise ResetNeeded("the episode has ended: call reset()")
        rewards, terminated, truncated, info = self._lanes.step([action])
        info = _first_lane(info | {"action_mask": self._lanes.masks()})
        return self._lanes.observations()[0], float(rewards[0]), bool(terminated[0]), bool(truncated[0]), info

    def action_masks(self) -> Array:
        """The mask in the form of sb3-contrib's MaskablePPO."""
        self._require_started()
        return self._lanes.masks_by_choice()[0]


class ProblemVectorEnv(_Exported, VectorEnv[Any, Any, Array]):
    def __init__(self, lanes: SteppedLanes) -> None:
        super().__init__(lanes)
        self.metadata = {"render_modes": [], "autoreset_mode": AutoresetMode.NEXT_STEP}
        self.num_envs = lanes.count
        self.single_observation_space, self.single_action_space = lanes.observation_space, lanes.action_space
        self.observation_space = batch_space(lanes.observation_space, lanes.count)
        self.action_space = batch_space(lanes.action_space, lanes.count)

    def reset(self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None) -> tuple[Any, Info]:
        """Lane i repeats the single form under `seed + i`, as in Gymnasium's own vector environments."""
        _check_options(options, ("reset_mask",))
        count, chosen = self.num_envs, self._chosen(options or {})
        if isinstance(seed, int | np.integer):
            super().reset(seed=int(seed))
            seed = range(seed, seed + count)
        seeds = [None] * count if seed is None else seed
        require(isinstance(seeds, Sequence) and len(seeds) == count, f"seed must be an integer or a list of {count}")
        for lane in np.flatnonzero(chosen).tolist():
            if seeds[lane] is not None:
                self._lanes.seed(lane, seeding.np_random(seeds[lane])[0])
            elif not self._lanes.started:
                self._lanes.seed(lane, self.np_random)
        self._lanes.reset(chosen)
        return self._lanes.observations(), _marked({"action_mask": self._lanes.masks()}, chosen)

    def step(self, actions: Any) -> tuple[Any, Array, Array, Array, Info]:
        self._require_started()
        stepping = ~self._lanes.ended
        rewards, terminated, truncated, info = self._lanes.step(actions)
        info = _marked(info, stepping) | _marked({"action_mask": self._lanes.masks()}, np.ones(self.num_envs, bool))
        return self._lanes.observations(), rewards, terminated, truncated, info

    def action_masks(self) -> Array:
        """A row for each lane, in the form of sb3-contrib's MaskablePPO."""
        self._require_started()
        return self._lanes.masks_by_choice()

    def _chosen(self, options: Info) -> Array:
        chosen = np.asarray(options.get("reset_mask", np.ones(self.num_envs, bool)))
        require(chosen.shape == (self.num_envs,) and chosen.dtype == bool, f"reset_mask needs {self.num_envs} booleans")
        require(self._lanes.started or chosen.all(), "the first reset must reset every environment")
        return chosen


def _check_options(options: Info | None, known: tuple[str, ...]) -> None:
    for name in options or ():
        if name not in known:
            raise InputError(unknown("reset option", str(name), known))


def _first_lane(info: Info) -> Info:
    return {
        key: _first_lane(value) if isinstance(value, dict) else value[0] if value.ndim > 1 else value.item()
        for key, value in info.items()
    }


def _marked(info: Info, lanes: Array) -> Info:
    """Gymnasium pairs each key with `_key`, which says which lanes have it."""
    values = {key: _marked(value, lanes) if isinstance(value, dict) else value for key, value in info.items()}
    return values | {f"_{key}": lanes.copy() for key in info}
