"""The last stage: a kernel regression from a document's few dozen features to its score and its odds of junk.

The kernel is taken against a fixed number of training documents (Nystrom's method), so neither training nor
scoring grows dearer per document with more labels.
"""

from typing import NamedTuple, Self

import numba
import numpy as np

from curriculum_pipeline.classifier.exponential import sigmoid
from curriculum_pipeline.ragged import Array, read_only

CENTRES = 192
REACH = 6.0
SCORE_PENALTY, JUNK_PENALTY = 0.2, 0.04
NEWTON_STEPS = 12
# The constant feature is large so that the penalty spares its weight.
CONSTANT = 100
BLOCK = 128


class Head(NamedTuple):
    # The least, the greatest and the typical value of each feature, and the factor that scales it.
    ranges: Array
    # One row of scaled features per centre.
    centres: Array
    # For the score and for the log-odds of junk: a weight per centre, then a constant.
    weights: Array

    def apply(self, features: Array) -> Array:
        """The score and the log-odds of junk, as two rows."""
        sums = _weigh(_scaled(features, self.ranges), read_only(self.centres), self.weights[:, :-1].copy())
        return sums + self.weights[:, -1:]

    @classmethod
    def fit(cls, features: Array, emphasis: Array, scores: Array, junk: Array | None, rng: np.random.Generator) -> Self:
        """`emphasis` is how much each feature counts in the distance between two documents."""
        ranges, centres, basis, columns = kernel_basis(features, emphasis, rng)
        design = np.column_stack([columns, np.full(len(features), CONSTANT)])

        fitted = np.zeros((2, design.shape[1]))
        identity = np.eye(design.shape[1])
        fitted[0] = np.linalg.solve(design.T @ design + SCORE_PENALTY * identity, design.T @ scores)
        for _ in range(0 if junk is None else NEWTON_STEPS):
            chance = sigmoid(design @ fitted[1])
            curvature = (design.T * (chance * (1 - chance))) @ design + JUNK_PENALTY * identity
            fitted[1] -= np.linalg.solve(curvature, design.T @ (chance - junk) + JUNK_PENALTY * fitted[1])
        weights = np.column_stack([fitted[:, :-1] @ basis.T, CONSTANT * fitted[:, -1]])
        return cls(ranges, centres, weights.astype(np.float32))


def kernel_basis(features: Array, emphasis: Array, rng: np.random.Generator) -> tuple[Array, Array, Array, Array]:
    """A head's ranges and centres, the map from a regression's weights to the head's, and that regression's columns."""
    known = np.where(np.isnan(features).all(0), 0, features)
    low, typical, high = np.nanpercentile(known, [0.5, 50, 99.5], axis=0)
    spread = np.nanstd(np.clip(known, low, high), axis=0)
    factor = np.divide(emphasis, spread, np.zeros_like(spread), where=spread > 1e-6)
    ranges = np.array([low, high, typical, factor / np.sqrt(REACH * (emphasis**2).sum())], np.float32)

    points = _scaled(features, ranges)
    chosen = rng.permutation(len(points))[:CENTRES]
    centres = points[chosen]
    similarities = _weigh(points, read_only(centres), np.eye(len(centres), dtype=np.float32)).T.astype(np.float64)
    strengths, axes = np.linalg.eigh(similarities[chosen])
    # In this basis a plain penalty is the kernel's norm. The floor bounds the weights, for float32's sake.
    basis = axes / np.sqrt(strengths.clip(1e-4))
    return ranges, centres, basis, similarities @ basis


def _scaled(features: Array, ranges: Array) -> Array:
    """An undefined feature counts as typical."""
    low, high, typical, factor = ranges
    points = (np.minimum(np.maximum(features, low), high) - typical) * factor
    points[np.isnan(points)] = 0
    return points


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _weigh(points: Array, centres: Array, weights: Array) -> Array:
    """`weights @ similarities`, where a point at distance `d` from a centre has similarity `1 / (1 + d^2)^2`.

    The inner loops run over a block of points, so they vectorize without reordering any sum.
    """
    result = np.empty((len(weights), len(points)), np.float32)
    for start in range(0, len(points), BLOCK):
        block = np.ascontiguousarray(points[start : start + BLOCK].T)
        size = block.shape[1]
        similarity, sums = np.empty(size, np.float32), np.zeros((len(weights), size), np.float32)
        for centre in range(len(centres)):
            for at in range(size):
                similarity[at] = 1
            for feature in range(len(block)):
                value = centres[centre, feature]
                for at in range(size):
                    similarity[at] += (block[feature, at] - value) ** 2
            for at in range(size):
                similarity[at] = np.float32(1) / similarity[at] ** 2
            for output in range(len(weights)):
                weight = weights[output, centre]
                for at in range(size):
                    sums[output, at] += weight * similarity[at]
        result[:, start : start + size] = sums
    return result
