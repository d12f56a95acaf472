"""TD(λ), the residual gradient and TDC, for linear values. Each kernel returns Σ ρ δ."""

from typing import Any

import numpy as np

from upslope.core.arrays import Floats
from upslope.core.jit import inline, kernel
from upslope.value.linear import Encoded, LinearRule, dot, push
from upslope.value.traces import Traces, add_to_trace, apply_trace, new_traces
from upslope.value.transitions import Chunk

_FOLD = 1e4  # how far a trace may shrink or grow before it is folded into the weights


@inline
def _error(chunk: Chunk, features: Encoded, weights: Floats, lane: int, row: int) -> float:
    ahead = chunk.discounts[lane, row] * dot(features, chunk.there[lane, row], weights)
    return chunk.rewards[lane, row] + ahead - dot(features, chunk.here[lane, row], weights)


@kernel
def _td_zero(chunk: Chunk, features: Encoded, weights: Floats, step: float, rates: Floats) -> float:
    total = 0.0
    for lane in range(chunk.here.shape[0]):
        for row in range(chunk.here.shape[1]):
            error = chunk.ratios[lane, row] * _error(chunk, features, weights, lane, row)
            push(features, chunk.here[lane, row], weights, step * error, rates)
            total += error
    return total


@inline
def _value(features: Encoded, point: int, weights: Floats, traces: Traces, lane: int, owed: float) -> float:
    total = 0.0
    for entry in range(features.values.shape[1]):
        column = np.uint32(features.columns[point, entry])
        place = traces.places[lane, column]
        pending = traces.values[lane, np.uint32(place - 1)] if place else 0.0
        total += features.values[point, entry] * (weights[column] + owed * pending)
    return total


@kernel
def _td(
    chunk: Chunk, features: Encoded, weights: Floats, step: float, rates: Floats, traces: Traces, lam: float
) -> float:
    """With y the stored trace, the true trace is `shrunk` · y and the true weights are `weights` + `owed` · y.
    So a step costs only its own features, however long the trace."""
    total, rows = 0.0, chunk.here.shape[1]
    for lane in range(chunk.here.shape[0]):
        shrunk, owed = 1.0, 0.0
        for row in range(rows):
            here, ratio, grown = chunk.here[lane, row], chunk.ratios[lane, row], 1.0 / shrunk
            ahead = chunk.discounts[lane, row] * _value(features, chunk.there[lane, row], weights, traces, lane, owed)
            error = ratio * (chunk.rewards[lane, row] + ahead - _value(features, here, weights, traces, lane, owed))
            for entry in range(features.values.shape[1]):
                column: Any = np.uint32(features.columns[here, entry])
                added = rates[column] * features.values[here, entry]
                add_to_trace(traces, lane, column, added, False)  # At its true size, which sets what is negligible.
                traces.values[lane, np.uint32(traces.places[lane, column] - 1)] += added * (grown - 1.0)
                weights[column] -= owed * added * grown
            total += error
            owed += step * error * shrunk
            shrunk *= lam * ratio * chunk.links[lane, row]
            if row == rows - 1 or not 1 / _FOLD < shrunk < _FOLD:
                apply_trace(traces, lane, weights, owed, shrunk)
                shrunk, owed = 1.0, 0.0
    return total


class TD(LinearRule):
    """TD(λ) (Sutton, 1988): z ← ρ (γλ z + φ), w += α δ z, where δ = r + γ w·φ′ − w·φ."""

    _traces: Traces | None = None

    def update(self, chunk: Chunk, features: Encoded, step: float, rates: Floats) -> float:
        if self.lam == 0:
            return _td_zero(chunk, features, self.weights, step, rates)
        self._traces = self._traces or new_traces(len(chunk.here), len(self.weights))
        return _td(chunk, features, self.weights, step, rates, self._traces, self.lam)


@kernel
def _residual(chunk: Chunk, features: Encoded, weights: Floats, step: float, rates: Floats) -> float:
    total = 0.0
    for lane in range(chunk.here.shape[0]):
        for row in range(chunk.here.shape[1]):
            error = chunk.ratios[lane, row] * _error(chunk, features, weights, lane, row)
            push(features, chunk.here[lane, row], weights, step * error, rates)
            push(features, chunk.other[lane, row], weights, -step * error * chunk.other_discounts[lane, row], rates)
            total += error
    return total


class ResidualGradient(LinearRule):
    """The residual gradient (Baird, 1995): w += α ρ δ (φ − γ φ″), where φ″ follows a second step from φ's state."""

    twice = True

    def update(self, chunk: Chunk, features: Encoded, step: float, rates: Floats) -> float:
        return _residual(chunk, features, self.weights, step, rates)


@kernel
def _tdc(
    chunk: Chunk, features: Encoded, weights: Floats, step: float, rates: Floats, helper: Floats, helper_step: float
) -> float:
    total = 0.0
    for lane in range(chunk.here.shape[0]):
        for row in range(chunk.here.shape[1]):
            here, ratio = chunk.here[lane, row], chunk.ratios[lane, row]
            error, expected = ratio * _error(chunk, features, weights, lane, row), dot(features, here, helper)
            push(features, here, weights, step * error, rates)
            correction = ratio * chunk.discounts[lane, row] * expected
            push(features, chunk.there[lane, row], weights, -step * correction, rates)
            push(features, here, helper, helper_step * (error - expected), rates)
            total += error
    return total


class TDC(LinearRule):
    """TD with gradient correction (Sutton and others, 2009): w += α ρ (δ φ − γ (h·φ) φ′), h += β (ρ δ − h·φ) φ."""

    speedup = 4.0  # β / α
    _helper: Floats | None = None

    def update(self, chunk: Chunk, features: Encoded, step: float, rates: Floats) -> float:
        if self._helper is None:
            self._helper = np.zeros(len(self.weights))
        step = self.step_size or step / max(self.speedup, 1.0)
        return _tdc(chunk, features, self.weights, float(step), rates, self._helper, step * self.speedup)
