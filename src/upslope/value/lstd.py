"""LSTD(λ) (Bradtke and Barto, 1996; Boyan, 2002): solve Σ z (r − g τ + γ w·φ′ − w·φ) = 0, with z ← ρ (γλ z + φ).

For an average, the gain g is one more unknown and Σ ρ δ = 0 one more equation. Otherwise it is 0.
"""

import numpy as np

from upslope.core.arrays import Floats
from upslope.core.errors import TooLargeError
from upslope.core.jit import inline, kernel
from upslope.results.status import Status
from upslope.value.linear import Encoded, Linear
from upslope.value.settling import ENDLESS, INTERRUPTED, Halves, Outcome
from upslope.value.traces import Traces, add_to_trace, apply_trace, new_traces
from upslope.value.transitions import CHUNK_STEPS, Chunk, Source

MAX_FEATURES = 5000
_SINGULAR = 1e-11  # beside the largest singular value, once the features have equal sizes


@inline
def _add_row(traces: Traces, lane: int, sums: Floats, row: int, factor: float) -> None:
    for place in range(traces.sizes[lane]):
        sums[row, np.uint32(traces.columns[lane, place])] += factor * traces.values[lane, place]
    sums[row, -1] += factor


@kernel
def _add_sparse(chunk: Chunk, features: Encoded, traces: Traces, lam: float, sums: Floats) -> None:
    """sums += (φ − γφ′, τ, r) (z, ρ)ᵀ."""
    for lane in range(chunk.here.shape[0]):
        for row in range(chunk.here.shape[1]):
            here, there, ratio = chunk.here[lane, row], chunk.there[lane, row], chunk.ratios[lane, row]
            for entry in range(features.values.shape[1]):
                add_to_trace(traces, lane, features.columns[here, entry], features.values[here, entry], False)
            for entry in range(features.values.shape[1]):
                ahead = chunk.discounts[lane, row] * features.values[there, entry]
                _add_row(traces, lane, sums, features.columns[here, entry], ratio * features.values[here, entry])
                _add_row(traces, lane, sums, features.columns[there, entry], -ratio * ahead)
            _add_row(traces, lane, sums, -2, ratio * chunk.durations[lane, row])
            reward = ratio * chunk.rewards[lane, row]
            apply_trace(traces, lane, sums[-1], reward, lam * ratio * chunk.links[lane, row])
            sums[-1, -1] += reward


@kernel
def _dense_factors(chunk: Chunk, values: Floats, carried: Floats, lam: float, left: Floats, right: Floats) -> None:
    """The two factors of `_add_sparse`, with a row for each step, for BLAS to multiply."""
    for lane in range(chunk.here.shape[0]):
        for row in range(chunk.here.shape[1]):
            step, ratio = lane * chunk.here.shape[1] + row, chunk.ratios[lane, row]
            here, there, discount = chunk.here[lane, row], chunk.there[lane, row], chunk.discounts[lane, row]
            decay = lam * chunk.links[lane, row]
            for column in range(values.shape[1]):
                left[step, column] = values[here, column] - discount * values[there, column]
                right[step, column] = ratio * (carried[lane, column] + values[here, column])
                carried[lane, column] = decay * right[step, column]
            left[step, -2], left[step, -1], right[step, -1] = (
                chunk.durations[lane, row],
                chunk.rewards[lane, row],
                ratio,
            )


def _solve(matrix: Floats, target: Floats, rows: Floats, columns: Floats, floor: float) -> tuple[Floats, int, bool]:
    """The solution of least norm, the rank, and whether the equations hold. The rank is judged after scaling the
    rows and columns, and against at least `floor`, since a matrix can consist of rounding errors alone."""
    used, solution = matrix.any(axis=0) | matrix.any(axis=1), np.zeros(len(target))
    scaled, target = (rows[:, None] * matrix * columns)[np.ix_(used, used)], (rows * target)[used]
    left, sizes, right = np.linalg.svd(scaled)
    rank = int((sizes > _SINGULAR * sizes.max(initial=floor)).sum())
    found = columns[used] * (right[:rank].T @ (left[:, :rank].T @ target / sizes[:rank]))
    idle = np.linalg.qr(columns[used, None] * right[rank:].T)[0]
    solution[used] = found - idle @ (idle.T @ found)
    return solution, rank, bool(np.linalg.norm(left[:, rank:].T @ target) <= 0.01 * np.linalg.norm(target))


def least_squares_td(linear: Linear, source: Source, steps: int, lam: float) -> Outcome:
    count, dense = linear.basis.count, linear.basis.width == linear.basis.count
    if count > MAX_FEATURES:
        raise TooLargeError(
            f"LSTD solves a dense system, and {count:,} features exceed its limit of {MAX_FEATURES:,}: "
            "use fewer, or up.td"
        )
    sums, traces, done, ended = np.zeros((count + 2, count + 1)), None, 0, False
    status, message = Status.OK, "solved on the sampled transitions"
    halves = Halves(steps)
    try:
        for chunk in source.chunks(steps, min(steps, CHUNK_STEPS, linear.chunk_limit)):
            features, traces = linear.encode(chunk.points), traces or new_traces(len(chunk.here), count)
            if dense:
                left, right = np.empty((chunk.here.size, count + 2)), np.empty((chunk.here.size, count + 1))
                _dense_factors(chunk, features.values, traces.values, lam, left, right)
                sums += left.T @ right
            else:
                _add_sparse(chunk, features, traces, lam, sums)
            halves.add(chunk)
            done, ended = done + chunk.here.size, ended or not chunk.discounts.all()
    except KeyboardInterrupt:
        status, message = Status.INTERRUPTED, INTERRUPTED
    overflow = "the sums overflowed: the features, the rewards or the products of ratios are too large"
    if not np.isfinite(sums).all():
        return Outcome(np.zeros(count), 0.0, Status.DIVERGED, overflow, done)
    unknowns, scales = count + source.averaged, linear.inverse_peaks
    rows, columns = np.append(scales, 1.0), np.append(scales, done / (sums[-2, -1] or 1.0))
    solution, rank, holds = _solve(
        sums[:unknowns, :unknowns].T, sums[-1, :unknowns], rows[:unknowns], columns[:unknowns], 0.01 * done
    )
    if not np.isfinite(solution).all():
        return Outcome(np.zeros(count), 0.0, Status.DIVERGED, overflow, done)
    rank = max(0, rank - source.averaged)
    if source.judged.objective == "total" and not ended:
        status, message = Status.ENDLESS, ENDLESS
    elif source.averaged and halves.differ:
        status, message = Status.NO_STEADY_STATE, Status.NO_STEADY_STATE.message
    elif status == Status.OK and not holds:
        status = Status.NOT_CONVERGED
        message = "the equations have no solution: there are too few steps, or the states fall into separate classes"
    if rank < count:
        message += f"; the rank is {rank} of {count}, and these are the weights of least norm"
    return Outcome(solution[:count], solution[-1], status, message, done, rank=rank)
