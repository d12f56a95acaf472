"""Gathers everything that is known exactly about one policy."""

import math
from typing import Any

import numpy as np

from upslope.core.arrays import Floats
from upslope.exact.absorbing import Absorbing, with_decay
from upslope.exact.chains import Markov, continuing
from upslope.exact.flows import flows_of
from upslope.exact.gradients import Softmax, pair_slopes
from upslope.exact.mixing import mixing_of
from upslope.exact.solver import evaluate_chances
from upslope.model.table import Model
from upslope.policy.base import Policy
from upslope.results.analysis import Analysis
from upslope.results.status import Status


def analyze_chances(model: Model, chances: Floats, beta: float, policy: Any, problem: Any) -> Analysis:
    score, markov = evaluate_chances(model, chances, measures=False), Markov(continuing(model), chances)
    finite, mixing = score.status is not Status.ENDLESS, mixing_of(markov)
    plain = markov.decayed(beta) if model.discount is None else Absorbing(with_decay(markov.steps, beta), markov.width)
    gradients: dict[str, Any] = {}
    if finite and isinstance(policy, Policy) and not policy.deterministic:
        softmax = Softmax(markov.model, policy, problem)
        true, biased = (softmax.gradient(policy.parameters, pair_slopes(markov, decay)) for decay in (None, beta))
        gap, size = float(np.linalg.norm(true - biased)), float(np.linalg.norm(true))
        negligible = size <= 1e-12 * float(np.abs(markov.rewards).max())
        gradients = {
            "gradient": true,
            "beta_gradient": biased,
            "gap": gap,
            "relative_gap": math.nan if negligible else gap / size,
        }
    return Analysis(
        **score.fields(),
        **gradients,
        model=markov.model,
        matrix=_on_model(markov),
        reached=markov.on_model(np.ones(markov.size, bool), False),
        classes=markov.on_model(markov.classes, -1),
        periods=markov.periods,
        stationary=markov.on_model(markov.stationary),
        eta=None if markov.model.episodic else float(markov.chain.start @ markov.gains),
        beta=beta,
        values=markov.on_model(plain.values(markov.rewards), np.nan),
        mixing=mixing,
        gap_scale=mixing.time * (1 - beta),
        flows=None if markov.endless.any() else flows_of(markov, score),
    )


def _on_model(markov: Markov) -> Any:
    from scipy.sparse import csr_array

    moves, states = markov.matrix.tocoo(), markov.chain.states
    return csr_array((moves.data, (states[moves.row], states[moves.col])), (markov.model.state_count,) * 2)
