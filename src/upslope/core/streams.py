"""Random streams: SplitMix64 (Steele, Lea and Flood, 2014), restarted at every step.

A lane's counter moves once a step, and each purpose within the step draws from its own offset of that counter.
Two policies therefore meet the same randomness at the same step, however many numbers each drew before.
"""

import numpy as np

from upslope.core.arrays import Array
from upslope.core.errors import require
from upslope.core.jit import inline
from upslope.core.pinned import words_at

Word = np.uint64

GOLDEN = Word(0x9E3779B97F4A7C15)
NEXT_STEP = Word(0xD1342543DE82EF95)

# Purposes. Any unrelated constants serve; these are the fractional bits of √2, √3, √5, √7 and √11.
STEP = Word(0x6A09E667F3BCC908)
OBSERVE = Word(0xBB67AE8584CAA73B)
START = Word(0x3C6EF372FE94F82B)
ACT = Word(0xA54FF53A5F1D36F1)
SURVIVE = Word(0x510E527FADE682D1)

# A stream is three words: its position; the address of a tape, when draws are enumerated rather than sampled; and a
# fraction of 2⁶⁴ that is added to each draw, and usually 0. Lanes that share a position and hold the fractions i/n draw
# a shifted Korobov lattice, in which every draw falls once in each of n equal parts.
POSITION, TAPE, LATTICE = range(3)
STREAM_WORDS = 3
STREAM_BYTES = 8 * STREAM_WORDS
_KOROBOV = Word(894651)  # Of 6,000 tried, its first six powers have the smallest partial quotients over 2⁴ to 2¹⁹.


@inline
def mix(word: Word) -> Word:
    word = (word ^ (word >> Word(30))) * Word(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> Word(27))) * Word(0x94D049BB133111EB)
    return word ^ (word >> Word(31))


@inline
def _unit(word: Word) -> float:
    return float(np.int64(word >> Word(11))) * 2.0**-53


@inline
def unit_of(word: Word) -> float:
    """A uniform number in [0, 1) from a position in a stream."""
    return _unit(mix(word))


@inline
def next_unit(stream: int) -> float:
    words = words_at(stream)
    words[POSITION] += GOLDEN
    word = mix(words[POSITION]) + words[LATTICE]
    words[LATTICE] *= _KOROBOV
    return _unit(word)


def seed_sequence(seed: int, *uses: str | int) -> np.random.SeedSequence:
    """Independent randomness for each named use of one seed."""
    require(isinstance(seed, int | np.integer) and seed >= 0, f"seed must be a whole number from 0, not {seed!r}")
    key = [int.from_bytes(use.encode()) if isinstance(use, str) else use for use in uses]
    return np.random.SeedSequence(int(seed), spawn_key=key)


def lane_keys(count: int, seed: int, *uses: str | int) -> Array:
    return seed_sequence(seed, *uses).generate_state(count, np.uint64)
