"""From a user's problem to a world."""

import dataclasses
from typing import Any

import numpy as np

from upslope.compiler.build import Parts, Reads, Writes, compile_loop
from upslope.core import clock
from upslope.core.arrays import Floats
from upslope.core.blame import place_of
from upslope.core.errors import ProblemError
from upslope.core.layout import Layout
from upslope.core.routine import Routine
from upslope.problem import loops
from upslope.problem.checked import Checked
from upslope.problem.contract import Problem
from upslope.problem.interpreted import Interpreter
from upslope.problem.misnamed import notice_misnamed
from upslope.problem.probe import Probe
from upslope.problem.spaces import Spaces
from upslope.problem.trusted import Trusted
from upslope.problem.world import World

_SAMPLE_CALLS = 4096  # caps the interpreted calls of `allowed` that check the compiled ones


def prepare(problem: Problem, compiled: bool = True, discount: float | None = None, average: bool = False) -> World:
    with clock.paused():
        checked = Checked(problem)
        notice_misnamed(problem)
        probe = Probe(checked)
        samples = probe.samples[:: max(2, len(probe.samples) * len(checked.actions) // _SAMPLE_CALLS)]
        interpreter = Interpreter(checked, probe.layouts)
        world = _interpreted_world(checked, probe, interpreter, [state for state, _ in samples])
        world = world.with_objective(checked.attribute("discount")).with_objective(discount, average)
        if not compiled:
            return world
        return _Compiler(world, checked, probe, interpreter).compiled_world([action for _, action in samples])


def _interpreted_world(checked: Checked, probe: Probe, interpreter: Interpreter, states: list[Any]) -> World:
    layouts, methods = probe.layouts, checked.methods
    state = layouts["state"]
    return World(
        problem=checked.problem,
        name=checked.name,
        spaces=Spaces(layouts.get("observation", state), checked.actions, masked="allowed" in methods),
        state=state,
        measures=layouts["measures"].names if "measures" in layouts else (),
        observed="observe" in methods,
        timed=bool(checked.timed),
        episodic="is_terminal" in methods,
        step=Routine(interpreted=interpreter.step),
        look=Routine(interpreted=interpreter.look) if methods.keys() & {"observe", "allowed"} else None,
        start=Routine(interpreted=interpreter.start) if probe.random_start else None,
        first_state=None if probe.random_start else np.array(state.flatten(probe.first_state, []), np.float64),
        sample_states=np.array([state.flatten(sample, []) for sample in states], np.float64),
        compiled=False,
        repeatable=probe.repeatable,
        finite=probe.finite,
        bounds=_bounds(checked, state),
    )


def _bounds(checked: Checked, state: Layout) -> Floats | None:
    if (declared := checked.attribute("bounds")) is None:
        return None
    try:
        bounds = np.array(Layout.of(declared).flatten(declared, []), np.float64).reshape(len(state.kinds), 2)
    except ValueError:
        bounds = np.full((1, 2), np.nan)
    if not (np.isfinite(bounds).all() and (bounds[:, 0] <= bounds[:, 1]).all()):
        raise ProblemError(f"{checked.name}.bounds must be a finite (low, high) for each of {', '.join(state.names)}")
    return bounds


class _Compiler:
    def __init__(self, world: World, checked: Checked, probe: Probe, interpreter: Interpreter) -> None:
        self.world, self.checked, self.layouts, self.interpreter = world, checked, probe.layouts, interpreter
        self.sample = world.sample_block()

    def compiled_world(self, sample_actions: list[int]) -> World:
        world, block = self.world, self.sample
        block.actions[0, : block.lanes] = sample_actions
        if not world.repeatable:
            reason = f"equal calls give unequal results, so seeds do not repeat a run\n{place_of(world.problem.step)}"
            Trusted(world.name, None).give_up(
                reason, "draw every random number from rng, and keep all memory in the state"
            )
            return world
        step = self._routine(
            "step",
            loops.step_loop,
            ("step", "is_terminal", "measures"),
            [block.states, block.rewards, block.durations, block.continues, block.measures],
            timed=world.timed,
            returned=2 + world.timed,
            episodic=world.episodic,
            measured=bool(world.measures),
            write_measures=Writes(self.layouts.get("measures", Layout(float)).all_floats()),
        )
        if step is None:
            return world
        look = world.look and self._routine(
            "look",
            loops.look_loop,
            ("allowed", "observe"),
            [block.observations, block.masks],
            masked=world.spaces.masked,
            observes=world.observed,
            observes_randomly=self.checked.observes_randomly,
            write_observation=Writes(world.spaces.observation),
        )
        compiled = look is not None or world.look is None
        start = None
        if compiled and world.start and (world.episodic or world.discount is not None):  # Else it runs once a lane.
            block.restarts[:] = 1
            outputs = [block.states, block.restarts]
            start = self._routine("start", loops.start_loop, ("start", "is_terminal"), outputs, episodic=world.episodic)
        return dataclasses.replace(
            world, step=step, look=look or world.look, start=start or world.start, compiled=compiled
        )

    def _routine(self, role: str, loop: Any, names: tuple[str, ...], outputs: list[Any], **rest: Any) -> Routine | None:
        world, actions = self.world, self.world.spaces.actions
        methods = {name: self.checked.methods[name] for name in names if name in self.checked.methods}
        parts = Parts(
            read_state=Reads(world.state),
            write_state=Writes(world.state),
            read_action=Reads(actions.layout if actions.fields else None),
            methods=tuple(methods),
            **rest,
        )
        first = next(iter(methods))
        trusted, interpreted = Trusted(f"{world.name}.{first}", methods[first]), getattr(self.interpreter, role)
        trusted.compile(lambda: compile_loop(loop, parts, world.problem), world.menu, interpreted, self.sample, outputs)
        return trusted.bind(world.menu, interpreted) if trusted.compiled else None
