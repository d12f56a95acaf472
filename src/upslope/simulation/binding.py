"""Turns a form of policy into a policy for one problem, using a short run of random play."""

import dataclasses
from typing import Any

import numpy as np

from upslope.core.arrays import Floats
from upslope.core.errors import PolicyError, require, unknown
from upslope.core.streams import seed_sequence
from upslope.functions.basis import Basis
from upslope.functions.families import FAMILIES, Domain, Family, basis_on
from upslope.functions.network import initial_parameters, parameter_count, standardising
from upslope.model.table import Model
from upslope.policy.base import Policy
from upslope.policy.basis import BasisPolicy
from upslope.policy.features import FeatureCalls, FeaturePolicy
from upslope.policy.forms import Features, Linear, Network, Table
from upslope.policy.gaussian import network_policy
from upslope.policy.network import NetworkPolicy
from upslope.policy.table import TablePolicy, uniform_policy
from upslope.problem.world import World
from upslope.simulation.actors.features import feature_layout
from upslope.simulation.actors.registry import actor_for
from upslope.simulation.group import Group
from upslope.simulation.lanes import Lanes
from upslope.simulation.meter import Meter

FORMS: dict[str, Any] = {"network": Network, "linear": Linear, "table": Table, **FAMILIES}
MAX_PARAMETERS = 100_000
_PILOT_LANES, _PILOT_NUMBERS = 32, 1 << 22


def bind(world: World, form: Any, seed: int = 0, meter: Meter | None = None) -> Policy:
    """A form, or its name, as an untrained policy. A policy is checked, and made stochastic so that it can learn."""
    if isinstance(form, Policy):
        form.spaces.check_fits(world.spaces)
        form = form.bare() if isinstance(form, NetworkPolicy) else form
        return dataclasses.replace(form, spaces=world.spaces, deterministic=False)
    if isinstance(form, str):
        if form == "uniform":
            return uniform_policy(world.spaces)
        require(form in FORMS, unknown("policy", form, FORMS))
        form = FORMS[form]()
    if isinstance(form, Features):
        count = len(feature_layout(world, FeatureCalls(form, world.problem, world.spaces)).kinds)
        parameters: Any = np.zeros(count) if form.parameters is None else form.parameters
        return FeaturePolicy(world.spaces, parameters, form, count, world.problem)
    if isinstance(form, Family | Basis):
        basis = basis_on(domain_of(world, seed, meter), form)
        check_size(count := basis.count * len(world.spaces.actions))
        return BasisPolicy(world.spaces, np.zeros(count), basis)
    require(isinstance(form, Network) or not world.spaces.actions.continuous, "continuous actions need a network")
    if not isinstance(form, Network | Table):
        raise PolicyError(f"{form!r} has no parameters to learn: use up.Network, up.Linear, up.Table or up.Features")
    seen, actions = random_play(world, seed, meter or Meter()), len(world.spaces.actions)
    if isinstance(form, Table):
        observations = np.unique(seen, axis=0)
        recurring = len(observations) < len(seen) / 2 or (observations == np.rint(observations)).all()
        require(recurring, "a table cannot learn observations that hardly ever recur: use a network")
        check_size((len(observations) + 1) * actions)
        return TablePolicy(world.spaces, np.zeros((len(observations) + 1) * actions), observations)
    widths = (len(world.spaces.picks), *form.layers, world.spaces.actions.outputs)
    check_size(parameter_count(widths))
    parameters = initial_parameters(widths, np.random.default_rng(seed_sequence(seed, "network")))
    return network_policy(world.spaces, parameters, form.layers, *standardising(world.spaces.inputs(seen)))


def domain_of(world: World, seed: int = 0, meter: Meter | None = None) -> Domain:
    """What a family of features needs to know: the problem's bounds, and all observations or a sample of them."""
    seen = (
        world.problem.seen.observations
        if isinstance(world.problem, Model)
        else random_play(world, seed, meter or Meter())
    )
    return Domain(world.spaces.observation, seen, None if world.observed else world.bounds, world.problem, seed)


def check_size(count: int) -> None:
    require(
        count <= MAX_PARAMETERS,
        f"this policy has {count:,} parameters, over the limit of {MAX_PARAMETERS:,}: choose a smaller form",
    )


def random_play(world: World, seed: int, meter: Meter) -> Floats:
    """Observations under uniformly random actions. It takes a small share of any budget, and always completes."""
    rows = min(512 if world.compiled else 64, _PILOT_NUMBERS // (_PILOT_LANES * len(world.spaces.observation.kinds)))
    rows = max(1, int(min(rows, meter.steps_left / (10 * _PILOT_LANES))))
    meter.steps += rows * _PILOT_LANES
    lanes = Lanes(world, actor_for(world, uniform_policy(world.spaces)), _PILOT_LANES, seed, "pilot", threads=1)
    return np.concatenate(lanes.each(observe, rows))


def observe(group: Group, rows: int, field: str = "observations") -> Floats:
    """The observations, or the states, that the next steps reach, one in each row."""
    seen, block = [], group.block
    while rows:
        count = min(rows, len(block.actions))
        group.roll(count)
        seen.append(np.concatenate(getattr(block, field)[1 : count + 1, :, : block.lanes].transpose(0, 2, 1)))
        rows -= count
    return np.concatenate(seen)
