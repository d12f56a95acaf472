"""Reduces each objective, on any system, to regular systems."""

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.core.runs import offsets
from upslope.exact.bounding import Bounded, bound
from upslope.exact.graphs import Predecessors, end_components, surely_ending
from upslope.exact.iteration import Plan
from upslope.exact.system import System

_ONE_PART = np.zeros(1, np.int64)


class Trapped(Exception):
    """Pairs that a run can repeat forever leave the objective undefined."""

    def __init__(self, pair: int, why: str) -> None:
        self.pair, self.why = pair, why


def _refuse_timeless(system: System) -> None:
    free = (system.leaks == 0) & (system.times == 0)
    if free.any() and (inner := end_components(system, free)[1]).any():
        raise Trapped(int(inner.argmax()), "has a cycle that takes no time")


def discounted(system: System, plan: Plan) -> Bounded:
    _refuse_timeless(system)
    return bound(system, plan)


def average(system: System, plan: Plan) -> Bounded:
    """With several end components, find the gain of staying in each, then the best one to settle in from each state
    (Ashok, Chatterjee, Daca, Křetínský and Meggendorfer, 2017)."""
    _refuse_timeless(system)
    # Bounds that close prove that the gain is the same everywhere, and spare the study of the graph.
    if plan.method == "auto" and system.times.all() and (quick := bound(system, plan, _ONE_PART, hasty=True)).converged:
        return quick
    components, inner = end_components(system)
    if components.max() == 0:
        return bound(system, plan, _ONE_PART)
    within, leaders = _within(system, components, inner, plan)
    merged = _Merged(system._replace(rewards=np.zeros(len(system.rewards)), times=system.leaks), components, inner)
    settling = bound(merged.stopping(within.estimate[leaders]), plan)
    policy = merged.policy(settling.policy, within.policy)
    gains = settling.estimate[merged.nodes]
    low = settling.low[merged.nodes] + (within.low - within.estimate).min()
    high = settling.high[merged.nodes] + (within.high - within.estimate).max()
    values = _relative_values(system.following(policy), gains, within.values, plan)
    return Bounded(low, gains, high, policy, values, within.converged and settling.converged)


def _within(system: System, components: Array, inner: Array, plan: Plan) -> tuple[Bounded, Array]:
    """The best average inside each end component, by the system's own numbering; and a state of each component."""
    members = np.flatnonzero(components >= 0)
    members = members[np.argsort(components[members], kind="stable")]
    places = np.zeros(system.size, np.int64)
    places[members] = np.arange(len(members))
    pairs = np.flatnonzero(inner)
    pairs = pairs[np.argsort(places[system.pair_states[pairs]], kind="stable")]
    parts = offsets(np.bincount(components[members]))[:-1]
    found = bound(system.select(pairs, places[system.pair_states[pairs]], len(members), places), plan, parts)
    return found.of_states(places, pairs), members[parts]


def _relative_values(chain: System, gains: Floats, recurrent_values: Floats, plan: Plan) -> Floats:
    """Extends values on the recurrent states to the others: what is earned above the gain on the way there."""
    classes = end_components(chain)[0]
    anchors = np.unique(classes, return_index=True)[1][-(classes.max() + 1) :]
    settled = np.where(classes >= 0, recurrent_values - recurrent_values[anchors][classes], 0.0)
    passing = np.flatnonzero(classes < 0)
    if not len(passing):
        return settled
    onward = np.add.reduceat(chain.weights * settled[chain.targets], chain.first_outcome[:-1])
    excess = chain._replace(rewards=chain.rewards - gains * chain.times + onward, times=chain.leaks)
    return settled + bound(excess.select(passing, passing, chain.size), Plan(tolerance=plan.tolerance)).values


def total(system: System, plan: Plan) -> Bounded:
    """Where a run can idle forever at no reward, that counts as a way to stop. A state that must risk losing
    forever has value −∞."""
    components, inner = end_components(system, system.rewards == 0)
    merged = _Merged(system, components, inner)
    stoppable = merged.stopping(np.zeros(components.max() + 1))
    if (stoppable.rewards > 0).any():
        _refuse_endless_earning(stoppable, merged, plan)
    usable, first_policy = surely_ending(stoppable)
    pairs = np.flatnonzero(usable)
    doomed = (first_policy < 0) & ~stoppable.ended
    if len(pairs):
        regular = stoppable.select(pairs, stoppable.pair_states[pairs], stoppable.size)
        found = bound(regular, plan, policy=np.where(first_policy < 0, -1, pairs.searchsorted(first_policy)))
        chosen = np.where(found.policy < 0, -1, pairs[found.policy])
    else:
        nothing = np.zeros(stoppable.size)
        found, chosen = Bounded(nothing, nothing, nothing, first_policy, nothing, True), first_policy
    chosen = np.where(doomed, stoppable.first_pair[:-1], chosen)
    idling = np.full(system.size, -1)
    idling[system.pair_states[inner]] = np.flatnonzero(inner)
    low, estimate, high = (np.where(doomed, -np.inf, array)[merged.nodes] for array in found[:3])
    return Bounded(low, estimate, high, merged.policy(chosen, idling), estimate, found.converged)


def _refuse_endless_earning(system: System, merged: "_Merged", plan: Plan) -> None:
    components, inner = end_components(system)
    if not (system.rewards[inner] > 0).any():
        return
    found, leaders = _within(
        system._replace(times=np.ones(len(system.rewards))), components, inner, Plan(tolerance=plan.tolerance)
    )
    if found.high[leaders].max() >= 0:
        pair = merged.pairs[found.policy[leaders[found.high[leaders].argmax()]]]
        raise Trapped(int(pair), "has no best total: an episode can go on forever without losing, so set a discount")


class _Merged:
    """A system with each end component merged into one state, and one more state that ends a run."""

    def __init__(self, system: System, components: Array, inner: Array) -> None:
        self.system, self.components, self.inner = system, components, inner
        self.count, outside = int(components.max()) + 1, components < 0
        self.nodes = np.where(outside, self.count + np.cumsum(outside) - 1, components)
        self.size = self.count + int(outside.sum()) + 1
        leaving = np.flatnonzero(~inner)
        owners = np.append(self.nodes[system.pair_states[leaving]], np.arange(self.count))
        order = np.argsort(owners, kind="stable")
        self.pairs, self._owners = np.append(leaving, len(inner) + np.arange(self.count))[order], owners[order]

    def stopping(self, rewards: Floats) -> System:
        """The merged system, where stopping in each component pays this much."""
        ones = np.ones(self.count, np.int64)
        extended = self.system.with_pairs(ones, self.system.size * ones, np.ones(self.count), rewards)
        return extended.select(self.pairs, self._owners, self.size, np.append(self.nodes, self.size - 1))

    def policy(self, chosen: Array, staying: Array) -> Array:
        """From the merged system's policy: in a component, either stay by `staying` or walk to the chosen exit."""
        pairs = np.where(chosen < 0, -1, self.pairs[chosen])[self.nodes]
        stops = pairs >= len(self.inner)
        policy = np.where(stops, staying, pairs)
        leaves = (self.components >= 0) & ~stops
        if leaves.any():
            exits = np.zeros(self.system.size, bool)
            exits[self.system.pair_states[pairs[leaves]]] = True
            policy = np.where(leaves & ~exits, Predecessors(self.system).attract(exits, self.inner)[1], policy)
        return policy
