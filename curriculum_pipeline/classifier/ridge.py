"""Ridge regression over a document's distinct tokens. It uses the order of the scores, which fastText ignores.

A token's weight is a part of its own plus a linear function of its pretrained vector, so that a token that no
training document holds still gets one.
"""

from collections.abc import Sequence

import numba
import numpy as np
from scipy.sparse.linalg import LinearOperator, lsqr

from curriculum_pipeline.classifier import pretrained
from curriculum_pipeline.ragged import Array, Ragged

PENALTY = 1.2
VECTOR_WEIGHT = 0.08
ITERATIONS = 50


def ridge_weights(words: Sequence[Ragged], documents: Array, targets: Array, penalty: float = PENALTY) -> Array:
    """One weight per token, fitted to the chosen documents. A document's words may be split among several lists."""
    vectors = pretrained.vectors() * VECTOR_WEIGHT
    tokens, dimensions = vectors.shape
    documents = np.sort(documents)
    scale = 1 / np.sqrt(sum(part.lengths[documents] for part in words) + 1)

    def spread(amounts: Array) -> Array:
        return np.sum([_spread(amounts, part.values, part.offsets, documents, tokens) for part in words], 0)

    rarity = np.sqrt(np.log((len(documents) + 2) / (spread(np.ones(len(documents))) + 1)))

    def expand(parameters: Array) -> Array:
        return rarity * parameters[:tokens] + vectors @ parameters[tokens:].astype(np.float32)

    def forward(parameters: Array) -> Array:
        weights = expand(parameters)
        return scale * sum(_collect(weights, part.values, part.offsets, documents) for part in words)

    def backward(errors: Array) -> Array:
        gradient = spread(errors * scale)
        return np.concatenate([rarity * gradient, gradient.astype(np.float32) @ vectors])

    design = LinearOperator((len(documents), tokens + dimensions), forward, backward, dtype=np.float64)
    centred = targets[documents] - targets.mean()
    return expand(lsqr(design, centred, damp=penalty**0.5, atol=1e-4, btol=1e-4, iter_lim=ITERATIONS)[0])


# A sparse matrix would do what these two do, in four times the memory.
@numba.njit(cache=True, nogil=True)
def _collect(weights: Array, words: Array, offsets: Array, documents: Array) -> Array:
    sums = np.empty(len(documents))
    for at, document in enumerate(documents):
        total = 0.0
        for token in words[offsets[document] : offsets[document + 1]]:
            total += weights[token]
        sums[at] = total
    return sums


@numba.njit(cache=True, nogil=True)
def _spread(amounts: Array, words: Array, offsets: Array, documents: Array, tokens: int) -> Array:
    sums = np.zeros(tokens)
    for at, document in enumerate(documents):
        amount = amounts[at]
        for token in words[offsets[document] : offsets[document + 1]]:
            sums[token] += amount
    return sums
