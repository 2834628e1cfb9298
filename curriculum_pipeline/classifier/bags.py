"""A document as a weighted bag of its tokens, or of its character n-grams."""

from typing import NamedTuple

import numba
import numpy as np

from curriculum_pipeline.classifier.pooling import WIDTH
from curriculum_pipeline.ragged import Array, Ragged, read_only

# Reading further made cross-validated accuracy worse: a labeler sees only the start of a page.
OPENING = 512
OPENING_BYTES = 1536
SHORTEST, LONGEST = 3, 5
BUCKET_BITS = 18
BUCKETS = 1 << BUCKET_BITS


class Bags(NamedTuple):
    """A sparse matrix with a row for each document."""

    weights: Array
    tokens: Array
    offsets: Array

    def times(self, table: Array) -> Array:
        """The product with a float32 table of `WIDTH` columns, which must have a row for every token."""
        return _times(self.weights, self.tokens, self.offsets, read_only(table))


def bags_of(tokens: Ragged, opening: int = OPENING) -> Bags:
    """A token weighs the root of its count. A bag is divided by its total to the power 3/4, so length counts a bit."""
    return Bags(*_count(read_only(tokens.values), read_only(tokens.offsets), opening))


def openings(tokens: Ragged) -> Ragged:
    return tokens.take(np.arange(len(tokens)), np.minimum(tokens.lengths, OPENING))


def ngram_bags(texts: Ragged) -> Bags:
    """Every run of 3 to 5 bytes in each text's opening, hashed to a bucket. Repeats are listed again."""
    buckets, offsets = _ngrams(read_only(texts.values), read_only(texts.offsets))
    return Bags(np.repeat(_ngram_scale(texts), np.diff(offsets)), buckets, offsets)


def ngram_sums(texts: Ragged, weights: Array) -> Array:
    """`ngram_bags(texts)` times a weight for each bucket, without making the bags."""
    return _sum_ngrams(read_only(texts.values), read_only(texts.offsets), read_only(weights)) * _ngram_scale(texts)


def _ngram_scale(texts: Ragged) -> Array:
    return 1 / np.sqrt(texts.lengths.clip(1, OPENING_BYTES).astype(np.float32))


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _count(tokens: Array, offsets: Array, opening: int) -> tuple[Array, Array, Array]:
    most = min(len(tokens), opening * (len(offsets) - 1))
    weights, kept, bounds = np.empty(most, np.float32), np.empty(most, np.uint16), np.zeros(len(offsets), np.int64)
    counts, roots = np.zeros(1 << 16, np.uint16), np.sqrt(np.arange(opening + 1).astype(np.float32))
    for document in range(len(offsets) - 1):
        start = stop = np.uint64(bounds[document])
        for token in tokens[offsets[document] : offsets[document + 1]][:opening]:
            kept[stop] = token
            stop += np.uint64(counts[token] == 0)
            counts[token] += 1
        total = np.float32(0)
        for at in range(start, stop):
            weights[at] = roots[counts[kept[at]]]
            counts[kept[at]] = 0
            total += weights[at]
        scale = np.sqrt(np.sqrt(total)) / total
        for at in range(start, stop):
            weights[at] *= scale
        bounds[document + 1] = stop
    return weights[: bounds[-1]], kept[: bounds[-1]], bounds


@numba.njit(cache=True, nogil=True)
def _times(weights: Array, tokens: Array, offsets: Array, table: Array) -> Array:
    sums = np.zeros((len(offsets) - 1, WIDTH), np.float32)
    for document in range(len(sums)):
        total = sums[document]
        for at in range(np.uint64(offsets[document]), np.uint64(offsets[document + 1])):
            row, weight = table[tokens[at]], weights[at]
            for column in range(len(row)):
                total[column] += weight * row[column]
    return sums


@numba.njit(inline="always")
def _bucket(window: int, length: int) -> int:
    """Of the last `length` bytes of the window. The shift drops the others, and the sum tells lengths apart."""
    ngram = (window << np.uint64(64 - 8 * length) >> np.uint64(24)) + np.uint64(length << 40)
    return (ngram * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(64 - BUCKET_BITS)  # type: ignore[return-value]


@numba.njit(cache=True, nogil=True)
def _ngrams(texts: Array, offsets: Array) -> tuple[Array, Array]:
    buckets, bounds = np.empty((LONGEST - SHORTEST + 1) * len(texts), np.int32), np.zeros(len(offsets), np.int64)
    count = 0
    for document in range(len(offsets) - 1):
        window = np.uint64(0)
        for byte in texts[offsets[document] : offsets[document + 1]][:OPENING_BYTES]:
            window = window << np.uint64(8) | np.uint64(byte)
            for length in range(SHORTEST, LONGEST + 1):
                buckets[count] = _bucket(window, length)
                count += 1
        bounds[document + 1] = count
    return buckets[:count], bounds


@numba.njit(cache=True, nogil=True)
def _sum_ngrams(texts: Array, offsets: Array, weights: Array) -> Array:
    sums = np.empty(len(offsets) - 1, np.float32)
    for document in range(len(sums)):
        window, total = np.uint64(0), np.float32(0)
        for byte in texts[offsets[document] : offsets[document + 1]][:OPENING_BYTES]:
            window = window << np.uint64(8) | np.uint64(byte)
            ending_here = np.float32(0)
            for length in range(SHORTEST, LONGEST + 1):
                ending_here += weights[_bucket(window, length)]
            total += ending_here
        sums[document] = total
    return sums
