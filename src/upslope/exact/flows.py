"""Flows: how often each state-action pair is used (Gordon, 1999)."""

import contextlib
import dataclasses

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.core.errors import NoAnswerError
from upslope.exact.chains import Markov, continuing
from upslope.exact.induced import pair_chances
from upslope.exact.linear_program import solve_program
from upslope.exact.solver import evaluate_chances, lookup_policy, plan_for, solve_model
from upslope.exact.system import system_of
from upslope.model.table import Model
from upslope.results.analysis import Flows
from upslope.results.records import Evaluation

_LARGEST_PROGRAM = 30_000  # transitions; beyond them HiGHS is far slower than iteration


def flows_of(markov: Markov, score: Evaluation) -> Flows:
    """Σₐ F(x, a) = f₀(x) + γ Σ F(y, a) P(x | y, a). For an average f₀ = 0, γ = 1 and Σ F · duration = 1."""
    model = markov.model
    markov.refuse_endless(markov.endless)
    per_pair = markov.on_model(markov.visits)[model.pair_states] * markov.chances
    table = np.zeros((model.state_count, len(model.spaces.actions)))
    table[model.pair_states, model.pair_actions] = per_pair
    return Flows(
        **score.fields(),
        model=model,
        pair_flows=table,
        state_flows=table.sum(axis=1),
        values=markov.on_model(markov.values, np.nan),
        primal=float(per_pair @ model.rewards),
        dual=markov.reward,
    )


def policy_flows(model: Model, chances: Floats) -> Flows:
    score = evaluate_chances(model, chances, measures=False)
    return flows_of(Markov(continuing(model), chances), score)


def _heaviest(model: Model, weights: Floats) -> Array:
    """Each state's pair of greatest weight, or -1 if it has none above 0."""
    pairs = np.flatnonzero(weights > 0)
    pairs = pairs[np.argsort(weights[pairs], kind="stable")]
    chosen = np.full(model.state_count, -1)
    np.maximum.at(chosen, model.pair_states[pairs], np.arange(len(pairs)))
    return np.append(pairs, -1)[chosen]


def optimal_flows(model: Model) -> Flows:
    """The flows that maximise Σ r F. Where there is flow, the action that carries it is the policy.

    HiGHS stops at its own tolerance, and its program for an average ignores the start. So its policy is solved again
    exactly, and kept only if it meets the proven bounds. Otherwise, and on a large model, iteration finds the vertex.
    """
    best, joined = solve_model(model, plan_for(model.rewards)), continuing(model)
    viewed = dataclasses.replace(model, sights=None) if model.partly_observed else model
    iterated = _heaviest(model, pair_chances(viewed, best.policy.probabilities))

    def following(pairs: Array, method: str) -> Flows:
        chances = np.bincount(pairs[pairs >= 0], minlength=len(model.rewards)).astype(float)
        found = flows_of(Markov(joined, chances), best)
        return dataclasses.replace(found, values=best.values, policy=lookup_policy(model, pairs), method=method)

    if len(joined.successors) <= _LARGEST_PROGRAM:
        with contextlib.suppress(NoAnswerError):
            parts = np.zeros(1, np.int64) if model.objective == "average" else None
            carrying = _heaviest(model, solve_program(system_of(joined), parts, joined.start).flows)
            found = following(np.where(carrying < 0, iterated, carrying), "linear")
            if found.primal >= best.interval[0] - 1e-12 * abs(best.reward):
                return found
    return following(iterated, best.method)
