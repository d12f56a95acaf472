"""Where one step leads from each sample point: every outcome if the draws are finite and few, else a sample."""

from typing import Any, NamedTuple

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.core.draws import ContinuousDraw
from upslope.core.errors import ProblemError, TooLargeError
from upslope.core.jit import kernel
from upslope.core.pinned import Pinned
from upslope.core.runs import offsets
from upslope.core.streams import NEXT_STEP, lane_keys
from upslope.core.tape import attach_tapes, first_path, next_path, path_probability
from upslope.problem.checked import Checked
from upslope.problem.world import World

_MOST_PATHS = 512  # beyond this, sampling is the cheaper way
_FEWEST_DRAWS, _MOST_DRAWS, _SAMPLED_STEPS = 32, 256, 1 << 21


class Outcomes(NamedTuple):
    """Pairs of a point and an allowed action, in order. Pair p has the outcomes from first[p] to first[p + 1]."""

    masks: Array  # (point, action); a terminal point allows nothing
    first: Array
    chances: Floats
    successors: Floats  # (outcome, number)
    rewards: Floats
    durations: Floats
    ends: Array
    draws: int | None  # None when enumerated

    def expected(self, figures: Floats) -> Floats:
        """For each pair, the mean of a figure of the outcomes."""
        return np.add.reduceat(self.chances * figures, self.first[:-1])


class _TooManyPaths(Exception):
    pass


def too_large(world: World, what: str) -> TooLargeError:
    return TooLargeError(
        f"fitting {world.name} takes {what}, too many to hold in memory.\n"
        "  Use fewer points, or the simplex or neighbours averager, or raise the limit with --max-states "
        "(max_states= in Python)."
    )


def outcomes_of(world: World, points: Floats, draws: int | None, seed: int, most: int) -> Outcomes:
    """`draws` forces sampling. Raises TooLargeError past `most` outcomes."""
    if len(points) * len(world.spaces.actions) > 4 * most:
        raise too_large(world, f"{len(points):,} points with {len(world.spaces.actions):,} actions each")
    masks = _masks(world, points)
    pairs = int(masks.sum())
    if not pairs:
        raise ProblemError(f"every sample point of {world.name} is terminal: check its bounds")
    if draws is None and world.repeatable:
        try:
            return _listed(world, points, masks, None, seed, min(_MOST_PATHS, most // pairs))
        except _TooManyPaths:
            pass
        except ProblemError as error:
            if not isinstance(error.__cause__, ContinuousDraw):
                raise
    draws = draws or min(max(_SAMPLED_STEPS // (1 if world.compiled else 16) // pairs, _FEWEST_DRAWS), _MOST_DRAWS)
    if pairs * draws > most:
        raise too_large(world, f"{pairs * draws:,} sampled steps")
    return _listed(world, points, masks, draws, seed, draws)


def _masks(world: World, points: Floats) -> Array:
    live = np.arange(len(points))
    if world.episodic:
        checked, build = Checked(world.problem), world.state.build
        live = live[[not checked.is_terminal(build(point)) for point in points]]
    masks = np.zeros((len(points), len(world.spaces.actions)), bool)
    masks[live] = world.looked_at(points[live])[1]
    return masks


def _listed(world: World, points: Floats, masks: Array, draws: int | None, seed: int, most_paths: int) -> Outcomes:
    owners, actions = np.nonzero(masks)
    keys = lane_keys(len(points), seed, "outcomes")  # A point's actions share their draws, which sharpens the choice.
    pieces, tapes, taped = [], np.zeros((0, 0)), None
    for rows, block in world.blocks_of(points[owners]):
        lanes, pinned = slice(block.lanes), Pinned(block)
        paths: list[tuple[Array, ...]] = []
        block.actions[0, lanes], block.counters[lanes] = actions[rows], keys[owners[rows]]
        if draws is None and taped is not block:
            tapes, taped = attach_tapes(block.streams), block
        going = np.ones(block.lanes, bool)
        while going.any():
            if len(paths) == most_paths:
                raise _TooManyPaths
            world.step(pinned, 0)
            chances = np.full(block.lanes, 1.0 / (draws or 1))
            if draws is None:
                _turn(tapes, going, chances)
            else:
                going[:] = len(paths) + 1 < draws
                block.counters[:] += NEXT_STEP
            figures = (block.rewards[0, lanes], block.durations[0, lanes], block.continues[0, lanes] == 0.0)
            paths.append((chances, block.states[1, :, lanes].T.copy(), *(figure.copy() for figure in figures)))
        chances, *rest = (np.stack(column, axis=1) for column in zip(*paths, strict=True))
        chances /= chances.sum(axis=1, keepdims=True)  # gives back what was cut from the tails
        kept = chances > 1e-100
        pieces.append((kept.sum(axis=1), *(column[kept] for column in (chances, *rest))))
    counts, *columns = (np.concatenate(column) for column in zip(*pieces, strict=True))
    return Outcomes._make((masks, offsets(counts), *columns, draws))


@kernel
def _turn(tapes: Floats, going: Array, chances: Floats) -> None:
    """Note the chance of each lane's path, or 0 if it had none left, and move to its next."""
    for lane in range(len(going)):
        tape: Any = np.int64(tapes[lane].ctypes.data)
        chances[lane] = path_probability(tape) if going[lane] else 0.0
        going[lane] = going[lane] and next_path(tape)
        if not going[lane]:
            first_path(tape)
