"""The last stage: a kernel regression from a document's few dozen features to its score and its odds of junk.

The kernel is taken against a fixed number of training documents (Nystrom's method), so neither training nor
scoring grows dearer per document with more labels.
"""

from typing import NamedTuple, Self

import numba
import numpy as np

from curriculum_pipeline.ragged import Array, read_only

CENTRES = 256
REACH = 12.0
SCORE_PENALTY, JUNK_PENALTY = 0.2, 0.02
NEWTON_STEPS = 12


class Head(NamedTuple):
    # The least, the greatest and the typical value of each feature, and the factor that scales it.
    ranges: Array
    # One column per centre.
    centres: Array
    # For the score and for the log-odds of junk: a weight per centre, then a constant.
    weights: Array

    def apply(self, features: Array) -> Array:
        """The score and the log-odds of junk, as two rows."""
        return _apply(read_only(features), *map(read_only, self))

    @classmethod
    def fit(cls, features: Array, emphasis: Array, scores: Array, junk: Array | None, rng: np.random.Generator) -> Self:
        """`emphasis` is how much each feature counts in the distance between two documents."""
        known = np.where(np.isnan(features).all(0), 0, features)
        low, typical, high = np.nanpercentile(known, [0.5, 50, 99.5], axis=0)
        spread = np.nanstd(np.clip(known, low, high), axis=0)
        factor = np.divide(emphasis, spread, np.zeros_like(spread), where=spread > 1e-6)
        ranges = np.array([low, high, typical, factor / np.sqrt(REACH * (emphasis**2).sum())], np.float32)

        chosen = features[rng.permutation(len(features))[:CENTRES]]
        centres = np.ascontiguousarray(np.array([_scaled(row, ranges, np.empty_like(row)) for row in chosen]).T)
        strengths, axes = np.linalg.eigh(_similarities(chosen, ranges, centres).astype(np.float64))
        # In this basis a plain penalty is the kernel's norm. The floor bounds the weights, for float32's sake.
        basis = axes / np.sqrt(strengths.clip(1e-4))
        design = np.column_stack([_similarities(features, ranges, centres) @ basis, np.full(len(features), 100)])

        fitted = np.zeros((2, design.shape[1]))
        identity = np.eye(design.shape[1])
        fitted[0] = np.linalg.solve(design.T @ design + SCORE_PENALTY * identity, design.T @ scores)
        for _ in range(0 if junk is None else NEWTON_STEPS):
            chance = sigmoid(design @ fitted[1])
            curvature = (design.T * (chance * (1 - chance))) @ design + JUNK_PENALTY * identity
            fitted[1] -= np.linalg.solve(curvature, design.T @ (chance - junk) + JUNK_PENALTY * fitted[1])
        weights = np.column_stack([fitted[:, :-1] @ basis.T, 100 * fitted[:, -1]])
        return cls(ranges, centres, weights.astype(np.float32))


def sigmoid(log_odds: Array) -> Array:
    return 1 / (1 + np.exp(-log_odds.clip(-30, 30)))


@numba.njit(cache=True, inline="always")
def _scaled(features: Array, ranges: Array, point: Array) -> Array:
    for at, value in enumerate(features):
        low, high, typical, factor = ranges[0, at], ranges[1, at], ranges[2, at], ranges[3, at]
        point[at] = 0 if np.isnan(value) else (min(max(value, low), high) - typical) * factor
    return point


@numba.njit(inline="always", error_model="numpy")
def _compare(point: Array, centres: Array, similarity: Array) -> None:
    """A rational quadratic kernel. The inner loops run over centres, so they vectorize without reordering a sum."""
    similarity[:] = 1
    for at in range(len(point)):
        value, across = point[at], centres[at]
        for centre in range(len(similarity)):
            gap = value - across[centre]
            similarity[centre] += gap * gap
    for centre in range(len(similarity)):
        similarity[centre] = np.float32(1) / (similarity[centre] * similarity[centre])


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _similarities(features: Array, ranges: Array, centres: Array) -> Array:
    result = np.empty((len(features), centres.shape[1]), np.float32)
    point = np.empty(len(centres), np.float32)
    for document in range(len(features)):
        _compare(_scaled(features[document], ranges, point), centres, result[document])
    return result


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _apply(features: Array, ranges: Array, centres: Array, weights: Array) -> Array:
    result = np.empty((2, len(features)), np.float32)
    point, similarity = np.empty(len(centres), np.float32), np.empty(centres.shape[1], np.float32)
    for document in range(len(features)):
        _compare(_scaled(features[document], ranges, point), centres, similarity)
        score, junk = weights[0, -1], weights[1, -1]
        for centre in range(len(similarity)):
            score += weights[0, centre] * similarity[centre]
            junk += weights[1, centre] * similarity[centre]
        result[0, document], result[1, document] = score, junk
    return result
