"""The thin loops over lanes that are compiled around a problem's methods.

They only notice that something is wrong. The interpreter then repeats the row and finds the words.
"""

from typing import Any, NamedTuple

from upslope.compiler.build import Loop, read_data
from upslope.core.block import Block, open_stream
from upslope.core.pinned import Doubles3, unpin
from upslope.core.routine import FAILED, OK
from upslope.core.streams import OBSERVE, START, STEP


class Menu(NamedTuple):
    actions: Doubles3  # (1, choice, action): the parts of each action


def step_loop(parts: Any) -> Loop:
    def step(data: int, address: int, row: int) -> int:
        extra, problem = read_data(data)
        block, menu = unpin(Block, address), unpin(Menu, extra)
        if block.irregular[0]:
            return FAILED
        for lane in range(block.lanes):
            state = parts.read_state(block.states, row, lane)
            action = parts.read_action(menu.actions, 0, block.actions[row, lane])
            result = problem.step(state, action, open_stream(block.streams, block.counters, lane, STEP))
            parts.write_state(block.states, row + 1, lane, result[0])
            block.rewards[row, lane] = result[1]
            if len(result) != parts.returned or not abs(block.rewards[row, lane]) < 1e300:
                return FAILED
            if parts.timed:
                block.durations[row, lane] = result[2]
                if not 0.0 <= block.durations[row, lane] < 1e300:
                    return FAILED
            if parts.episodic:
                block.continues[row, lane] = 0.0 if problem.is_terminal(result[0]) else 1.0
            if parts.measured:
                parts.write_measures(block.measures, row, lane, problem.measures(state, action, result[0]))
        return OK

    return step


def look_loop(parts: Any) -> Loop:
    def look(data: int, address: int, row: int) -> int:
        extra, problem = read_data(data)
        block, menu = unpin(Block, address), unpin(Menu, extra)
        if block.irregular[0]:
            return FAILED
        for lane in range(block.lanes):
            state = parts.read_state(block.states, row, lane)
            if parts.observes_randomly:
                rng = open_stream(block.streams, block.counters, lane, OBSERVE)
                parts.write_observation(block.observations, row, lane, problem.observe(state, rng))
            elif parts.observes:
                parts.write_observation(block.observations, row, lane, problem.observe(state))
            if parts.masked:
                count = 0
                for action in range(block.masks.shape[1]):
                    allowed = problem.allowed(state, parts.read_action(menu.actions, 0, action)) + 0 != 0
                    block.masks[row, action, lane] = allowed
                    count += allowed
                if count == 0:
                    return FAILED
        return OK

    return look


def start_loop(parts: Any) -> Loop:
    def start(data: int, address: int, row: int) -> int:
        _, problem = read_data(data)
        block = unpin(Block, address)
        for lane in range(block.lanes):
            if block.restarts[lane]:
                state = problem.start(open_stream(block.streams, block.counters, lane, START))
                parts.write_state(block.states, row, lane, state)
                block.restarts[lane] = 0
                if parts.episodic:
                    block.restarts[lane] = problem.is_terminal(state)
        return OK

    return start
