"""The user's own rule: a function, compiled where possible, or an object with `reset` and `act`."""

import copy
import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from upslope.compiler.build import Loop, Parts, Reads, Writes, compile_loop, read_data
from upslope.compiler.rewrite import call_naming
from upslope.core.blame import describe, place_of
from upslope.core.block import Block, open_stream
from upslope.core.errors import PolicyError, ProblemError
from upslope.core.pinned import Doubles3, Flags1, Ints1, aligned_zeros, unpin
from upslope.core.routine import FAILED, OK
from upslope.core.streams import ACT, NEXT_STEP
from upslope.problem.checked import brief
from upslope.problem.interpreted import lane_rngs, lane_values
from upslope.problem.trusted import Trusted
from upslope.problem.world import World
from upslope.simulation.actors.seat import Actor, Seat

_EXTRAS = ("allowed", "problem", "rng")


class _Ruling(NamedTuple):
    sizes: Ints1
    chosen: Doubles3
    allowed: Flags1


def _rule_loop(parts: Any) -> Loop:
    def rule(data: int, address: int, row: int) -> int:
        extra, problem = read_data(data)
        block, work = unpin(Block, address), unpin(_Ruling, extra)
        if block.irregular[0]:
            return FAILED
        for lane in range(block.lanes):
            if parts.takes_allowed:
                for other in range(len(work.allowed)):
                    work.allowed[other] = block.masks[row, other, lane]
            seen = parts.read_observation(block.observations, row, lane)
            rng = open_stream(block.streams, block.counters, lane, ACT)
            action = call_naming(parts.rule, seen, allowed=work.allowed, problem=problem, rng=rng)
            parts.write_action(work.chosen, 0, 0, action)
            index = 0
            for choice in range(len(work.sizes)):
                part = work.chosen[0, choice, 0]
                if not (0 <= part < work.sizes[choice] and part == int(part)):
                    return FAILED
                index = index * work.sizes[choice] + int(part)
            if not block.masks[row, index, lane]:
                return FAILED
            block.actions[row, lane] = index
        return OK

    return rule


def _extras_of(function: Any, name: str, first: int = 1) -> list[str]:
    """Which of the optional arguments a function names, after its `first` positional ones."""
    signature = inspect.signature(function)
    extras = [extra for extra in _EXTRAS if extra in list(signature.parameters)[first:]]
    try:
        signature.bind(*range(first), **dict.fromkeys(extras))
    except TypeError:
        takes = f"{'the observation, then ' if first else ''}any of allowed, problem and rng"
        raise PolicyError(f"the rule {name} may take only {takes}\n{place_of(function)}") from None
    return extras


class Interpreted:
    """Runs a rule on the lanes of one block. A rule with memory is copied for each lane and reset for each episode."""

    def __init__(self, world: World, rule: Any, lanes: int) -> None:
        self.world, self.name, self.remembers = world, name_of(rule), has_memory(rule)
        self.rules = (
            [self._guarded(lambda: _own_copy(rule), rule, None) for _ in range(lanes)]
            if self.remembers
            else [rule] * lanes
        )
        self.acts = [rule.act if self.remembers else rule for rule in self.rules]
        self.extras = _extras_of(self.acts[0], self.name)
        self.expected = np.zeros(lanes, np.uint64)  # a lane's counter jumps when a new episode begins

    def _shown(self, seen: Any) -> str:
        return self.world.spaces.describe_given(seen) if self.world.spaces.labels else brief(seen)

    def _guarded(self, call: Callable[[], Any], function: Any, seen: Any) -> Any:
        try:
            return call()
        except Exception as error:
            situation = "" if seen is None else f"\n  at observation {self._shown(seen)}"
            raise ProblemError(f"the rule {self.name} failed: {describe(error, function)}{situation}") from error

    def _call(self, function: Any, seen: Any, extras: list[str], offered: dict[str, Any]) -> Any:
        arguments = () if seen is None else (seen,)
        return self._guarded(lambda: function(*arguments, **{name: offered[name] for name in extras}), function, seen)

    def __call__(self, block: Block, row: int) -> None:
        actions, masks = self.world.spaces.actions, block.masks[row].T.astype(bool)
        observations = lane_values(self.world.spaces.observation, block.observations, row, block.lanes)
        if self.world.spaces.offers:  # A table's rule gets the label: an index would never equal "worn", in silence.
            observations = [self.world.spaces.labels[index] for index in observations]
        fresh, self.expected = self.expected != block.counters[: block.lanes], block.counters[: block.lanes] + NEXT_STEP
        for lane, (seen, rng) in enumerate(zip(observations, lane_rngs(block, ACT), strict=True)):
            offered = {"allowed": masks[lane], "problem": self.world.problem, "rng": rng}
            if self.remembers and fresh[lane] and (reset := getattr(self.rules[lane], "reset", None)):
                self._call(reset, None, _extras_of(reset, self.name, first=0), offered)
            action = self._call(self.acts[lane], seen, self.extras, offered)
            try:
                if actions.continuous:
                    block.controls[row, :, lane] = actions.controls(action)
                    continue
                block.actions[row, lane] = index = actions.index(action)
                if not block.masks[row, index, lane]:
                    raise ValueError(
                        f"action {actions.names[index]} is not allowed there; name `allowed` to get the mask"
                    )
            except ValueError as error:
                where = f"{place_of(self.acts[lane])}\n  at observation {self._shown(seen)}"
                raise ProblemError(f"the rule {self.name} chose wrongly: {error}\n{where}") from None


def has_memory(rule: Any) -> bool:
    return hasattr(rule, "act")


def name_of(rule: Any) -> str:
    return getattr(rule, "__name__", type(rule).__name__)


def _own_copy(rule: Any) -> Any:
    return rule() if inspect.isclass(rule) else copy.deepcopy(rule)


def rule_actor(world: World, rule: Any) -> Actor:
    actions, trusted = world.spaces.actions, Trusted(name_of(rule), rule)

    def workspace() -> _Ruling:
        chosen = aligned_zeros((1, len(actions.sizes), 1), np.float64)
        return _Ruling(np.array(actions.sizes), chosen, aligned_zeros((len(actions),), np.bool_))

    # Beside a foreign simulator, compiling would gain nothing; and a table's labels are text.
    if not has_memory(rule) and world.placeable and not world.spaces.offers:
        extras = _extras_of(rule, name_of(rule))
        parts = Parts(
            read_observation=Reads(world.spaces.observation),
            write_action=Writes(actions.layout),
            rule=rule,
            takes_allowed="allowed" in extras,
        )
        strings = {name: index for labels in actions.labels for index, name in enumerate(labels) if not name.isdigit()}
        sample = world.looked_at_samples()
        try:
            Interpreted(world, rule, sample.lanes)(sample, 0)
        except ProblemError:  # Random play goes where a rule may never, but the first sample is a start.
            sample = sample._replace(lanes=1)
        trusted.compile(
            lambda: compile_loop(_rule_loop, parts, world.problem, strings),
            workspace(),
            Interpreted(world, rule, sample.lanes),
            sample,
            [sample.actions],
        )

    def seat(block: Block, learning: bool) -> Seat:
        return Seat([trusted.bind(workspace(), Interpreted(world, rule, block.lanes))])

    return Actor(seat, trusted.compiled is not None)
