"""`write_pomdp`, `to_gym` and `to_gym_vector`."""

from typing import TYPE_CHECKING, Any

from upslope.adapters.extras import need
from upslope.api.planning import build_model
from upslope.api.worlds import prepare
from upslope.core.files import PathLike, check_writable
from upslope.exact.chains import continuing
from upslope.formats.pomdp.writer import write_source
from upslope.model.textbook import pomdp_of

if TYPE_CHECKING:
    from upslope.adapters.gym_out import ProblemEnv, ProblemVectorEnv


def write_pomdp(
    problem: Any, path: PathLike, *, discount: float | None = None, average: bool = False, max_states: int | None = None
) -> None:
    """Write a problem's model in Cassandra's format: as a POMDP if it is partly observed, otherwise as an MDP."""
    check_writable(path)
    model = build_model(problem, discount=discount, average=average, max_states=max_states)
    write_source(pomdp_of(continuing(model)), path)


def to_gym(
    problem: Any,
    *,
    max_episode_steps: float | None = None,
    forbidden: str = "replace",
    flat_actions: bool = False,
    bounded: bool = True,
) -> "ProblemEnv":
    """A problem or a model as a `gymnasium.Env`.

    An episode is truncated after `max_episode_steps`: by default 1,000 if the problem has no end, and otherwise never.
    A forbidden action is replaced by the nearest allowed one, with a notice, or with `forbidden="raise"` refused.
    `flat_actions` numbers the combinations of Choices as one Discrete, and `bounded=False` leaves a Box infinite.
    """
    need("gymnasium", "gym")
    from upslope.adapters.gym_out import ProblemEnv, SteppedLanes

    return ProblemEnv(SteppedLanes(prepare(problem), 1, max_episode_steps, forbidden, flat_actions, bounded))


def to_gym_vector(
    problem: Any,
    num_envs: int,
    *,
    max_episode_steps: float | None = None,
    forbidden: str = "replace",
    flat_actions: bool = False,
    bounded: bool = True,
) -> "ProblemVectorEnv":
    """Copies of `to_gym`'s environment as a `VectorEnv`, stepped by one compiled call, with next-step autoreset."""
    need("gymnasium", "gym")
    from upslope.adapters.gym_out import ProblemVectorEnv, SteppedLanes

    lanes = SteppedLanes(prepare(problem), num_envs, max_episode_steps, forbidden, flat_actions, bounded)
    return ProblemVectorEnv(lanes)
