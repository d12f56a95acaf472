"""A basis in compiled code."""

import dataclasses
import math
from typing import Any, NamedTuple

import numpy as np

from upslope.compiler.build import Loop, Parts, Reads, Writes, compile_loop, read_data
from upslope.compiler.rewrite import call_naming
from upslope.core.arrays import Array, Floats
from upslope.core.index import EMPTY, build_slots, find_slot
from upslope.core.jit import inline
from upslope.core.pinned import (
    Bytes1,
    Doubles1,
    Doubles2,
    Doubles3,
    Indices1,
    Indices2,
    Ints1,
    Pinned,
    aligned_zeros,
    unpin,
)
from upslope.core.routine import FAILED, OK, Routine, routine
from upslope.functions.basis import BUMPS, GROUPS, LISTED, POWERS, TILES, Basis, call_own
from upslope.problem.trusted import Trusted
from upslope.problem.world import World


class Encoding(NamedTuple):
    """An encoder's routine reads `source[row, :, lane]` and writes that lane's row of `columns` and `values`."""

    source: Doubles3
    lanes: int
    irregular: Bytes1
    columns: Indices2
    values: Doubles2
    scratch: Doubles3
    groups: int  # how many there are, when the user's function names one


class _Tables(NamedTuple):
    encoding: Encoding
    kind: int
    low: Doubles1
    inverse_span: Doubles1  # for tiles, in cells
    matrix: Doubles2
    cells: Ints1
    slots: Indices1
    columns: Indices2
    values: Doubles2


@inline
def _smooth_feature(kind: int, matrix: Floats, feature: int, units: Floats) -> float:
    size, total = units.shape[1], 1.0 if kind == POWERS else 0.0
    for number in range(size):
        unit, entry = units[0, number, 0], matrix[feature, number]
        if kind == POWERS:
            for _ in range(int(entry)):
                total *= 2.0 * unit - 1.0
        else:
            total += (unit - entry) ** 2 if kind == BUMPS else unit * entry
    if kind == POWERS:
        return total
    last = matrix[feature, size]
    return math.exp(-0.5 * last * last * total) if kind == BUMPS else math.cos(total + last)


@routine
def _encode(data: int, address: int, row: int) -> int:
    basis = unpin(_Tables, data)
    out, units = basis.encoding, basis.encoding.scratch
    for lane in range(out.lanes):
        for number in range(len(basis.low)):
            units[0, number, 0] = (out.source[row, number, lane] - basis.low[number]) * basis.inverse_span[number]
        if basis.kind == LISTED:
            found = basis.slots[find_slot(basis.slots, basis.matrix, out.source, row, lane)]
            found = len(basis.matrix) if found == EMPTY else found
            for entry in range(out.values.shape[1]):
                out.columns[lane, entry], out.values[lane, entry] = (
                    basis.columns[found, entry],
                    basis.values[found, entry],
                )
        elif basis.kind == TILES:
            for tiling in range(len(basis.matrix)):
                column = tiling
                for number in range(len(basis.cells)):
                    shifted = min(
                        max(units[0, number, 0] + basis.matrix[tiling, number], 0.0), basis.cells[number] - 1.0
                    )
                    column = column * basis.cells[number] + int(shifted)
                out.columns[lane, tiling] = column
        else:
            for feature in range(len(basis.matrix)):
                out.values[lane, feature] = _smooth_feature(basis.kind, basis.matrix, feature, units)
    return OK


def _own_loop(parts: Any) -> Loop:
    def features(data: int, address: int, row: int) -> int:
        extra, problem = read_data(data)
        out = unpin(Encoding, extra)
        if out.irregular[0]:
            return FAILED
        for lane in range(out.lanes):
            seen = parts.read_observation(out.source, row, lane)
            parts.write_features(out.scratch, 0, 0, call_naming(parts.function, seen, problem=problem))
            if out.groups:
                out.columns[lane, 0] = out.scratch[0, 0, 0]
                if not (0 <= out.columns[lane, 0] < out.groups and out.columns[lane, 0] == out.scratch[0, 0, 0]):
                    return FAILED
            else:
                for feature in range(out.values.shape[1]):
                    out.values[lane, feature] = out.scratch[0, feature, 0]
        return OK

    return features


class Encoder:
    """`sample` is some observations, on which the user's own function is checked after compiling."""

    def __init__(self, basis: Basis, sample: Floats) -> None:
        self.basis, self.compiled = basis, True
        if basis.function is None:
            self._slots = build_slots(basis.matrix if basis.kind == LISTED else np.zeros((0, 1)))
            return
        returned = call_own(basis.function, basis.layout.build(sample[0]), basis.problem)[0]
        parts = Parts(
            read_observation=Reads(basis.layout), write_features=Writes(returned.all_floats()), function=basis.function
        )
        self._trusted, out = (
            Trusted(getattr(basis.function, "__name__", "features"), basis.function),
            self._of_points(sample[:64]),
        )
        problem = object() if basis.problem is None else basis.problem
        self._trusted.compile(
            lambda: compile_loop(_own_loop, parts, problem), out, self._in_numpy(out), out, [out.columns, out.values]
        )
        self.compiled = self._trusted.compiled is not None

    def new_encoding(self, source: Array, lanes: int, irregular: Array) -> Encoding:
        basis = self.basis
        columns, values = aligned_zeros((lanes, basis.width), np.int32), aligned_zeros((lanes, basis.width), np.float64)
        columns[:], values[:] = np.arange(basis.width), 1.0
        scratch = aligned_zeros((1, source.shape[1] if basis.function is None else basis.width, 1), np.float64)
        return Encoding(source, lanes, irregular, columns, values, scratch, basis.count if basis.kind == GROUPS else 0)

    def routine(self, out: Encoding) -> Routine:
        basis = self.basis
        if basis.function is not None:
            return self._trusted.bind(out, self._in_numpy(out))
        scales = 1.0 / (basis.span * basis.cell_sizes if basis.kind == TILES else basis.span)
        return _encode(
            _Tables(
                out, basis.kind, basis.low, scales, basis.matrix, basis.cells, self._slots, basis.columns, basis.values
            )
        )

    def __call__(self, points: Floats) -> tuple[Array, Floats]:
        """As `Basis.sparse`, but compiled: int32 columns and float64 values, both contiguous."""
        out = self._of_points(points)
        self.routine(out)(Pinned(out), 0)
        return out.columns, out.values

    def _of_points(self, points: Floats) -> Encoding:
        irregular = self.basis.function is not None and not self.basis.layout.holds(points.T)
        return self.new_encoding(
            np.ascontiguousarray(points.T, np.float64)[None], len(points), np.array([irregular], np.uint8)
        )

    def _in_numpy(self, out: Encoding) -> Any:
        def encode(block: Any, row: int) -> None:
            out.columns[:], out.values[:] = self.basis.sparse(out.source[row, :, : out.lanes].T)

        return encode


def encoder_for(world: World, basis: Basis) -> Encoder:
    sample = world.looked_at_samples()
    basis = dataclasses.replace(basis, layout=world.spaces.observation, problem=world.problem)
    return Encoder(basis, sample.observations[0, :, : sample.lanes].T)
