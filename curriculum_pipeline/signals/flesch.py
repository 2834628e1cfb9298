"""Flesch Reading Ease as textstat defines it. High is easy.

Syllables come from the CMU dictionary. For a word outside it textstat hyphenates, and this counts vowel groups.
The shipped table holds only the dictionary words that the vowel rule gets wrong, so it stays in the CPU's cache.
"""

from functools import cache

import numba
import numpy as np
from numba.extending import intrinsic

from curriculum_pipeline.ragged import Array, Ragged, read_only
from curriculum_pipeline.signals.characters import GOLDEN, TABLES, decode, members, rolling_hash

ONE = np.uint64(1)
APOSTROPHE = ord("'")
BUCKET_BITS = 17
VOWEL_BITS = np.uint64((1 << 30) - 1)
SYLLABLE_BITS = np.uint64(4)


def flesch_reading_ease(texts: Ragged) -> Array:
    counts = _count(read_only(texts.values), read_only(texts.offsets), *_tables())
    words, sentences, syllables = counts.T
    with np.errstate(invalid="ignore"):
        ease = 206.835 - 1.015 * words / np.maximum(sentences, 1) - 84.6 * syllables / words
    return ease.astype(np.float32)


def alphabet(lower: Array, word: Array, space: Array) -> tuple[Array, Array, Array]:
    """The low bits of a word's hash spell out which of its last letters are vowels, with the very last in bit 1."""
    shifts, codes = rolling_hash(lower, word | members("'"), space)
    vowels = members("aeiouyAEIOUY").astype(np.uint64) << ONE
    return shifts, codes & ~VOWEL_BITS | vowels, space.astype(np.uint8)


@cache
def _tables() -> tuple[Array, ...]:
    with np.load(TABLES) as tables:
        attention = members(".!?'")[:256] | (np.arange(256) > 127)
        return *alphabet(tables["lower"], tables["word"], tables["space"]), attention, tables["syllables"]


@intrinsic
def _ones(_context, value):  # type: ignore[no-untyped-def]
    return value(value), lambda _context, builder, _signature, arguments: builder.ctpop(arguments[0])


@numba.njit(inline="always")
def vowel_groups(word: np.uint64) -> np.uint64:
    """As in hyphenation, a last letter starts no syllable."""
    vowels = word & VOWEL_BITS
    starts = vowels & ~(vowels >> ONE)
    return max(_ones(starts >> np.uint64(2)), ONE)


@numba.njit(inline="always")
def slots(word: np.uint64) -> tuple[np.uint64, np.uint64, np.uint64]:
    """The two places where the table may hold a word, and the tag that it has there."""
    mixed = (word ^ (word >> np.uint64(32))) * GOLDEN
    mask = np.uint64((1 << BUCKET_BITS) - 1)
    tag = (mixed & np.uint64(0xFFFFFFE0)) | (ONE << SYLLABLE_BITS)
    return mixed >> np.uint64(64 - BUCKET_BITS), (mixed >> np.uint64(30)) & mask, tag


@numba.njit(inline="always")
def _syllables(word: np.uint64, table: Array) -> np.uint64:
    first, second, tag = slots(word)
    one, other = np.uint64(table[first]), np.uint64(table[second])
    # Less its tag, the word's own entry is its syllables, and any other is larger than a count can be.
    entry = min(one ^ tag, other ^ tag)
    known = np.uint64(0) - np.uint64(entry >> SYLLABLE_BITS == 0)
    return (entry & known) | (vowel_groups(word) & ~known)


@numba.njit(inline="always")
def _contracts(text: Array, at: np.uint64, stop: np.uint64) -> bool:
    """Whether 't, 's, 'd, 've, 'll or 're starts here. Any other apostrophe is punctuation."""
    first = text[at + ONE] if at + ONE < stop else 0
    second = text[at + ONE + ONE] if at + ONE + ONE < stop else 0
    if first == ord("t") or first == ord("s") or first == ord("d"):
        return True
    return ((first == ord("v") or first == ord("r")) and second == ord("e")) or first == second == ord("l")


@numba.njit(cache=True, nogil=True)
def _count(
    text: Array,
    offsets: Array,
    shifts: Array,
    codes: Array,
    is_space: Array,
    attention: Array,
    table: Array,
) -> Array:
    """Words, sentences and syllables of each document."""
    counts = np.zeros((len(offsets) - 1, 3), np.int64)
    room = (np.diff(offsets).max() if len(counts) else 0) // 2 + 2
    words = np.empty(room, np.uint64)
    for document in range(len(counts)):
        at, stop = np.uint64(offsets[document]), np.uint64(offsets[document + 1])
        word = found = sentence_start = word_at_start = np.uint64(0)
        sentences = 0
        while True:
            point = np.uint64(0)
            while at < stop:
                point = np.uint64(text[at])
                if attention[point]:
                    break
                words[found] = word
                found += np.uint64(is_space[point] & (word != 0))
                word = (word << shifts[point]) + codes[point]
                at += ONE
            words[found] = word
            if at < stop and (point > 127 or point == APOSTROPHE):
                if point > 127:
                    point, at = decode(text, at, stop)
                elif not _contracts(text, at, stop):
                    point = np.uint64(0)
                found += np.uint64(is_space[point] & (word != 0))
                word = (word << shifts[point]) + codes[point]
            else:
                # The word that the last full stop fell in counts again only if it went on after it.
                ended_there = word_at_start != 0 and words[sentence_start] == word_at_start
                sentences += np.int64(found - sentence_start) + (word != 0) - ended_there > 2
                sentence_start, word_at_start = found, word
                if at >= stop:
                    break
            at += ONE
        found += np.uint64(word != 0)
        syllables = np.uint64(0)
        for index in range(found):
            syllables += _syllables(words[index], table)
        counts[document, 0], counts[document, 1], counts[document, 2] = found, sentences, syllables
    return counts
