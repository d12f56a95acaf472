"""Estimating a policy's values, from a simulator or from logged transitions."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from upslope.api.policies import playable
from upslope.api.worlds import prepare
from upslope.core import clock
from upslope.core.arrays import Floats
from upslope.core.errors import InputError, NoAnswerError, notice, require
from upslope.core.layout import NUMBERS
from upslope.core.streams import seed_sequence
from upslope.core.threads import one_blas_thread
from upslope.functions.network import initial_parameters
from upslope.policy.forms import Network
from upslope.results.values import Prediction
from upslope.value.linear import Linear, LinearRule
from upslope.value.logs import Log, Transitions
from upslope.value.lstd import least_squares_td
from upslope.value.nonlinear import Differentiable, NetworkRule, OwnRule
from upslope.value.settling import Outcome, Rule, settle
from upslope.value.td import TD, TDC, ResidualGradient
from upslope.value.transitions import Simulator, Source

_STEPS = 1 << 20


def _source(
    problem: Any, policy: Any, behaviour: Any = None, discount: Any = None, average: bool = False, seed: int = 0
) -> Source:
    if isinstance(problem, Transitions):
        require(policy is None and behaviour is None, "a log takes no policy or behaviour: give it ratios instead")
        return Log(problem, discount, average, seed)
    world = prepare(problem, discount=discount, average=average)
    require(policy is not None or len(world.spaces.actions) == 1, "name the policy whose values are wanted")
    target = playable(world, "uniform" if policy is None else policy)
    return Simulator(world, target, None if behaviour is None else playable(world, behaviour), seed)


def _check_positive(**numbers: Any) -> None:
    for name, number in numbers.items():
        sound = number is None or (isinstance(number, NUMBERS) and 0 < number < math.inf)
        require(sound, f"{name} must be a positive number, not {number!r}")


def _checked_lam(lam: Any, source: Source) -> float:
    require(isinstance(lam, NUMBERS) and 0 <= lam <= 1, f"lam must be from 0 to 1, not {lam!r}")
    require(lam < 1 or not source.averaged, "a long-run average needs lam below 1, or its traces grow without end")
    return float(lam)


def _starting(given: Any, default: Any = None) -> Floats:
    try:
        weights = np.array(default if given is None else given, np.float64, ndmin=1)
    except (TypeError, ValueError):
        raise InputError("weights must be numbers") from None
    require(weights.ndim == 1 and weights.size and np.isfinite(weights).all(), "weights must be flat and finite")
    if default is not None:
        require(len(weights) == len(default), f"weights must be {len(default)} numbers, not {len(weights)}")
    return weights


def _rule(
    kind: type[LinearRule], source: Source, features: Any, weights: Any, step_size: Any, lam: float, seed: int
) -> Rule:
    if not isinstance(features, Network | Differentiable):
        basis = source.basis(features)
        return kind(basis, _starting(weights, np.zeros(basis.count)), step_size, lam)
    require(kind is not TDC, "tdc needs values that are linear in features: use td or residual_gradient")
    if isinstance(features, Differentiable):
        return OwnRule(features, _starting(weights, _starting(features.weights)), step_size, lam, kind.twice)
    widths = (len(source.spaces.observation.kinds), *features.layers, 1)
    drawn = initial_parameters(widths, np.random.default_rng(seed_sequence(seed, "network")))
    return NetworkRule(widths, _starting(weights, drawn), step_size, lam, kind.twice)


def _predict(
    method: str, source: Source, values: Callable[[Floats, Floats], Floats], run: Callable[[], Outcome]
) -> Prediction:
    with one_blas_thread(), np.errstate(all="ignore"):
        began = clock.now()
        outcome = run()
    spaces, weights = source.spaces, outcome.weights

    def value(observation: Any) -> Any:
        if spaces.observation.is_number and not hasattr(observation, "_fields") and np.ndim(observation) == 1:
            observation = np.asarray(observation)[:, None]
        numbers = spaces.numbers(np.asarray(observation) if isinstance(observation, list) else observation)
        with np.errstate(all="ignore"):
            found = values(weights, np.atleast_2d(numbers))
        if not np.isfinite(found).all():
            raise NoAnswerError(f"the value is not finite at {observation!r}")
        return found if numbers.ndim == 2 else float(found[0])

    biased = not source.resamples if method == "residual_gradient" else None
    caveat = "; with no second sample of each step, the answer is biased unless steps are deterministic"
    if not outcome.status.trustworthy:
        notice(f"the result of {method} is not to be trusted: {outcome.message}")
    return Prediction(
        method=method,
        objective=source.judged.objective,
        discount=source.judged.discount,
        weights=weights,
        value=value,
        gain=float(outcome.gain) if source.averaged else None,
        status=outcome.status,
        message=outcome.message + (caveat if biased else ""),
        steps=outcome.steps,
        seconds=clock.now() - began,
        distance=outcome.distance,
        rank=outcome.rank,
        biased=biased,
    )


def _incremental(
    method: str,
    kind: type[LinearRule],
    problem: Any,
    policy: Any,
    features: Any,
    *,
    lam: float = 0.0,
    speedup: float | None = None,
    steps: float | None = None,
    step_size: float | None = None,
    weights: Any = None,
    tolerance: float = 0.05,
    behaviour: Any = None,
    discount: float | None = None,
    average: bool = False,
    seed: int = 0,
) -> Prediction:
    _check_positive(steps=steps, step_size=step_size, tolerance=tolerance, speedup=speedup)
    source = _source(problem, policy, behaviour, discount, average, seed)
    rule = _rule(kind, source, features, weights, step_size, _checked_lam(lam, source), seed)
    if isinstance(rule, TDC) and speedup:
        rule.speedup = float(speedup)
    count = math.ceil(steps or max(_STEPS, 4 * source.count if isinstance(source, Log) else 0))
    return _predict(method, source, rule.values, lambda: settle(rule, source, count, tolerance))


def td(problem: Any, policy: Any = None, features: Any = None, *, lam: float = 0.0, **options: Any) -> Prediction:
    """TD(λ) (Sutton, 1988): z ← ρ (γλ z + ∇v), w += α δ z. `problem` may be `Transitions`, and `features` a
    `Network` or a `Differentiable`.

    The options are `steps`, `step_size`, `weights`, `tolerance`, `behaviour`, `discount`, `average` and `seed`.
    """
    return _incremental("td", TD, problem, policy, features, lam=lam, speedup=None, **options)


def residual_gradient(problem: Any, policy: Any = None, features: Any = None, **options: Any) -> Prediction:
    """Descent on the squared Bellman error (Baird, 1995): w += α ρ δ (∇v − γ ∇v″), with the options of `td`.

    v″ follows a second, independent step. Where none can be drawn it is v′, and the result says that it is `biased`.
    """
    require("lam" not in options, "residual_gradient has no traces, so it takes no lam")
    return _incremental("residual_gradient", ResidualGradient, problem, policy, features, speedup=None, **options)


def tdc(problem: Any, policy: Any = None, features: Any = None, *, speedup: float = 4.0, **options: Any) -> Prediction:
    """TD with gradient correction (Sutton and others, 2009), which is stable off the policy, with the options of `td`.

    w += α ρ (δ φ − γ (h·φ) φ′) and h += speedup · α (ρ δ − h·φ) φ.
    """
    require("lam" not in options, "tdc has no traces, so it takes no lam")
    return _incremental("tdc", TDC, problem, policy, features, speedup=speedup, **options)


def lstd(
    problem: Any,
    policy: Any = None,
    features: Any = None,
    *,
    lam: float = 0.0,
    steps: float | None = None,
    behaviour: Any = None,
    discount: float | None = None,
    average: bool = False,
    seed: int = 0,
) -> Prediction:
    """LSTD(λ) (Boyan, 2002): the weights at which TD(λ)'s updates sum to zero, Σ z δ = 0. A log is read once."""
    _check_positive(steps=steps)
    require(not isinstance(features, Network | Differentiable), "lstd needs values that are linear in features: use td")
    source = _source(problem, policy, behaviour, discount, average, seed)
    count = math.ceil(min(steps or math.inf, source.count) if isinstance(source, Log) else steps or _STEPS)
    lam, linear = _checked_lam(lam, source), Linear(source.basis(features))
    return _predict("lstd", source, linear.values, lambda: least_squares_td(linear, source, count, lam))
