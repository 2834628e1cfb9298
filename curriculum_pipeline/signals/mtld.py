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
def _link(words: Array, table: Array, bits: int, clock: int, before: Array, after: Array) -> None:
    """For each word, how far back and how far ahead its nearest repeat is. With none, further than the text goes.

    `table` is a hash table that is never cleared. An entry is a tag and a time, and counts only from `clock` on.
    """
    mask, shift, low = np.uint64((1 << bits) - 1), np.uint64(64 - bits), np.uint64(0xFFFFFFFF)
    count, start = np.uint64(len(words)), np.uint64(clock)
    after[:count] = count
    for index in range(count):
        mixed = words[index] * GOLDEN
        slot, tag = mixed >> shift, (words[index] ^ (mixed << np.uint64(bits))) & ~low
        # One comparison, since whether a word is new cannot be predicted: is this another word of the same text?
        while min((table[slot] ^ tag) >> np.uint64(32), ((table[slot] & low) + (low + ONE - start)) >> np.uint64(32)):
            slot = (slot + ONE) & mask
        seen = min((table[slot] & low) - start, count)  # An earlier text's time wraps round.
        table[slot] = tag | (start + index)
        before[index] = after[seen] = np.uint32(index - seen)


@numba.njit(inline="always")
def _factors(gaps: Array) -> float:
    """How often the share of distinct words falls to the threshold, with a fraction for the rest."""
    factors, at = 0.0, 0
    while at < len(gaps):
        length = repeats = 0
        for gap in gaps[at:]:
            repeats += gap <= length
            length += 1
            if 100 * repeats >= (100 - THRESHOLD_PERCENT) * length:
                factors += 1
                break
        else:
            factors += repeats / length / (1 - THRESHOLD_PERCENT / 100)
        at += length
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
    before, after, table = np.empty(len(words), np.uint32), np.empty(len(words), np.uint32), np.empty(0, np.uint64)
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
            if 1 << bits > len(table) or clock + count >= 1 << 32:
                table, clock = np.zeros(1 << bits, np.uint64), 1
            _link(words[:count], table, bits, clock, before, after)
            clock += count
            result[document] = (count / _factors(before[:count]) + count / _factors(after[:count][::-1])) / 2
    return result
