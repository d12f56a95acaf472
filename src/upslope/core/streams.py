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

# A stream is two words: its position, and the address of a tape when draws are enumerated rather than sampled.
POSITION, TAPE = 0, 1
STREAM_BYTES = 16


@inline
def mix(word: Word) -> Word:
    word = (word ^ (word >> Word(30))) * Word(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> Word(27))) * Word(0x94D049BB133111EB)
    return word ^ (word >> Word(31))


@inline
def unit_of(word: Word) -> float:
    """A uniform number in [0, 1) from a position in a stream."""
    return float(np.int64(mix(word) >> Word(11))) * 2.0**-53


@inline
def next_unit(stream: int) -> float:
    words = words_at(stream)
    words[POSITION] += GOLDEN
    return unit_of(words[POSITION])


def seed_sequence(seed: int, *uses: str | int) -> np.random.SeedSequence:
    """Independent randomness for each named use of one seed."""
    require(isinstance(seed, int | np.integer) and seed >= 0, f"seed must be a whole number from 0, not {seed!r}")
    key = [int.from_bytes(use.encode()) if isinstance(use, str) else use for use in uses]
    return np.random.SeedSequence(int(seed), spawn_key=key)


def lane_keys(count: int, seed: int, *uses: str | int) -> Array:
    return seed_sequence(seed, *uses).generate_state(count, np.uint64)


def stratified_counters(count: int, generator: np.random.Generator) -> Array:
    """Counters that put a step's first uniform number in each of `count` equal parts in turn. It is a power of two."""
    shift = Word(count.bit_length() - 1)
    words = (
        np.arange(count, dtype=Word) << (Word(64) - shift) | generator.integers(2**64, size=count, dtype=Word) >> shift
    )
    for bits, factor in ((31, 0x94D049BB133111EB), (27, 0xBF58476D1CE4E5B9), (30, 1)):  # `mix`, backwards
        words = (words ^ words >> Word(bits) ^ words >> Word(2 * bits)) * Word(pow(factor, -1, 2**64))
    return words - GOLDEN - STEP
