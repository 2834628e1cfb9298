"""Training a quality model: one ridge regression over several views of a document, fitted together.

On a thousand labels with rare high classes, this beats the stacked design of the learnability model.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, lsqr

from curriculum_pipeline.classifier import pretrained
from curriculum_pipeline.classifier.bags import BUCKETS, Bags, bags_of, ngram_bags, openings
from curriculum_pipeline.classifier.calibration import knots_for
from curriculum_pipeline.classifier.grading import TOPICS, Grading
from curriculum_pipeline.classifier.head import CONSTANT, Head, kernel_basis
from curriculum_pipeline.classifier.rubric import Rubric
from curriculum_pipeline.classifier.surface import STATISTICS
from curriculum_pipeline.ragged import Array, Ragged

# The variance that each view is given before the fit, which sets how freely the regression may use it.
TOKENS, EMBEDDINGS, ALL_TOPICS, KERNEL, NGRAMS = 2.0, 1.0, 1.0, 4.0, 1.0
PENALTY = 3.0
EMPHASIS = np.array([1.5] * TOPICS + [1] * STATISTICS, np.float32)
ITERATIONS = 150
# Enough unseen documents to place the cuts between labels.
CALIBRATION_DOCUMENTS = 10_000


class View(NamedTuple):
    """Sparse features, scaled for the regression."""

    matrix: sparse.csr_array
    scales: Array  # Of each column.

    @classmethod
    def of(cls, pieces: Sequence[sparse.csr_array], variance: float) -> "View":
        matrix = sparse.vstack(pieces, "csr")
        documents, columns = matrix.shape
        rarity = np.log((documents + 2) / (np.bincount(matrix.indices, minlength=columns) + 1))
        spread = (matrix.power(2).sum(0) / documents - matrix.mean(0) ** 2) @ rarity
        return cls(matrix, np.sqrt(rarity * variance / max(spread, 1e-9)).astype(np.float32))


def fit_quality(
    chunks: Sequence[Ragged], surface: Array, scores: Array, fold_of: Array, rubric: Rubric, seed: int, ngrams: bool
) -> tuple[Array, Head, Grading]:
    """The token rows, the head and the grading of a model, from the tokens of the documents in `chunks`."""
    tokenizer, topics = pretrained.tokenizer(), pretrained.topics()
    views = [View.of([_matrix(bags_of(chunk), len(topics)) for chunk in chunks], TOKENS)]
    if ngrams:
        texts = (tokenizer.decode(openings(chunk)) for chunk in chunks)
        views.append(View.of([_matrix(ngram_bags(chunk), BUCKETS) for chunk in texts], NGRAMS))
    bags = views[0].matrix
    vectors = np.hstack(
        [
            table * _scale(bags @ table, share)
            for table, share in ((pretrained.vectors(), EMBEDDINGS), (topics, ALL_TOPICS))
        ]
    )
    features = np.hstack([bags @ topics[:, :TOPICS], surface])
    ranges, centres, basis, kernel = kernel_basis(features, EMPHASIS, np.random.default_rng(seed % (1 << 64)))
    stretch = _scale(kernel, KERNEL)
    dense = np.hstack([bags @ vectors, kernel * stretch], dtype=np.float32)
    means = dense.mean(0)
    design = _design(views, np.column_stack([dense - means, np.full(len(dense), CONSTANT, np.float32)]))

    outputs = np.full(len(scores), np.nan)
    for fold in np.unique(fold_of):
        held = fold_of == fold
        outputs[held] = (design @ _solve(design, scores, ~held))[held]
        if (judged := fold_of <= fold).sum() >= CALIBRATION_DOCUMENTS:
            break
    fitted = _solve(design, scores, np.ones(len(scores), bool))

    *own, shared = np.split(fitted[:-1], np.cumsum([len(view.scales) for view in views]))
    of_vectors, of_kernel = np.split(shared, [vectors.shape[1]])
    rows = np.column_stack([own[0] * views[0].scales + vectors @ of_vectors, topics[:, :TOPICS]])
    weights = np.zeros((2, len(centres) + 1), np.float32)
    weights[0] = [*(basis @ of_kernel * stretch), CONSTANT * fitted[-1] - means @ shared]
    grading = Grading(
        knots_for(outputs[judged], scores[judged], rubric),
        (own[1] * views[1].scales if ngrams else np.zeros(0)).astype(np.float32),
    )
    return np.pad(rows, ((0, 1), (0, 0))).astype(np.float32), Head(ranges, centres, weights), grading


def _matrix(bags: Bags, columns: int) -> sparse.csr_array:
    indices = (bags.tokens.astype(np.int32), bags.offsets.astype(np.int32))
    matrix = sparse.csr_array((bags.weights, *indices), (len(bags.offsets) - 1, columns))
    matrix.sum_duplicates()
    return matrix


def _scale(block: Array, variance: float) -> float:
    return float(np.sqrt(variance / max(block.var(0).sum(), 1e-9)))


def _design(views: Sequence[View], dense: Array) -> LinearOperator:
    """The views and the dense columns, side by side."""
    bounds = np.cumsum([len(view.scales) for view in views])

    def forward(parameters: Array) -> Array:
        *own, shared = np.split(parameters.astype(np.float32), bounds)
        return dense @ shared + sum(view.matrix @ (part * view.scales) for view, part in zip(views, own, strict=True))

    def backward(errors: Array) -> Array:
        errors = errors.astype(np.float32)
        return np.concatenate([*(view.matrix.T @ errors * view.scales for view in views), errors @ dense])

    return LinearOperator((len(dense), bounds[-1] + dense.shape[1]), forward, backward, dtype=np.float64)


def _solve(design: LinearOperator, scores: Array, chosen: Array) -> Array:
    masked = LinearOperator(
        design.shape,
        lambda weights: chosen * (design @ weights),
        lambda errors: design.T @ (chosen * errors),
        dtype=np.float64,
    )
    mean = scores[chosen].mean()
    fitted = lsqr(masked, chosen * (scores - mean), PENALTY**0.5, atol=1e-6, btol=1e-6, iter_lim=ITERATIONS)[0]
    fitted[-1] += mean / CONSTANT
    return fitted
