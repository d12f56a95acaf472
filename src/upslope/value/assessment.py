"""Judges exact fits by the true values and by their greedy policies, and fits in turns with those policies."""

import dataclasses

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.core.errors import NoAnswerError
from upslope.exact.solver import evaluate_chances, lookup_policy
from upslope.exact.system import system_of
from upslope.results.approximation import Approximation
from upslope.results.status import Status
from upslope.value.projected import Fit, bellman_minimum
from upslope.value.weighted import Task, Weighted

_TIE = 1e-10


def _greedy_pairs(on: Weighted, values: Floats) -> Array:
    """Each state's pair of greatest r − gτ + Wv, or -1. Ties go to the policy's likeliest, so rounding cannot cycle."""
    from scipy import sparse

    model, system = on.markov.model, system_of(on.markov.model)
    moves = sparse.csr_array((system.weights, system.targets, system.first_outcome), (len(system.rewards), system.size))
    gain = on.markov.reward if on.markov.averaged else 0.0
    scores = system.rewards - gain * system.times + system.scale * (moves @ values)
    firsts, best = model.first_pair[:-1][~model.terminal], np.zeros(model.state_count)
    best[~model.terminal] = np.maximum.reduceat(scores, firsts)
    sizes = np.abs(system.rewards) + moves @ np.abs(values)
    tied = scores >= best[model.pair_states] - _TIE * sizes
    pairs = np.full(model.state_count, -1)
    pairs[~model.terminal] = np.lexsort((-on.task.chances, ~tied, model.pair_states))[firsts]
    return pairs


def _chances_of(task: Task, pairs: Array) -> Floats:
    return np.bincount(pairs[pairs >= 0], minlength=len(task.chances)).astype(float)


def assess(on: Weighted, fit: Fit, method: str) -> Approximation:
    task, markov = on.task, on.markov
    values = task.features @ fit.weights
    errors, pairs = values[markov.chain.states] - on.true_values, _greedy_pairs(on, values)
    score = evaluate_chances(task.model, _chances_of(task, pairs), measures=False)
    return Approximation(
        **fit._asdict(),
        method=method,
        values=values,
        error=float(on.norm(on.centred(errors))),
        max_error=float(np.ptp(errors) / 2 if markov.averaged else np.abs(errors).max()),
        bellman_error=float(on.norm(markov.excess - on.differences @ fit.weights)),
        policy=lookup_policy(task.model, pairs),
        greedy_reward=score.reward if np.isfinite(score.reward) else None,
        true_values=markov.on_model(on.true_values),
        reached=markov.on_model(np.ones(markov.size, bool), False),
        weighting=on.weighting,
        model=task.model,
        basis=task.basis,
    )


def in_turns(task: Task, max_turns: int) -> Approximation:
    """Minimises a policy's Bellman error under its flows, then does so for the greedy policy (Gordon, 1999).

    Nothing makes this converge. If it does not, the answer is the turn whose greedy policy earns most.
    """
    on, met, cycle = task.weighted("flows"), {hash(task.chances.tobytes()): 0}, None
    rewards: list[float | None] = []
    best: Approximation | None = None
    while True:
        found = assess(on, bellman_minimum(on), "bellman-in-turns")
        rewards.append(found.greedy_reward)
        chances = _chances_of(task, _greedy_pairs(on, found.values))
        if np.array_equal(chances, on.task.chances):
            return dataclasses.replace(found, turns=rewards)
        best = max(best or found, found, key=lambda fit: -np.inf if fit.greedy_reward is None else fit.greedy_reward)
        cycle = len(rewards) - met.setdefault(hash(chances.tobytes()), len(rewards)) or None
        if cycle or len(rewards) == max_turns:
            break
        try:
            on = dataclasses.replace(task, chances=chances).weighted("flows")
        except NoAnswerError:  # The greedy policy has no values to fit.
            break
    return dataclasses.replace(best, status=Status.UNSETTLED, turns=rewards, cycle=cycle)
