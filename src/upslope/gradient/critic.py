"""The gradient with a critic as control variate, summed over blocks.

With v the critic's value of the full state, δₜ = r − b·u + βv′ − v (b and u as in `blocks`), and the advantage is
Aₜ = δₜ + βλ Aₜ₊₁ (Kimura and Kobayashi, 1998; Schulman et al., 2016). The critic's gradient is Σ A ∇v, which is TD(λ).
The policy's mixes three terms:

- Σ A ∇ log μ(a), which leans little on the critic;
- Σ (μ(c) / q(c)) (δ(c) − δ(a)) ∇ log μ(c), where another action c, drawn from q, and the action taken are both stepped
  from the state on the same new random numbers. It leans wholly on the critic, but noise that the action does not
  cause cancels, and that is nearly all of it when the chain mixes slowly;
- the temperature times the mean of ∇ log μ over the allowed actions, a barrier that keeps each of them in play.
"""

from typing import NamedTuple

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.core.block import Block
from upslope.core.jit import inline
from upslope.core.pinned import Doubles1, Doubles2, Pinned, Singles2, aligned_zeros, unpin
from upslope.core.routine import OK, Routine, call, routine
from upslope.core.simd import PACK, load, splat, store, where
from upslope.core.streams import ACT, GOLDEN, SURVIVE, Word, mix, unit_of
from upslope.functions.dense import FIRST_OUTPUT, add_gradient
from upslope.simulation.actors.gaussian import to_scores
from upslope.simulation.actors.network import Evaluator, evaluate_row, new_evaluator
from upslope.simulation.group import Group

BETA, LAMBDA, TEMPERATURE, BRANCHING, LEVEL, AGAIN = range(6)
# Each lane's totals: reward and time, or finished episodes' reward and count;
# Σδ, Σu, ΣA², Σv, Σv², Σ(v′ − v)², and the branches' Σ advantage².
REWARD, EXPOSURE, ERROR, CHARGE, POWER, VALUE, VALUE_POWER, CHANGE_POWER, BRANCH_POWER = range(9)
_PULL = 0.3  # of the temperature, on a Gaussian policy
_STRAY = 0.2  # the share of q that is spread evenly


class CriticShape(NamedTuple):
    widths: tuple[int, ...]
    centre: tuple[float, ...]
    scale: tuple[float, ...]
    categories: bool = False  # whether the state is the observation, with its categories


class _Branches(NamedTuple):
    step: int
    block: int  # of one row and twice the lanes: first the actions taken, then the others
    critic: Evaluator
    discount: float
    rivals: Singles2  # (2, lane): each lane's other action, and its weighted advantage


class _Criticising(NamedTuple):
    actor: Evaluator
    critic: Evaluator
    branches: _Branches
    averaged: bool
    settings: Doubles1
    advantages: Singles2
    running: Doubles2  # (2, lane): the reward so far, and the episode that it is of
    actor_sums: Singles2  # (pack, parameter)
    critic_sums: Singles2
    totals: Doubles2


@inline
def _finished(data: int, address: int, rows: int, lane: int) -> tuple[float, float]:
    """The whole reward of the episodes that ended in this block, and their count."""
    running, block = unpin(_Criticising, data).running, unpin(Block, address)
    earned, rewards = running[0, lane] * (running[1, lane] == block.episodes[0, lane]), 0.0
    for row in range(rows):
        earned += block.rewards[row, lane]
        if block.episodes[row + 1, lane] != block.episodes[row, lane]:
            earned, rewards = 0.0, rewards + earned
    running[0, lane], running[1, lane] = earned, block.episodes[rows, lane]
    return rewards, float(block.episodes[rows, lane] - block.episodes[0, lane])


@inline
def _find_advantages(data: int, address: int, rows: int) -> None:
    work, block = unpin(_Criticising, data), unpin(Block, address)
    values, output = work.critic.units, work.critic.plan[-1, FIRST_OUTPUT]
    beta, lam, level = work.settings[BETA], work.settings[LAMBDA], work.settings[LEVEL]
    for lane in range(block.lanes):
        advantage = rewards = errors = charges = power = sums = squares = changes = 0.0
        later = np.float64(values[rows, output, lane])
        for row in range(rows - 1, -1, -1):
            value, reward = np.float64(values[row, output, lane]), block.rewards[row, lane]
            charge, going = block.durations[row, lane], beta
            if not work.averaged:
                charge = 1.0 - beta * block.continues[row, lane]
                going *= block.episodes[row + 1, lane] == block.episodes[row, lane]
            error = reward - level * charge + going * later - value
            # Nothing is known of what would have followed a truncation, so v stands for it.
            if block.truncated[row, lane] or (row == 0 and work.settings[AGAIN]):
                error = going = 0.0
            advantage = error + going * lam * advantage
            work.advantages[row, lane] = values[row, output, lane] = advantage
            rewards, errors, charges, power = rewards + reward, errors + error, charges + charge, power + advantage**2
            sums, squares, changes, later = sums + value, squares + value**2, changes + (later - value) ** 2, value
        rewards, exposure = (
            (rewards, charges) if work.averaged or work.settings[AGAIN] else _finished(data, address, rows, lane)
        )
        for figure, amount in enumerate((rewards, exposure, errors, charges, power, sums, squares, changes)):
            work.totals[lane, figure] += amount


@inline
def _choose_rivals(data: int, address: int, row: int) -> None:
    """Fill the branches' block, with q(c) ∝ μ(c) + an even share, over the allowed actions but the one taken."""
    work, block = unpin(_Criticising, data), unpin(Block, address)
    twins, rivals, chances = unpin(Block, work.branches.block), work.branches.rivals, work.actor.units
    first, count, lanes = work.actor.plan[-1, FIRST_OUTPUT], block.masks.shape[1], block.lanes
    for lane in range(lanes):
        twins.counters[lane] = twins.counters[lanes + lane] = counter = mix(
            block.counters[lane] + SURVIVE + Word(row) * GOLDEN
        )
        rivals[0, lane] = unit_of(counter + ACT)
    for lane in range(0, lanes, PACK):
        taken, even = load(block.actions, (row, lane)), _STRAY / count
        mass, reached, chosen, weight = splat(0.0), splat(0.0), taken, splat(0.0)
        for action in range(count):
            share = load(chances, (row, first + action, lane)) + even * load(block.masks, (row, action, lane))
            mass += where(taken == action, 0.0, share)
        threshold = mass * load(rivals, (0, lane))
        for action in range(count):
            chance = load(chances, (row, first + action, lane))
            share = where(taken == action, 0.0, chance + even * load(block.masks, (row, action, lane)))
            picked = where(reached <= threshold, share, 0.0) > 0.0
            chosen, weight, reached = (
                where(picked, action, chosen),
                where(picked, chance * mass / share, weight),
                reached + share,
            )
        store(rivals, (0, lane), chosen)
        store(rivals, (1, lane), weight)
        store(twins.actions, (0, lane), taken)
        store(twins.actions, (0, lanes + lane), chosen)
    for number in range(block.states.shape[1]):
        for lane in range(lanes):
            twins.states[0, number, lane] = twins.states[0, number, lanes + lane] = block.states[row, number, lane]
    twins.irregular[0] |= block.irregular[0]


@inline
def _branch(data: int, address: int, row: int) -> int:
    work, lanes = unpin(_Criticising, data), unpin(Block, address).lanes
    branches, twins = work.branches, unpin(Block, work.branches.block)
    _choose_rivals(data, address, row)
    status = call(branches.step, branches.block, 0)
    evaluate_row(branches.critic, twins.states, 1, 0, 2 * lanes)
    for lane in range(lanes):
        difference = 0.0
        for twin in (lanes + lane, lane):
            duration, going = twins.durations[0, twin], work.settings[BETA] * twins.continues[0, twin]
            going *= branches.discount if duration == 1.0 or branches.discount == 1.0 else branches.discount**duration
            worth = twins.rewards[0, twin] - work.settings[LEVEL] * (duration if work.averaged else 1.0 - going)
            worth += going * branches.critic.units[0, branches.critic.plan[-1, FIRST_OUTPUT], twin]
            difference += worth if twin >= lanes else -worth
        work.totals[lane, BRANCH_POWER] += branches.rivals[1, lane] * difference**2
        branches.rivals[1, lane] *= difference
    return status


@routine
def _accumulate(data: int, address: int, rows: int) -> int:
    work, block = unpin(_Criticising, data), unpin(Block, address)
    actor, critic, count, rivals = work.actor, work.critic, block.masks.shape[1], work.branches.rivals
    first, temperature, branching = actor.plan[-1, FIRST_OUTPUT], work.settings[TEMPERATURE], work.settings[BRANCHING]
    for row in range(rows + 1):
        evaluate_row(critic, block.states, row, row, block.lanes)
    _find_advantages(data, address, rows)
    add_gradient(critic.plan, critic.weights, critic.units, rows, work.critic_sums)
    if work.settings[AGAIN]:
        return OK
    for row in range(rows):
        status = _branch(data, address, row) if branching else OK
        if status != OK:
            return status
        for lane in range(block.lanes if block.controls.shape[1] else 0):
            to_scores(actor.units, first, block.controls, row, lane, work.advantages[row, lane], _PULL * temperature)
        for lane in range(0, 0 if block.controls.shape[1] else block.lanes, PACK):
            taken, advantage = load(block.actions, (row, lane)), (1.0 - branching) * load(work.advantages, (row, lane))
            rival, rival_advantage, allowed = load(rivals, (0, lane)), branching * load(rivals, (1, lane)), splat(0.0)
            for action in range(count):
                allowed += load(block.masks, (row, action, lane))
            even, pressure = temperature / allowed, advantage + rival_advantage + temperature
            for action in range(count):
                pushed = where(taken == action, advantage, 0.0) + where(rival == action, rival_advantage, 0.0)
                at, pushed = (row, first + action, lane), pushed + even * load(block.masks, (row, action, lane))
                store(actor.units, at, pushed - load(actor.units, at) * pressure)
    add_gradient(actor.plan, actor.weights, actor.units, rows, work.actor_sums)
    return OK


def _new_accumulator(group: Group, shape: CriticShape, count: int) -> Routine:
    world, block, actor = group.world, group.block, group.seat.deciders[0].record
    (rows, width), scales = block.actions.shape, (np.array(shape.centre), np.array(shape.scale))
    critic, twins = (
        new_evaluator(shape.widths, np.zeros(count), *scales, rows + 1, block, world.spaces.picks * shape.categories),
        Pinned(world.new_block(1, 2 * width)),
    )
    of_twins = new_evaluator(shape.widths, np.zeros(count), *scales, 1, twins.record)._replace(weights=critic.weights)
    discount = 1.0 if world.discount is None else world.discount
    branches = _Branches(world.step.address, twins.address, of_twins, discount, aligned_zeros((2, width), np.float32))
    of_actor, of_critic = (aligned_zeros((width // PACK, len(net.weights)), np.float32) for net in (actor, critic))
    advantages, totals = aligned_zeros((rows, width), np.float32), aligned_zeros((width, 9), np.float64)
    averaged, settings = world.objective == "average", aligned_zeros((6,), np.float64)
    return _accumulate(
        _Criticising(
            actor,
            critic,
            branches,
            averaged,
            settings,
            advantages,
            aligned_zeros((2, width), np.float64),
            of_actor,
            of_critic,
            totals,
        ),
        twins,
    )


def critic_sums(
    group: Group, rows: int, shape: CriticShape, actor: Floats, critic: Floats, settings: tuple[float, ...]
) -> tuple[Array, Array, Floats]:
    """Each pack's sums for the policy's and the critic's gradients, and each lane's totals. Packs must be full."""
    accumulator = group.consumer(_new_accumulator, shape, len(critic))
    work = accumulator.record
    work.actor.weights[:], work.critic.weights[:], work.settings[:] = actor, critic, (*settings, False)
    for sums in work[-3:]:
        sums.fill(0.0)
    group.roll(rows, accumulator)
    return work[-3:]


def critic_sums_again(group: Group, shape: CriticShape, critic: Floats, level: float) -> Array:
    """Each pack's sums for a changed critic, on the last block but for its first step, which has been overwritten."""
    accumulator = group.consumer(_new_accumulator, shape, len(critic))
    work = accumulator.record
    work.critic.weights[:], work.settings[LEVEL], work.settings[AGAIN] = critic, level, True
    work.critic_sums.fill(0.0)
    if work.totals.any():  # Else a lost worker's successor has no block yet.
        group.consume(accumulator)
    return work.critic_sums
