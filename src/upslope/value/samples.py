"""Single steps from a spread of states, for methods that fit values to a batch."""

import dataclasses
from typing import NamedTuple

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.core.streams import lane_keys, seed_sequence
from upslope.policy.base import Policy
from upslope.policy.table import uniform_policy
from upslope.simulation.actors.registry import actor_for
from upslope.simulation.actors.seat import Actor, Seat
from upslope.simulation.binding import observe
from upslope.simulation.group import Group
from upslope.simulation.lanes import Lanes
from upslope.training.session import Session

_LANES, _CHUNK = 16, 16_384


class Steps(NamedTuple):
    observations: Floats
    actions: Array
    rewards: Floats
    durations: Floats
    continues: Floats  # discount ** duration, or 0 into a terminal state
    next_observations: Floats
    next_masks: Array


def spread_of_states(session: Session, count: int, policy: Policy | None, use: str) -> Floats:
    """States that a policy visits; without one, states from all over the bounds, or else that random play visits."""
    world = session.world
    if policy is None and world.bounds is not None:
        whole = np.array([kind is not float for kind in world.state.kinds])
        generator, (low, high) = np.random.default_rng(seed_sequence(session.seed, use)), world.bounds.T
        states = generator.uniform(low, high + whole, (count, len(low)))
        states = np.where(whole, np.floor(states), states)
        return (
            states[[not world.problem.is_terminal(world.state.build(s)) for s in states]] if world.episodic else states
        )
    actor = actor_for(world, policy or uniform_policy(world.spaces))
    lanes = Lanes(world, actor, _LANES, session.seed, use, 1, session.meter)
    return np.concatenate(lanes.run(observe, -(-count // _LANES), "states"))


def step_from(session: Session, states: Floats, policy: Policy | None, use: str) -> Steps:
    """One step from each state by the policy. Without one, a step of each allowed action on the same random numbers,
    so that the noise cancels in the comparison between them."""
    world = dataclasses.replace(session.world, discount=None)  # It would restart lanes at random.
    actor = Actor(lambda block, learning: Seat([])) if policy is None else actor_for(world, policy)
    keys, pieces = lane_keys(len(states), session.seed, use), []

    def placed(chosen: Array) -> Group:
        group = Group(world, actor, keys[chosen], 1, False, 1.0, np.zeros(1, np.int64))
        group.place(states[chosen])
        return group

    size = max(1, _CHUNK // len(world.spaces.actions))
    for first in range(0, len(states), size):
        group = placed(chosen := np.arange(first, min(first + size, len(states))))
        if policy is None:
            lanes, actions = np.nonzero(group.block.masks[0, :, : len(chosen)].T)
            group = placed(chosen[lanes])
            group.block.actions[0, : len(lanes)] = actions
        block = group.block
        session.meter.charge(count := block.lanes)
        seen = block.observations[0, :, :count].T.copy()
        group.roll(1)
        actions, rewards, durations, continues = (
            row[0, :count] for row in (block.actions, block.rewards, block.durations, block.continues)
        )
        continues = continues * (1.0 if session.world.discount is None else session.world.discount**durations)
        pieces.append(
            (
                seen,
                actions,
                rewards,
                durations,
                continues,
                block.observations[1, :, :count].T,
                block.masks[1, :, :count].T > 0,
            )
        )
    return Steps(*map(np.concatenate, zip(*pieces, strict=True)))
