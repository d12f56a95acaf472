"""A trap that is entered once in a billion steps decides the long-run average, and no run from the start shows it.

So deterministic networks are also run from far-off states.
"""

import contextlib
from functools import cached_property

import numpy as np

from upslope.core.arrays import Floats
from upslope.core.errors import ProblemError
from upslope.core.streams import seed_sequence
from upslope.policy.base import Policy
from upslope.policy.network import NetworkPolicy
from upslope.policy.table import uniform_policy
from upslope.problem.world import World
from upslope.results.records import Evaluation
from upslope.simulation.actors.registry import actor_for
from upslope.simulation.binding import observe
from upslope.simulation.evaluation import Effort, evaluate_policies
from upslope.simulation.lanes import Lanes
from upslope.simulation.tally import REWARD, TIME, tally_steps
from upslope.training.session import Session

_MATERIAL = 5e-3  # of the reward
_WORST = 2


def can_be_trapped(world: World) -> bool:
    return world.objective == "average" and world.placeable


def far_states(world: World, seed: int) -> Floats:
    """Where random play leads, and where always preferring the same actions does, after short and long spells."""
    generator = np.random.default_rng(seed_sequence(seed, "far"))
    uniform, states = uniform_policy(world.spaces), []
    stubborn = [uniform.with_parameters(generator.random(uniform.parameter_count)).greedy() for _ in range(7)]
    for index, policy in enumerate([uniform, *stubborn]):
        lanes = Lanes(world, actor_for(world, policy), 1, seed, f"far {index}", 1)
        with contextlib.suppress(ProblemError):  # Such a policy may well stall in steps that take no time.
            [visited] = lanes.each(observe, 1024 if world.compiled else 128, "states")
            states.append(visited[np.geomspace(8, len(visited), 16).astype(int) - 1])
    return np.concatenate(states)


class Recovery:
    """Judges policies from far-off states. `usual` is what the best candidate earns from the start."""

    def __init__(self, session: Session, effort: Effort, usual: Evaluation, candidates: list[Policy]) -> None:
        self._session, self._effort, self._usual = session, effort, usual
        self._networks = [policy for policy in candidates if isinstance(policy, NetworkPolicy)]
        self.escapee: Policy | None = None  # a softmax that got out where another policy did not

    def succeeds(self, policy: Policy, softmax: Policy) -> bool:
        """Whether a policy ends up about as well as its own softmax; and where it ends up worst, as any other's."""
        hard = self._beside(softmax, policy, self._origins)
        if hard is None:
            return False
        if hard.reward >= self._usual.interval[0] - _MATERIAL * abs(self._usual.reward):
            return True
        # Both may be stuck. Or nothing gets back from there, and then the others do no better.
        worst = self._worst_origins(policy)
        return all(self._beside(other.sharpened(1.0), policy, worst) for other in self._networks)

    def _worst_origins(self, policy: Policy) -> Floats:
        session, origins = self._session, self._origins
        lanes = Lanes(
            session.world, actor_for(session.world, policy), len(origins), session.seed, "traps", session.threads
        )
        lanes.place(origins)
        rows = max(self._effort.least // len(origins), 64)
        sums = np.concatenate(lanes.run(tally_steps, rows, rows / 2), axis=2)[1]
        worst = np.argsort(sums[REWARD] / np.maximum(sums[TIME], 1e-300), kind="stable")[:_WORST]
        return np.tile(origins[worst], (len(origins) // _WORST, 1))

    def _beside(self, softmax: Policy, policy: Policy, origins: Floats) -> Evaluation | None:
        """The policy's figures from these states, unless the softmax is clearly better."""
        session, pair = self._session, [softmax, policy]
        soft, hard = evaluate_policies(
            session.world, pair, session.seed, "recovery", session.threads, self._effort, origins=origins
        )
        if not hard.reward < soft.reward or hard.gain_interval is None:
            return hard
        widths = [score.interval[1] - score.interval[0] for score in (soft, hard)]
        parted = widths[1] > 3 * widths[0]  # Lanes that disagree so much have parted for good.
        if not (hard.gain_interval[1] < -_MATERIAL * abs(soft.reward) or parted):
            return hard
        self.escapee = softmax
        return None

    @cached_property
    def _origins(self) -> Floats:
        return far_states(self._session.world, self._session.seed)
