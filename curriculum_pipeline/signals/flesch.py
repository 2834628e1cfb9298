"""Flesch Reading Ease as textstat defines it. High is easy.

Syllables come from the CMU dictionary. For a word outside it textstat hyphenates, and this counts vowel groups.
The shipped table holds only the dictionary words that the vowel rule gets wrong, so it stays in the CPU's cache.
"""

from functools import cache

import numba
import numpy as np
from numba.extending import intrinsic

from curriculum_pipeline.ragged import Array
from curriculum_pipeline.signals.characters import GOLDEN, TABLES
from curriculum_pipeline.signals.words import ONE, VOWEL_BITS, Words

BUCKET_BITS = 17
SYLLABLE_BITS = np.uint64(4)


def flesch_reading_ease(words: Words) -> Array:
    hashes, table, count = words.hashes, _table(), words.hashes.lengths
    syllables, contractions = (
        _count(hashes.values, hashes.offsets, table),
        words.contractions.searchsorted(hashes.offsets),
    )
    syllables += _count(words.spelled, contractions, table) - _count(
        hashes.values[words.contractions], contractions, table
    )
    with np.errstate(invalid="ignore"):
        ease = 206.835 - 1.015 * count / np.maximum(words.sentences, 1) - 84.6 * syllables / count
    return ease.astype(np.float32)


@cache
def _table() -> Array:
    with np.load(TABLES) as tables:
        return tables["syllables"]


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


@numba.njit(cache=True, nogil=True)
def _count(words: Array, offsets: Array, table: Array) -> Array:
    counts = np.zeros(len(offsets) - 1, np.int64)
    for document in range(len(counts)):
        syllables = np.uint64(0)
        for index in range(np.uint64(offsets[document]), np.uint64(offsets[document + 1])):
            syllables += _syllables(words[index], table)
        counts[document] = syllables
    return counts
