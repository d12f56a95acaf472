"""Conjugate gradient ascent on noisy or exact gradients."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from upslope.core.errors import require
from upslope.gradient.exact import Exact, until_level
from upslope.gradient.gsearch import gsearch, slope_along
from upslope.gradient.oracle import Oracle, Simulated
from upslope.policy.base import Policy
from upslope.training.session import Iterate, Session

_FIRST_STEP, _LONGEST_STEP = 0.25, 1.0


def ascend(oracle: Oracle, policy: Policy) -> Iterator[Iterate]:
    """CONJPOMDP (Baxter, Bartlett and Weaver, 2001, "Experiments with infinite-horizon, policy-gradient estimation").

    After each GSEARCH along d, d ← g + d · (g − g₀)·g / |g₀|² (Polak-Ribière), or d ← g if that points downhill.
    Steps are capped, because one long step can saturate the softmax, and the gradient vanishes there.
    """
    parameters, step = policy.parameters, _FIRST_STEP
    previous = direction = np.zeros_like(parameters)
    while True:
        estimate = oracle.fresh(parameters)
        yield Iterate(policy.with_parameters(parameters), estimate.reward, estimate.reward_error)
        gradient = estimate.gradient
        power, noise = float(gradient @ gradient), float(np.nansum(estimate.standard_error**2))
        if power <= 2 * noise + 1e-24 and not oracle.sharpen():
            return
        if power <= noise or power == 0:
            continue
        if previous.any():
            direction = gradient + direction * (float((gradient - previous) @ gradient) / float(previous @ previous))
        if direction @ gradient <= 0:
            direction = gradient
        unit, previous = direction / np.linalg.norm(direction), gradient
        longest = _LONGEST_STEP * max(1.0, float(np.linalg.norm(parameters)) / 4)
        step = gsearch(slope_along(oracle, parameters, unit), step, longest, float(gradient @ unit) / 4).step
        parameters = parameters + step * unit


def learn(
    session: Session, policy: Any = "network", beta: float | None = None, lanes: int | None = None, exact: bool = False
) -> Iterator[Iterate]:
    simulated = lanes is not None or session.meter.step_limit < np.inf
    require(not (exact and simulated), "exact gradients simulate nothing: leave out steps and lanes, or give seconds")
    start = session.bind(policy)
    yield Iterate(start, np.nan, np.nan)
    if exact:
        session.settings.update(policy=start.kind, beta=beta, exact=True)
        yield from until_level(ascend(Exact(session.world, start, beta, session.meter), start))
        return
    count = lanes or (256 if session.world.compiled and session.meter.steps_left >= 1 << 21 else 64)
    oracle = Simulated(session.lanes(start, count), beta)
    for iterate in ascend(oracle, start):
        session.settings.update(policy=start.kind, lanes=count, beta=oracle.beta, run_length=oracle.rows)
        yield iterate
