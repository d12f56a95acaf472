"""A learned policy's distance from the optimum, when finding it is cheap."""

from upslope.core.errors import UpslopeError
from upslope.exact.enumeration import model_of
from upslope.exact.solver import evaluate_chances, plan_for, solve_model
from upslope.problem.world import World
from upslope.results.records import Training
from upslope.simulation.meter import Exhausted, Meter
from upslope.training.exactly import chances_on

SHARE = 0.15  # of the time already spent; the rest of a fifth covers the stage in hand when time runs out
_STATES_A_SECOND = 40_000  # keeps a factorisation, which cannot be interrupted, short


def with_gap(result: Training, world: World, spent: float) -> Training:
    meter = Meter(seconds=SHARE * spent)
    most_states = int(_STATES_A_SECOND * meter.time_limit)
    if not world.finite or most_states < 100 or result.optimum is not None:
        return result

    def watcher(*progress: object) -> None:
        meter.charge(0)

    try:
        model = model_of(world, most_states, watcher)
        if model.state_count > most_states:
            return result
        best = solve_model(model, plan_for(model.rewards, watcher=watcher))
        own = evaluate_chances(*chances_on(world, model, result.policy, watcher), watcher, measures=False)
    except (Exhausted, UpslopeError, KeyboardInterrupt):
        return result
    if not (best.status.trustworthy and own.status.trustworthy):
        return result
    return result.beside(best.reward, model.partly_observed, own.reward)
