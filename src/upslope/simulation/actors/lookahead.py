"""Lookahead policies."""

from upslope.core.block import Block
from upslope.policy.lookahead import LookaheadPolicy
from upslope.problem.world import World
from upslope.simulation.actors.seat import Actor, Seat
from upslope.simulation.actors.softmax import chooser


def lookahead_actor(world: World, policy: LookaheadPolicy) -> Actor:
    lookahead = policy.in_world(world)

    def seat(block: Block, learning: bool) -> Seat:
        trial = lookahead.routine(block)
        return Seat([trial, chooser(block, trial.record.scores, 0, deterministic=True)])

    # A decision costs many steps, so evaluations get the shorter runs of interpreted code.
    return Actor(seat, compiled=False)
