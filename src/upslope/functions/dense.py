"""A network's kernels. All of its units share one array (row, unit, lane), each layer followed by a constant 1."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from upslope.core.arrays import Array
from upslope.core.jit import inline, kernel
from upslope.core.pinned import aligned_zeros
from upslope.core.simd import PACK, Pack, load, splat, store, tanh, total
from upslope.functions.network import layer_shapes

# A layer's row in the plan. INPUTS counts the constant.
FIRST_INPUT, INPUTS, FIRST_OUTPUT, OUTPUTS, FIRST_WEIGHT = range(5)
PLAIN, SQUASHED, TIMES_SLOPE = range(3)


def plan_of(widths: Sequence[int]) -> Array:
    plan, unit, weight = [], 0, 0
    for outputs, inputs in layer_shapes(widths):
        plan.append((unit, inputs, unit + inputs, outputs, weight))
        unit, weight = unit + inputs, weight + inputs * outputs
    return np.array(plan, np.int64)


def new_units(plan: Array, rows: int, width: int) -> Array:
    # An odd count spreads a unit's rows over the cache's sets.
    units = aligned_zeros((rows, (plan[-1, FIRST_OUTPUT] + plan[-1, OUTPUTS]) | 1, width), np.float32)
    units[:, plan[:, FIRST_OUTPUT] - 1] = 1.0
    return units


@inline
def _finish(units: Array, row: int, unit: int, lane: int, value: Pack, mode: int) -> None:
    if mode == SQUASHED:
        value = tanh(value)
    elif mode == TIMES_SLOPE:
        activation = load(units, (row, unit, lane))
        value = value * (1.0 - activation * activation)
    store(units, (row, unit, lane), value)


@kernel
def _multiply(weights: Array, strides: Any, units: Array, row: int, spans: Any, mode: Any) -> None:
    """units[target + j] = Σᵢ weights[first + j·across + i·along] · units[source + i], four targets at a time."""
    first, across, along = strides
    source, sources, target, targets = spans
    for lane in range(0, units.shape[2], PACK):
        for j in range(0, targets, 4):
            # A short last group repeats its final target; the repeats are not stored.
            at = np.uint64(first + j * across)
            to_b = np.uint64(min(1, targets - 1 - j) * across)
            to_c = np.uint64(min(2, targets - 1 - j) * across)
            to_d = np.uint64(min(3, targets - 1 - j) * across)
            a = b = c = d = splat(0.0)
            for i in range(sources):
                x = load(units, (row, source + i, lane))
                a += weights[at] * x
                b += weights[at + to_b] * x
                c += weights[at + to_c] * x
                d += weights[at + to_d] * x
                at += np.uint64(along)
            _finish(units, row, target + j, lane, a, mode)
            if j + 1 < targets:
                _finish(units, row, target + j + 1, lane, b, mode)
            if j + 2 < targets:
                _finish(units, row, target + j + 2, lane, c, mode)
            if j + 3 < targets:
                _finish(units, row, target + j + 3, lane, d, mode)


@inline
def forward(plan: Array, weights: Array, units: Array, row: int) -> None:
    for k in range(len(plan)):
        spans = (plan[k, FIRST_INPUT], plan[k, INPUTS], plan[k, FIRST_OUTPUT], plan[k, OUTPUTS])
        mode = SQUASHED if k < len(plan) - 1 else PLAIN
        _multiply(weights, (plan[k, FIRST_WEIGHT], plan[k, INPUTS], np.int64(1)), units, row, spans, mode)


@inline
def _sum_products(layer: Array, units: Array, rows: int, signals: Array, scratch: Array, sums: Array) -> None:
    """The outer loop takes the wider side of the layer, so that the narrower side stays in the first-level cache."""
    wide, narrow = (
        (layer[FIRST_OUTPUT], layer[OUTPUTS], layer[INPUTS]),
        (layer[FIRST_INPUT], layer[INPUTS], np.int64(1)),
    )
    if narrow[1] > wide[1]:
        wide, narrow = narrow, wide
    for lane in range(0, units.shape[2], PACK):
        for j in range(wide[1]):
            for row in range(rows):
                unit = load(units, (row, wide[0] + j, lane))
                store(scratch, (row, 0), unit * load(signals, (0, row, lane)))
                store(scratch, (row, PACK), unit * load(signals, (1, row, lane)))
            for i in range(0, narrow[1], 2):
                other = min(i + 1, narrow[1] - 1)
                a0 = a1 = b0 = b1 = splat(0.0)
                for row in range(rows):
                    first, second = load(scratch, (row, 0)), load(scratch, (row, PACK))
                    x, y = load(units, (row, narrow[0] + i, lane)), load(units, (row, narrow[0] + other, lane))
                    a0 += first * x
                    a1 += second * x
                    b0 += first * y
                    b1 += second * y
                weight = layer[FIRST_WEIGHT] + j * wide[2]
                store(sums, (0, weight + i * narrow[2], lane), a0)
                store(sums, (1, weight + i * narrow[2], lane), a1)
                store(sums, (0, weight + other * narrow[2], lane), b0)
                store(sums, (1, weight + other * narrow[2], lane), b1)


@inline
def backward(plan: Array, weights: Array, units: Array, rows: int, signals: Array, scratch: Array, sums: Array) -> None:
    """sums[c, :, lane] = Σ_row signals[c, row, lane] · ∂(δ · outputs)/∂weights for c = 0 and 1.

    The output units hold δ. Each hidden unit is overwritten by its own δ.
    """
    for k in range(len(plan) - 1, -1, -1):
        _sum_products(plan[k], units, rows, signals, scratch, sums)
        _pass_back(plan[k], weights, units, rows if k else 0)


@inline
def _pass_back(layer: Array, weights: Array, units: Array, rows: int) -> None:
    spans = (layer[FIRST_OUTPUT], layer[OUTPUTS], layer[FIRST_INPUT], layer[INPUTS] - 1)
    for row in range(rows):
        _multiply(weights, (layer[FIRST_WEIGHT], np.int64(1), layer[INPUTS]), units, row, spans, np.int64(TIMES_SLOPE))


@kernel
def add_gradient(plan: Array, weights: Array, units: Array, rows: int, sums: Array) -> None:
    """sums[pack] += Σ over rows and the pack's lanes of ∂(δ · outputs)/∂weights, with the units as for `backward`."""
    for k in range(len(plan) - 1, -1, -1):
        source, sources, target, targets = (
            plan[k, FIRST_INPUT],
            plan[k, INPUTS],
            plan[k, FIRST_OUTPUT],
            plan[k, OUTPUTS],
        )
        for lane in range(0, units.shape[2], PACK):
            for j in range(0, targets, 2):
                for i in range(0, sources, 2):
                    more_targets, more_sources = j + 1 < targets, i + 1 < sources
                    a = b = c = d = splat(0.0)
                    for row in range(rows):
                        first, second = (
                            load(units, (row, target + j, lane)),
                            load(units, (row, target + j + more_targets, lane)),
                        )
                        x, y = load(units, (row, source + i, lane)), load(units, (row, source + i + more_sources, lane))
                        a, b, c, d = a + first * x, b + first * y, c + second * x, d + second * y
                    at, pack = plan[k, FIRST_WEIGHT] + j * sources + i, lane // PACK
                    sums[pack, at] += total(a)
                    if more_sources:
                        sums[pack, at + 1] += total(b)
                    if more_targets:
                        sums[pack, at + sources] += total(c)
                    if more_targets and more_sources:
                        sums[pack, at + sources + 1] += total(d)
        _pass_back(plan[k], weights, units, rows if k else 0)
