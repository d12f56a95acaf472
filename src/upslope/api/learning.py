"""`train`, and each learning method under its own name."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any

from upslope.adapters.cluster import on_cluster
from upslope.api.gap import with_gap
from upslope.api.policies import find_policy, label_of, playable
from upslope.api.scoring import compare
from upslope.api.worlds import prepare
from upslope.auto import trainer
from upslope.core import clock
from upslope.core.errors import require, unknown
from upslope.core.files import PathLike, check_writable
from upslope.functions.families import FAMILIES
from upslope.gradient import conjpomdp as conjugate
from upslope.gradient import olpomdp as online
from upslope.gradient.memory import climbing as controllers
from upslope.problem.world import World
from upslope.results.origin import Origin
from upslope.results.records import Progress, Training, warn_if_untrustworthy
from upslope.results.status import Status
from upslope.training.driver import Options, drive
from upslope.value import control, policy_iteration

METHODS: dict[str, Callable[..., Any]] = {
    "auto": trainer.learn,
    "conjpomdp": conjugate.learn,
    "olpomdp": online.learn,
    "istate-gpomdp": controllers.istate_gpomdp,
    "exp-gpomdp": controllers.exp_gpomdp,
    "gamp": controllers.gamp,
    "sarsa": control.sarsa,
    "q-learning": control.q_learning,
    "lspi": policy_iteration.lspi,
    "lambda-pi": policy_iteration.lambda_policy_iteration,
    "lookahead": policy_iteration.lookahead,
}
DEFAULT_METHOD = "auto"


def train(
    problem: Any,
    method: str | None = None,
    *,
    seconds: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    baseline: Any = None,
    deterministic: bool | None = None,
    discount: float | None = None,
    average: bool = False,
    progress: Callable[[Progress], None] | None = None,
    features: Any = None,
    checkpoint: PathLike | None = None,
    ray: str | bool | None = None,
    **settings: Any,
) -> Training:
    """Learn a policy. With neither `seconds` nor `steps`, stop when progress does. Ctrl-C returns the best so far.

    `baseline` is a policy to report the gain over. A long run saves its best to `checkpoint` as it goes.
    `ray` is a cluster's address, or True for a local one.
    `settings` go to the method, such as `policy` (a form, or a
    policy to start from), `basis`, `beta`, `lam`, `lanes` and `step_size`.
    """
    method = str(method or ("conjpomdp" if settings.get("exact") else DEFAULT_METHOD)).lower().replace("_", "-")
    require(method in METHODS, unknown("method", method, METHODS))
    accepted = list(inspect.signature(METHODS[method]).parameters)[1:]
    for name in settings:
        require(name in accepted, f"{method}: {unknown('setting', name, accepted)}")
    options = Options(
        seconds=seconds,
        steps=steps,
        seed=seed,
        threads=threads,
        deterministic=deterministic,
        progress=progress,
        checkpoint=checkpoint,
    )
    if checkpoint is not None:
        check_writable(checkpoint)
    world = prepare(problem, discount=discount, average=average)
    asked = {"seconds": seconds, "steps": steps, "seed": seed, "baseline": baseline, "deterministic": deterministic}
    asked |= {"discount": discount, "average": average or None, "features": features, **settings}
    asked["exact"] = settings.get("exact") or None
    if "policy" in settings:
        settings["policy"] = find_policy(world, settings["policy"], features)
    if settings.get("start") is not None:
        settings["start"] = playable(world, settings["start"], features)
    if isinstance(settings.get("basis"), str) and settings["basis"] not in FAMILIES:
        settings["basis"] = find_policy(world, settings["basis"])
    if baseline is not None:
        options = dataclasses.replace(options, baseline=playable(world, baseline, features))
    began = clock.now()
    with on_cluster(world, ray, threads) as placed:
        result = drive(placed, method, functools.partial(METHODS[method], **settings), options)
    if result.stopped is not Status.INTERRUPTED:
        result = with_gap(result, world, clock.now() - began)
        if settings.get("exact") and result.history:  # With no history, the budget did not cover the model.
            result = _scored_exactly(result, world, options.baseline)
    if result.baseline:
        result = dataclasses.replace(result, baseline=dataclasses.replace(result.baseline, name=label_of(baseline)))
        warn_if_untrustworthy(result.baseline or result)
    warn_if_untrustworthy(result)
    rivals = [] if baseline is None else [options.baseline]
    return dataclasses.replace(result, origin=Origin.of("train", world, rivals, [problem, method], asked))


def _scored_exactly(result: Training, world: World, baseline: Any) -> Training:
    *others, score = compare(world, *([] if baseline is None else [baseline]), result.policy, exact=True).policies
    status = result.stopped if score.status is Status.OK else score.status
    figures = score.fields(status=status, steps=result.steps, seconds=result.seconds, name=None)
    return dataclasses.replace(result, **figures, baseline=others[0] if others else None)


def conjpomdp(
    problem: Any, policy: Any = "network", *, beta: float | None = None, exact: bool = False, **options: Any
) -> Training:
    """Conjugate gradient ascent with GPOMDP and GSEARCH. Takes `train`'s options; the policy stays stochastic.

    With `exact` it follows ∇η from the problem's model, or ∇_βη if given a β, and scores the result exactly.
    """
    options.setdefault("deterministic", False)
    return train(problem, "conjpomdp", policy=policy, beta=beta, exact=exact, **options)


def olpomdp(
    problem: Any, policy: Any = "network", *, beta: float | None = None, step_size: float | None = None, **options: Any
) -> Training:
    """θ += step_size · r · z after every step. With `lanes=1, centred=False` it is the published rule exactly."""
    options.setdefault("deterministic", False)
    return train(problem, "olpomdp", policy=policy, beta=beta, step_size=step_size, **options)
