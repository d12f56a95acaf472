"""Gradient ascent that moves the parameters after every step."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from upslope.core.arrays import Floats
from upslope.core.errors import require
from upslope.core.pinned import Doubles1, Singles1, unpin
from upslope.core.routine import Routine, call, routine
from upslope.core.simd import PACK
from upslope.gradient.blocks import ALL_REWARD, EXPOSURE, REWARD, Tracing, new_tracer
from upslope.gradient.gpomdp import check_beta
from upslope.simulation.group import Diverged, Group
from upslope.simulation.intervals import rate_of
from upslope.training.session import Iterate, Session

_PIECES = 16  # of each iteration, for a rough standard error


class _Online(NamedTuple):
    tracer: int
    tracing: Tracing
    parameters: Doubles1
    weights: Singles1
    step_size: Doubles1
    power: Doubles1  # Σ |δz|²


@routine
def _update(data: int, address: int, rows: int) -> int:
    work = unpin(_Online, data)
    status, power = call(work.tracer, address, rows), 0.0
    for k in range(len(work.parameters)):
        move, work.tracing.sums[0, k] = work.tracing.sums[0, k], 0.0
        work.parameters[k] += work.step_size[0] * move
        work.weights[k] = work.parameters[k]
        power += move * move
    work.power[0] += power
    return status


def _new_updater(group: Group, beta: float, baseline: bool) -> Routine:
    tracer, weights = new_tracer(group, beta, baseline), group.seat.weights
    assert weights is not None
    return _update(
        _Online(tracer.address, tracer.record, np.zeros(len(weights)), weights, np.zeros(1), np.zeros(1)), tracer
    )


def _run(
    group: Group, rows: int, parameters: Floats, step_size: float, settings: tuple
) -> tuple[Floats, Floats, float]:
    updater = group.consumer(_new_updater, *settings)
    work, pieces = updater.record, []
    work.parameters[:], work.step_size[0], work.power[0] = parameters, step_size, 0.0
    for _ in range(_PIECES):
        work.tracing.totals[0, :ALL_REWARD] = 0.0
        work.tracing.totals[0, ALL_REWARD:] *= 0.5  # The baseline must follow a policy that changes.
        group.roll(rows // _PIECES, updater)
        pieces.append(work.tracing.totals[0].copy())
    return work.parameters.copy(), np.array(pieces), math.sqrt(work.power[0] / rows)


def learn(
    session: Session,
    policy: Any = "network",
    beta: float | None = None,
    step_size: float | None = None,
    centred: bool = True,
    lanes: int | None = None,
) -> Iterator[Iterate]:
    """OLPOMDP (Baxter, Bartlett and Weaver, 2001): z ← βz + ∇μ/μ, then θ ← θ + step_size · r · z.

    Up to 16 lanes share θ and add their moves. `centred` takes the recent mean off r.
    Without a `step_size`, moves are scaled to a length that falls slowly.
    """
    beta, count = 0.95 if beta is None else beta, lanes or PACK
    require(count <= PACK, f"olpomdp moves one set of parameters after every step, so it takes at most {PACK} lanes")
    require(step_size is None or 0 < step_size < math.inf, "step_size must be a positive number")
    current = session.bind(policy)
    yield Iterate(current, math.nan, math.nan)
    walkers = session.lanes(current, count, rows=1)
    check_beta(walkers, beta)
    size, rows, typical_move = step_size or 0.0, 16 * _PIECES, 0.0
    while True:
        rows = int(max(1, min(rows, session.meter.steps_left / count) // _PIECES)) * _PIECES
        [(parameters, pieces, move)] = walkers.run(_run, rows, current.parameters, size, (beta, centred))
        if not np.isfinite(parameters).all():
            raise Diverged("the parameters overflowed")
        current = current.with_parameters(parameters)
        session.settings.update(policy=current.kind, lanes=count, beta=beta, step_size=size)
        yield Iterate(current, *rate_of(pieces[:, REWARD], pieces[:, EXPOSURE]))
        typical_move = max(move, 0.98 * typical_move)
        if step_size is None and typical_move > 0:
            size = 0.005 / typical_move / math.sqrt(1 + session.meter.steps / 1e7)
        rows = min(2 * rows, 1 << (15 if walkers.compiled else 10))
