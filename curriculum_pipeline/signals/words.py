"""Words and sentences as textstat finds them: split at white space, in lower case, without punctuation."""

from functools import cache
from typing import NamedTuple

import numba
import numpy as np

from curriculum_pipeline.ragged import Array, Ragged, read_only
from curriculum_pipeline.signals.characters import GOLDEN, TABLES, decode, members, rolling_hash

ONE = np.uint64(1)
APOSTROPHE = ord("'")
VOWEL_BITS = np.uint64((1 << 30) - 1)


class Words(NamedTuple):
    hashes: Ragged  # Blind to apostrophes, whose form and case vary between copies of a text.
    sentences: Array  # Those of three words or more.
    contractions: Array  # Places among the hashes.
    spelled: Array  # Their hashes with the apostrophes, which tell "we're" from "were".


def words_of(texts: Ragged) -> Words:
    hashes, offsets, sentences, places, marks = _split(read_only(texts.values), read_only(texts.offsets), *_tables())
    return Words(Ragged(hashes, offsets), sentences, places, hashes[places] ^ (marks & ~VOWEL_BITS))


def alphabet(lower: Array, word: Array, space: Array) -> tuple[Array, Array, Array]:
    """The low bits of a word's hash spell out which of its last letters are vowels, with the very last in bit 1."""
    shifts, codes = rolling_hash(lower, word, space)
    vowels = members("aeiouyAEIOUY").astype(np.uint64) << ONE
    return shifts, codes & ~VOWEL_BITS | vowels, space.astype(np.uint8)


@cache
def _tables() -> tuple[Array, ...]:
    with np.load(TABLES) as tables:
        attention = members(".!?'")[:256] | (np.arange(256) > 127)
        return *alphabet(tables["lower"], tables["word"], tables["space"]), attention


@numba.njit(inline="always")
def _contracts(text: Array, at: np.uint64, stop: np.uint64) -> bool:
    """Whether 't, 's, 'd, 've, 'll or 're starts here. Any other apostrophe is punctuation."""
    first = text[at + ONE] if at + ONE < stop else 0
    second = text[at + ONE + ONE] if at + ONE + ONE < stop else 0
    if first == ord("t") or first == ord("s") or first == ord("d"):
        return True
    return ((first == ord("v") or first == ord("r")) and second == ord("e")) or first == second == ord("l")


@numba.njit(cache=True, nogil=True)
def _split(
    text: Array, offsets: Array, shifts: Array, codes: Array, is_space: Array, attention: Array
) -> tuple[Array, ...]:
    # Buffers for the worst case would be so large that the allocator mapped them afresh for each batch.
    spaces = apostrophes = 0
    for index in range(np.uint64(len(text))):
        spaces += (text[index] <= ord(" ")) | (text[index] >= 0xC0)
        apostrophes += text[index] == APOSTROPHE
    places, marks, marked = np.empty(apostrophes, np.int64), np.empty(apostrophes, np.uint64), 0
    words = np.empty(spaces + len(offsets), np.uint64)
    bounds, sentences = np.zeros(len(offsets), np.int64), np.zeros(len(offsets) - 1, np.int64)
    found = np.uint64(0)
    for document in range(len(sentences)):
        at, stop = np.uint64(offsets[document]), np.uint64(offsets[document + 1])
        word = word_at_start = np.uint64(0)
        sentence_start = found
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
            if at < stop and point == APOSTROPHE:
                if _contracts(text, at, stop):
                    if not marked or places[marked - 1] != np.int64(found):
                        places[marked], marks[marked] = found, 0
                        marked += 1
                    marks[marked - 1] += (word + ONE) * GOLDEN
            elif at < stop and point > 127:
                point, at = decode(text, at, stop)
                found += np.uint64(is_space[point] & (word != 0))
                word = (word << shifts[point]) + codes[point]
            else:
                # The word that the last full stop fell in counts again only if it went on after it.
                ended_there = word_at_start != 0 and words[sentence_start] == word_at_start
                sentences[document] += np.int64(found - sentence_start) + (word != 0) - ended_there > 2
                sentence_start, word_at_start = found, word
                if at >= stop:
                    break
            at += ONE
        found += np.uint64(word != 0)
        bounds[document + 1] = found
    return words[:found], bounds, sentences, places[:marked], marks[:marked]
