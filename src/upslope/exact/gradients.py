"""Exact gradients of a softmax policy's reward."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.core.runs import spans
from upslope.exact.chains import Markov
from upslope.exact.graphs import reachable
from upslope.exact.system import system_of
from upslope.model.table import Model
from upslope.policy.base import Policy, softmax
from upslope.policy.features import FeaturePolicy

_CHUNK = 1 << 20


class Softmax:
    """The chance of each of a model's pairs, as a function of a policy's parameters."""

    def __init__(self, model: Model, policy: Policy, problem: Any) -> None:
        policy = dataclasses.replace(policy, problem=problem) if isinstance(policy, FeaturePolicy) else policy
        self._count, self._chunks = len(model.rewards), []
        states = np.flatnonzero(reachable(system_of(model), model.start > 0) & ~model.terminal)
        rows, sights = spans(model.seen.first, states)
        size = max(1, _CHUNK // (64 + len(model.spaces.actions)))
        for first in range(0, len(sights), size):
            seen, viewers = sights[first : first + size], states[rows[first : first + size]]
            masks = model.masks(viewers)
            scores = policy.differentiable(model.seen.observations[model.seen.shown[seen]], masks)
            self._chunks.append((scores, masks, model.seen.chances[seen, None], spans(model.first_pair, viewers)[1]))

    def _each(self, parameters: Floats) -> Iterator[tuple[Floats, Any, Array, Floats, Array]]:
        for scores, masks, shown, pairs in self._chunks:
            found, pull_back = scores(parameters)
            yield softmax(np.where(masks, found, -np.inf)), pull_back, masks, shown, pairs

    def chances(self, parameters: Floats) -> Floats:
        chances = np.zeros(self._count)
        for choices, _, masks, shown, pairs in self._each(parameters):
            np.add.at(chances, pairs, (shown * choices)[masks])
        return chances

    def gradient(self, parameters: Floats, slopes: Floats) -> Floats:
        """Σ slope · ∇ chance over the pairs."""
        gradient = np.zeros(len(parameters))
        for choices, pull_back, masks, shown, pairs in self._each(parameters):
            worth = np.zeros(masks.shape)
            worth[masks] = slopes[pairs]
            gradient += pull_back(shown * choices * (worth - (choices * worth).sum(axis=1, keepdims=True)))
        return gradient


def pair_slopes(markov: Markov, beta: float | None = None) -> Floats:
    """f(x) Q(x, a), so that ∇η = Σ f(x) ∇μ(a | x) Q(x, a), where f counts visits (Sutton, McAllester, Singh and
    Mansour, 2000).

    Q = r − gτ + Wv, less any constant of the state, and g is 0 unless the objective is an average. With a β,
    Q = r − gτ + βWJ_β instead, which gives GPOMDP's limit ∇_βη (Baxter and Bartlett, 2001). With several recurrent
    classes ∇η has one more term, for the choice among them, which ∇_βη never sees.
    """
    model, system = markov.model, system_of(markov.model)
    states = model.pair_states

    def rise(values: Floats, decay: float = 1.0) -> Floats:
        """decay · Σ w v′ − v for each pair, in differences so that a large common value cancels first."""
        placed = markov.on_model(values)
        moves = placed[system.targets] - np.repeat(placed[states], np.diff(system.first_outcome))
        onward = np.add.reduceat(system.weights * moves, system.first_outcome[:-1]) if len(states) else moves
        return decay * (system.scale * onward - system.leaks * placed[states])

    earned = (
        system.rewards - markov.on_model(markov.gains)[states] * system.times if markov.averaged else system.rewards
    )
    later = rise(markov.values) if beta is None or beta == 1 else rise(markov.decayed(beta).values(markov.excess), beta)
    slopes = markov.on_model(markov.visits)[states] * (earned + later)
    if beta is None and markov.averaged and len(markov.anchors) > 1:
        slopes += markov.on_model(markov.approach * (markov.classes < 0))[states] * rise(markov.gains)
    return slopes
