"""A learned policy's distance from the optimum, when finding it is cheap."""

import dataclasses

from upslope.core.arrays import Array, Floats
from upslope.core.errors import UpslopeError
from upslope.exact.enumeration import enumerate_world
from upslope.exact.induced import pair_chances
from upslope.exact.solver import evaluate_chances, plan_for, solve_model
from upslope.model.table import Model
from upslope.problem.world import World
from upslope.results.records import Training
from upslope.simulation.choices import chooser_of
from upslope.simulation.meter import Exhausted, Meter

SHARE = 0.15  # of the time already spent; the rest of a fifth covers the stage in hand when time runs out
_STATES_A_SECOND = 40_000  # keeps a factorisation, which cannot be interrupted, short


def with_gap(result: Training, world: World, spent: float) -> Training:
    meter = Meter(seconds=SHARE * spent)
    most_states = int(_STATES_A_SECOND * meter.time_limit)
    if not world.finite or most_states < 100:
        return result

    def watcher(*progress: object) -> None:
        meter.charge(0)

    def choose(observations: Floats, masks: Array) -> Floats:
        watcher()
        return chooser_of(world, result.policy)(observations, masks)

    try:
        if isinstance(world.problem, Model):
            model = world.problem.with_objective(world.discount, world.averaged)
        else:
            model = enumerate_world(world, most_states, watcher)
        if model.state_count > most_states:
            return result
        best = solve_model(model, plan_for(model.rewards, watcher=watcher))
        chances = pair_chances(model, choose)
        own = evaluate_chances(model, chances, watcher, measures=False)
    except (Exhausted, UpslopeError, KeyboardInterrupt):
        return result
    if not (best.status.trustworthy and own.status.trustworthy):
        return result
    gap = max(0.0, best.reward - own.reward) / abs(best.reward) if best.reward else None
    return dataclasses.replace(
        result, optimum=best.reward, optimum_is_bound=model.partly_observed, exact_reward=own.reward, gap=gap
    )
