"""A seat: one policy's routines and working memory for one block."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from upslope.core.arrays import Array
from upslope.core.block import Block
from upslope.core.pinned import Singles3, aligned_zeros
from upslope.core.routine import Routine


class Scoring(NamedTuple):
    """The score routine sets sums[c, :, lane] = Σ_row signals[c, row, lane] · ∇ log μ(action | observation)."""

    signals: Singles3
    sums: Singles3


@dataclass(frozen=True)
class Seat:
    deciders: list[Routine]  # called in order, they fill in a row's actions
    weights: Array | None = None  # the float32 parameters that the routines read
    scorer: Callable[[Scoring], Routine] | None = None  # its routine takes a count of rows


@dataclass(frozen=True)
class Actor:
    seat: Callable[[Block, bool], Seat]  # takes a block, and whether to keep each row's working memory for scoring
    compiled: bool = True
    footprint: int = 0  # numbers kept for each step
    source: Any = None  # the policy or rule, from which another process can make the same actor


def kept_rows(block: Block, learning: bool) -> int:
    return len(block.actions) if learning else 1


def new_scoring(block: Block, parameters: int) -> Scoring:
    rows, width = block.actions.shape
    return Scoring(aligned_zeros((2, rows, width), np.float32), aligned_zeros((2, parameters, width), np.float32))
