"""Action values from state values, by trying each action in the simulator."""

from typing import NamedTuple

import numpy as np

from upslope.core.arrays import Array, Floats
from upslope.core.block import Block
from upslope.core.draws import ContinuousDraw
from upslope.core.errors import ProblemError, require
from upslope.core.pinned import Doubles1, Pinned, Singles3, Words1, aligned_zeros, unpin
from upslope.core.routine import OK, Routine, call, routine
from upslope.core.streams import lane_keys
from upslope.core.tape import attach_tapes, first_path, next_path, path_probability
from upslope.functions.encoding import Encoder, Encoding
from upslope.problem.world import World

SAMPLES = 32  # of each action, on the same fixed random numbers, when a step cannot be enumerated


class _Trial(NamedTuple):
    step: int
    encode: int
    scratch: int  # a block of one lane
    encoding: Encoding
    tape: int
    keys: Words1
    weights: Doubles1
    gain: float
    discount: float
    scores: Singles3


@routine
def _try_actions(data: int, address: int, row: int) -> int:
    work, block = unpin(_Trial, data), unpin(Block, address)
    trial, features = unpin(Block, work.scratch), work.encoding
    for lane in range(block.lanes):
        for number in range(block.observations.shape[1]):
            trial.states[0, number, 0] = block.observations[row, number, lane]
        reference = np.nan
        for action in range(block.masks.shape[1]):
            trial.actions[0, 0], total, mass = action, 0.0, 0.0
            for sample in range(len(work.keys) if block.masks[row, action, lane] else 0):
                trial.counters[0], more = work.keys[sample], True
                first_path(work.tape)
                while more:
                    status = call(work.step, work.scratch, 0)
                    chance, more, duration = path_probability(work.tape), next_path(work.tape), trial.durations[0, 0]
                    value = 0.0
                    if status == OK and trial.continues[0, 0]:
                        status = call(work.encode, work.scratch, 1)
                        for entry in range(features.columns.shape[1]):
                            value += features.values[0, entry] * work.weights[features.columns[0, entry]]
                    if status != OK:
                        return status
                    kept = work.discount if duration == 1.0 else work.discount**duration
                    total, mass = (
                        total + chance * (trial.rewards[0, 0] - work.gain * duration + kept * value),
                        mass + chance,
                    )
            if mass and np.isnan(reference):
                reference = total / mass  # Scores are float32, so keep only their differences.
            work.scores[0, action, lane] = total / mass - reference if mass else 0.0
    return OK


class Lookahead:
    """Q(s, a) = E[r − gain · duration + discount^duration · V(s′)], less a constant for each state."""

    def __init__(self, world: World, encoder: Encoder, weights: Floats, gain: float, discount: float) -> None:
        require(not world.observed, "lookahead steps from the state, so the policy must see all of it: remove observe")
        self.world, self.encoder, self.figures = world, encoder, (weights, gain, discount)
        self._enumerates = True
        sample = world.looked_at_samples()
        try:
            self.scores(sample.observations[0, :, : sample.lanes].T, sample.masks[0, :, : sample.lanes].T)
        except ProblemError as error:
            if not isinstance(error.__cause__, ContinuousDraw):
                raise
            self._enumerates = False

    def routine(self, block: Block) -> Routine:
        """It writes row 0 of its record's `scores`."""
        scratch = Pinned(trial := self.world.new_block(1, 1))
        tapes = attach_tapes(trial.streams if self._enumerates else trial.streams.copy())
        encoding = self.encoder.new_encoding(trial.states, 1, trial.irregular)
        encode, keys = self.encoder.routine(encoding), lane_keys(1 if self._enumerates else SAMPLES, 0, "lookahead")
        scores = aligned_zeros((1, *block.masks.shape[1:]), np.float32)
        work = _Trial(
            self.world.step.address,
            encode.address,
            scratch.address,
            encoding,
            tapes.ctypes.data,
            keys,
            *self.figures,
            scores,
        )
        return _try_actions(work, keep=(scratch, tapes, encode))

    def scores(self, observations: Floats, masks: Array) -> Floats:
        block = self.world.new_block(1, count := len(masks))
        block.observations[0, :, :count], block.masks[0, :, :count] = observations.T, masks.T
        trial = self.routine(block)
        trial(Pinned(block), 0)
        return trial.record.scores[0, :, :count].T.astype(np.float64)
