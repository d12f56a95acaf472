"""How far a result can be trusted, and why the work stopped."""

from enum import StrEnum


class Status(StrEnum):
    OK = "ok"
    CONVERGED = "converged"
    BUDGET = "budget"
    INTERRUPTED = "interrupted"
    NO_VARIATION = "no_variation"
    NO_STEADY_STATE = "no_steady_state"
    ENDLESS = "endless_episodes"
    UNMEASURED = "unmeasured"
    DIVERGED = "diverged"
    NO_EFFECT = "no_effect"
    CYCLED = "cycled"
    OPTIMAL = "optimal"
    UPPER_BOUND = "upper_bound"
    NOT_CONVERGED = "not_converged"
    UNSTABLE = "unstable"
    NO_SOLUTION = "no_solution"
    UNSETTLED = "unsettled"

    @property
    def message(self) -> str:
        return _MESSAGES[self]

    @property
    def trustworthy(self) -> bool:
        return self not in _UNTRUSTWORTHY


_MESSAGES = {
    Status.OK: "done",
    Status.CONVERGED: "stopped when progress did",
    Status.BUDGET: "stopped when the budget ran out",
    Status.INTERRUPTED: "stopped early; this is the best policy so far",
    Status.NO_VARIATION: "the simulated objective never varied, so the interval claims no coverage: "
    "either nothing random affects it, or the events that do are too rare to have been seen",
    Status.NO_STEADY_STATE: "no steady state was reached: the reward was still drifting when the run ended, "
    "so the system is unstable under this policy or needs a longer run",
    Status.ENDLESS: "some episodes did not end, so their total reward is unknown",
    Status.UNMEASURED: "the run was too short to measure the reward",
    Status.DIVERGED: "learning diverged; this is the best policy from before that",
    Status.NO_EFFECT: "no policy that was tried changed the objective: either the actions do not affect it, "
    "or what they earn is too rare to have been found",
    Status.CYCLED: "the policies went round in a cycle; this is the best of those seen",
    Status.OPTIMAL: "optimal, within the proven bounds",
    Status.UPPER_BOUND: "the problem is partly observed, so this optimum, which sees the whole state, is only an upper "
    "bound on what a policy can earn",
    Status.UNSTABLE: "the expected TD update is unstable under this weighting, so TD does not reach its fixed point",
    Status.NO_SOLUTION: "the equations have no solution; these weights are a least-squares compromise",
    Status.UNSETTLED: "the turns did not settle on one policy; this is the turn whose greedy policy earns most",
    Status.NOT_CONVERGED: "the solver reached its cap before its bounds closed: the truth lies within them, no more",
}
_UNTRUSTWORTHY = {
    Status.NO_EFFECT,
    Status.UNSTABLE,
    Status.NO_SOLUTION,
    Status.UNSETTLED,
    Status.NO_STEADY_STATE,
    Status.ENDLESS,
    Status.UNMEASURED,
    Status.DIVERGED,
    Status.NOT_CONVERGED,
}
