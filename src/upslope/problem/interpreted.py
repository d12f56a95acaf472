"""The same loops over lanes as `loops`, run by the interpreter on the same random numbers."""

from typing import Any

import numpy as np

from upslope.core.block import Block, open_streams
from upslope.core.layout import Layout
from upslope.core.rng import Rng
from upslope.core.streams import OBSERVE, START, STEP, Word
from upslope.problem.checked import Checked


def lane_rngs(block: Block, purpose: Word) -> list[Rng]:
    open_streams(block.streams, block.counters, purpose)
    return Rng.on_each(block.streams[: block.lanes])


def lane_values(layout: Layout, rows: Any, row: int, lanes: int) -> list[Any]:
    return [layout.build(numbers) for numbers in rows[row, :, :lanes].T.tolist()]


class Interpreter:
    def __init__(self, checked: Checked, layouts: dict[str, Layout]) -> None:
        self.checked, self.layouts = checked, layouts

    def step(self, block: Block, row: int) -> None:
        checked, layout = self.checked, self.layouts["state"]
        states, actions = lane_values(layout, block.states, row, block.lanes), block.actions[row].tolist()
        for lane, rng in enumerate(lane_rngs(block, STEP)):
            state, action = states[lane], actions[lane]
            following, block.rewards[row, lane], block.durations[row, lane] = checked.step(state, action, rng)
            block.states[row + 1, :, lane] = checked.numbers("step", layout, following, state, action)
            if "is_terminal" in checked.methods:
                block.continues[row, lane] = not checked.is_terminal(following)
            if "measures" in self.layouts:
                figures = checked.call("measures", state, action, following)
                block.measures[row, :, lane] = checked.numbers(
                    "measures", self.layouts["measures"], figures, state, action
                )
        block.irregular[0] |= not layout.holds(block.states[row + 1])

    def look(self, block: Block, row: int) -> None:
        checked, states = self.checked, lane_values(self.layouts["state"], block.states, row, block.lanes)
        if "observation" in self.layouts:
            for lane, rng in enumerate(lane_rngs(block, OBSERVE)):
                seen = checked.observe(states[lane], rng)
                block.observations[row, :, lane] = checked.numbers(
                    "observe", self.layouts["observation"], seen, states[lane]
                )
            block.irregular[0] |= not self.layouts["observation"].holds(block.observations[row])
        if "allowed" in checked.methods:
            block.masks[row, :, : block.lanes] = np.array([checked.mask(state) for state in states]).T

    def start(self, block: Block, row: int) -> None:
        for lane, rng in enumerate(lane_rngs(block, START)):
            if block.restarts[lane]:
                state = self.checked.call("start", None, None, rng)
                block.states[row, :, lane] = self.checked.numbers("start", self.layouts["state"], state, None)
                block.restarts[lane] = self.checked.is_terminal(state)
        block.irregular[0] |= not self.layouts["state"].holds(block.states[row])
