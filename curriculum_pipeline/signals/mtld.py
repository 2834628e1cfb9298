"""The measure of textual lexical diversity, as lexicalrichness defines it. Low is easy."""

import string
from functools import cache

import numba
import numpy as np

from curriculum_pipeline.ragged import Array, Ragged, read_only
from curriculum_pipeline.signals.characters import GOLDEN, TABLES, decode, members, rolling_hash

ONE = np.uint64(1)
THRESHOLD_PERCENT = 72


def mtld(texts: Ragged) -> Array:
    return _measure(read_only(texts.values), read_only(texts.offsets), *_tables())


@cache
def _tables() -> tuple[Array, ...]:
    with np.load(TABLES) as tables:
        ignored = members(string.digits + "-–—")
        separators = (tables["space"] | members(string.punctuation)) & ~ignored
        return *rolling_hash(tables["lower"], ~(separators | ignored), separators), separators.astype(np.uint8)


@numba.njit(inline="always")
def _factors(words: Array, seen: Array, seen_at: Array, bits: int, clock: int) -> float:
    """How often the share of distinct words falls to the threshold, with a fraction for the rest.

    `seen` is a hash set that is never cleared: an entry counts only if it is from the current factor.
    """
    mask, shift = np.uint64((1 << bits) - 1), np.uint64(64 - bits)
    factors, distinct, start = 0.0, 0, clock
    for word in words:
        slot = (word * GOLDEN) >> shift
        while (seen_at[slot] >= start) & (seen[slot] != word):
            slot = (slot + ONE) & mask
        distinct += seen_at[slot] < start
        seen[slot], seen_at[slot] = word, clock
        clock += 1
        if 100 * distinct <= THRESHOLD_PERCENT * (clock - start):
            factors, distinct, start = factors + 1, 0, clock
    if clock > start:
        factors += (1 - distinct / (clock - start)) / (1 - THRESHOLD_PERCENT / 100)
    return factors if factors else 1.0


@numba.njit(inline="always")
def _table_bits(words: int) -> int:
    bits = 13
    while 1 << bits < 2 * words:
        bits += 1
    return bits


@numba.njit(cache=True, nogil=True)
def _measure(text: Array, offsets: Array, shifts: Array, codes: Array, separates: Array) -> Array:
    result = np.full(len(offsets) - 1, np.nan, np.float32)
    words = np.empty((np.diff(offsets).max() if len(result) else 0) // 2 + 2, np.uint64)
    seen, seen_at = np.empty(0, np.uint64), np.empty(0, np.int64)
    clock = 1
    for document in range(len(result)):
        at, stop = np.uint64(offsets[document]), np.uint64(offsets[document + 1])
        word = found = np.uint64(0)
        while at < stop:
            point = np.uint64(text[at])
            if point > 127:
                point, at = decode(text, at, stop)
            words[found] = word
            found += np.uint64(separates[point] & (word != 0))
            word = (word << shifts[point]) + codes[point]
            at += ONE
        words[found] = word
        count = np.int64(found) + (word != 0)
        if count:
            bits = _table_bits(count)
            if 1 << bits > len(seen):
                seen, seen_at = np.zeros(1 << bits, np.uint64), np.zeros(1 << bits, np.int64)
            forward = _factors(words[:count], seen, seen_at, bits, clock)
            backward = _factors(words[:count][::-1], seen, seen_at, bits, clock + count)
            clock += 2 * count
            result[document] = (count / forward + count / backward) / 2
    return result
