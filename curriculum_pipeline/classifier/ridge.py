"""Ridge regression over a document's distinct tokens. It uses the order of the scores, which fastText ignores.

A token's weight is a part of its own plus a linear function of its pretrained vector, so that a token that no
training document holds still gets one.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, lsqr

from curriculum_pipeline.classifier import pretrained
from curriculum_pipeline.ragged import Array, Ragged

PENALTY = 1.5
VECTOR_WEIGHT = 0.12
ITERATIONS = 60


class Ridge:
    """Trains on chosen documents of one collection."""

    def __init__(self, words: Ragged) -> None:
        self._vectors = pretrained.vectors() * VECTOR_WEIGHT
        values = np.repeat(1 / np.sqrt(words.lengths + 1).astype(np.float32), words.lengths)
        offsets = words.offsets.astype(np.int32 if len(values) < 1 << 31 else np.int64)
        self._bags = csr_array((values, words.values, offsets), (len(words), len(self._vectors)))
        holders = self._bags.T @ np.sqrt(words.lengths + 1).astype(np.float32)
        self._rarity = np.sqrt(np.log((len(words) + 2) / (holders + 1)))

    def weights(self, documents: Array, targets: Array) -> Array:
        """One weight per token. `targets` covers the whole collection."""
        chosen = np.zeros(len(targets), np.float32)
        chosen[documents] = 1
        tokens, dimensions = self._vectors.shape

        def expand(parameters: Array) -> Array:
            parameters = parameters.astype(np.float32)
            return self._rarity * parameters[:tokens] + self._vectors @ parameters[tokens:]

        def backward(errors: Array) -> Array:
            gradient = self._bags.T @ (errors.astype(np.float32) * chosen)
            return np.concatenate([self._rarity * gradient, gradient @ self._vectors])

        design = LinearOperator(
            (len(targets), tokens + dimensions), lambda x: self._bags @ expand(x) * chosen, backward, dtype=np.float32
        )
        centred = (targets - targets.mean()) * chosen
        return expand(lsqr(design, centred, damp=PENALTY**0.5, atol=1e-4, btol=1e-4, iter_lim=ITERATIONS)[0])
