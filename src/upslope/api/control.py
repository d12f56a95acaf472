"""Value-based control, each method under its own name. All take `train`'s options."""

from typing import Any

from upslope.api.learning import train
from upslope.api.worlds import prepare
from upslope.policy.base import Policy
from upslope.policy.lookahead import LookaheadPolicy
from upslope.results.records import Training
from upslope.training.session import Session


def sarsa(problem: Any, basis: Any = None, **options: Any) -> Training:
    """SARSA(λ) on linear action values, with `lam`, `step_size` and `epsilon` open."""
    return train(problem, "sarsa", basis=basis, **options)


def q_learning(problem: Any, basis: Any = None, **options: Any) -> Training:
    """Watkins's Q(λ), with `lam`, `step_size` and `epsilon` open."""
    return train(problem, "q-learning", basis=basis, **options)


def lspi(problem: Any, basis: Any = None, **options: Any) -> Training:
    """Least-squares policy iteration, on one batch if `samples` is given."""
    return train(problem, "lspi", basis=basis, **options)


def lambda_policy_iteration(problem: Any, basis: Any = None, **options: Any) -> Training:
    """Least-squares λ-policy iteration, with `lam` and `samples` open."""
    return train(problem, "lambda-pi", basis=basis, **options)


def lookahead(problem: Any, basis: Any, weights: Any, *, gain: float = 0.0, discount: float | None = None) -> Policy:
    """The policy that is greedy, by one step of the simulator, on the state values `basis(state) · weights`."""
    world = prepare(problem, discount=discount)
    kept = 1.0 if world.discount is None else world.discount
    policy = LookaheadPolicy(world.spaces, weights, Session(world).basis(basis), float(gain), kept, world.problem)
    policy.in_world(world)
    return policy
