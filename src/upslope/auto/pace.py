"""How much computation a sample deserves. It depends on the kind of simulator, never on the clock."""

from typing import NamedTuple

from upslope.problem.world import World


class Pace(NamedTuple):
    unit: int  # steps, about a fifth of a second's worth; the rounds of amending and remembering are multiples of it
    layers: int  # of the policy
    critic_breadth: int  # times the usual units
    replays: int  # further passes of the critic over each batch
    critic_first: int  # batches before the policy moves
    divergence: float
    horizon: float  # at first, in steps
    restarts: float  # of a lane, each time the run grows by a factor e


_COMPILED = Pace(
    unit=1 << 19, layers=1, critic_breadth=1, replays=1, critic_first=30, divergence=0.004, horizon=300.0, restarts=2.0
)
_INTERPRETED = _COMPILED._replace(unit=1 << 13, layers=2, critic_breadth=2, replays=2, critic_first=10, divergence=0.01)
# Environments are mostly control tasks, whose effects come soon, and whose episodes must run out to find the goal.
_FOREIGN = _INTERPRETED._replace(horizon=60.0, restarts=0.5)


def pace_of(world: World) -> Pace:
    return _COMPILED if world.compiled else _INTERPRETED if world.placeable else _FOREIGN
