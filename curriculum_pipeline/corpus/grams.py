"""Runs of words as 64-bit hashes, and two small summaries of them."""

import numba
import numpy as np

from curriculum_pipeline.ragged import Array, Ragged, offsets_of
from curriculum_pipeline.signals.characters import GOLDEN

GRAM_WORDS, SKETCH_SIZE = 13, 16
BASE = 0xD6E8FEB86659FD93


def grams_of(words: Ragged, size: int = GRAM_WORDS) -> Ragged:
    """Every run of `size` words. A shorter document is one run, unless it has no words."""
    lengths = words.lengths
    offsets = offsets_of(np.where(lengths > 0, np.maximum(lengths - size + 1, 1), 0))
    return Ragged(_roll(words.values, words.offsets, offsets, size, np.uint64(pow(BASE, size, 2**64))), offsets)


def sketch(grams: Ragged) -> Array:
    """A fair sample of each document's grams: 32 bits of the least hash in each of 16 ranges, or 0 if it has none."""
    return _least(grams.values, grams.offsets)


class Sieve:
    """A set of grams that now and then claims one which it does not hold: at most one time in sixteen."""

    def __init__(self, capacity: int) -> None:
        self._bits = np.zeros(1 << min(max(2 * capacity, 1 << 16).bit_length(), 28), np.uint8)

    def add(self, grams: Array) -> None:
        _add(self._bits, grams.astype(np.uint32))

    def may_hold(self, grams: Array) -> Array:
        return _test(self._bits, grams.astype(np.uint32).ravel()).reshape(grams.shape)


@numba.njit(cache=True, nogil=True)
def _roll(words: Array, offsets: Array, bounds: Array, size: int, oldest: np.uint64) -> Array:
    grams = np.empty(bounds[-1], np.uint64)
    for document in range(len(offsets) - 1):
        own, out = words[offsets[document] : offsets[document + 1]], grams[bounds[document] : bounds[document + 1]]
        state, entering = np.uint64(0), own[size:]
        for word in own[:size]:
            state = state * np.uint64(BASE) + word
        for at in range(len(entering)):
            out[at] = state
            state = state * np.uint64(BASE) + (entering[at] - own[at] * oldest)
        if len(out):
            out[-1] = state
        for at in range(len(out)):
            mixed = (out[at] ^ (out[at] >> np.uint64(32))) * GOLDEN
            out[at] = mixed ^ (mixed >> np.uint64(32))
    return grams


@numba.njit(cache=True, nogil=True)
def _least(grams: Array, offsets: Array) -> Array:
    sketches, least = np.empty((len(offsets) - 1, SKETCH_SIZE), np.uint32), np.empty(SKETCH_SIZE, np.uint64)
    for document in range(len(sketches)):
        least[:] = np.uint64(0xFFFFFFFF00000000)
        for at in range(np.uint64(offsets[document]), np.uint64(offsets[document + 1])):
            least[grams[at] >> np.uint64(60)] = min(least[grams[at] >> np.uint64(60)], grams[at])
        for column in range(SKETCH_SIZE):
            sketches[document, column] = least[column]
    return sketches


@numba.njit(cache=True, nogil=True)
def _add(bits: Array, grams: Array) -> None:
    for gram in grams:
        bits[np.uint64(gram >> 3) & np.uint64(len(bits) - 1)] |= 1 << (gram & 7)


@numba.njit(cache=True, nogil=True)
def _test(bits: Array, grams: Array) -> Array:
    held = np.empty(len(grams), np.bool_)
    for at in range(len(grams)):
        held[at] = (bits[np.uint64(grams[at] >> 3) & np.uint64(len(bits) - 1)] >> (grams[at] & 7)) & 1
    return held
