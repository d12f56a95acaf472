"""`evaluate` and `compare`."""

import dataclasses
from typing import Any

from upslope.adapters.cluster import on_cluster
from upslope.api.planning import build_model
from upslope.api.policies import label_of, playable
from upslope.api.worlds import prepare
from upslope.core.errors import require
from upslope.results.origin import Origin
from upslope.results.records import Comparison, Evaluation, warn_if_untrustworthy
from upslope.simulation.evaluation import Effort, evaluate_policies
from upslope.training.exactly import score_exactly


def compare(
    problem: Any,
    *policies: Any,
    exact: bool = False,
    seed: int = 0,
    steps: int | None = None,
    threads: int | None = None,
    discount: float | None = None,
    average: bool = False,
    features: Any = None,
    max_states: int | None = None,
    ray: str | bool | None = None,
) -> Comparison:
    """Score policies on common random numbers, each with its gain over the first.

    The result's own figures are the last policy's, and `.policies` has everyone's. `steps` fixes the length of each
    policy's run; by default it grows until the figures are steady and precise. `exact` scores on the
    problem's model instead, with proven bounds.
    """
    require(policies, "give at least one policy")
    require(not (exact and ray), "an exact score needs no cluster: leave out ray")
    world = prepare(problem, discount=discount, average=average)
    players = [playable(world, policy, features) for policy in policies]
    if exact:
        scores = score_exactly(world, build_model(world, max_states=max_states), players)
    else:
        effort = None if steps is None else Effort.exactly(int(steps))
        with on_cluster(world, ray, threads) as placed:
            scores = evaluate_policies(placed, players, seed, threads=threads, effort=effort)
    options: dict[str, Any] = {"discount": discount, "average": average or None, "features": features}
    options |= {"exact": exact or None, "seed": None if exact else seed, "steps": steps, "max_states": max_states}
    scores = [
        dataclasses.replace(
            score, name=label_of(policy), origin=Origin.of("evaluate", world, [player], [problem, policy], options)
        )
        for score, policy, player in zip(scores, policies, players, strict=True)
    ]
    origin = Origin.of("compare", world, players, [problem, *policies], options)
    for score in scores:
        warn_if_untrustworthy(score)
    return Comparison(**scores[-1].fields(origin=origin), policies=scores)


def evaluate(problem: Any, policy: Any, **options: Any) -> Evaluation:
    """Score one policy. The options are those of `compare`."""
    return compare(problem, policy, **options).policies[0]
