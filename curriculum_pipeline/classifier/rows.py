"""The layout of a token's row, and what a sum of rows says about a document.

Every model over the words is linear, so each is folded into a few columns of one table. The table has a row for
each token, and a last one for the end-of-line word that fastText adds to every document.
"""

import numpy as np

from curriculum_pipeline.classifier.pooling import pool
from curriculum_pipeline.ragged import Array, Ragged

LEVELS = 11
# fastText's logits for evenly spaced levels of the score, and for not junk and junk.
LEVEL_LOGITS = slice(0, LEVELS)
JUNK_LOGITS = slice(LEVELS, LEVELS + 2)
# A ridge regression's weights for the score and for junk.
RIDGE_SCORE, RIDGE_JUNK = LEVELS + 2, LEVELS + 3
OPINIONS = 4


def outputs(rows: Array, words: Ragged) -> Array:
    """Each column's output for each document. fastText takes a mean; the regression sees vectors of unit length."""
    sums = pool(rows, words) + rows[-1]
    count = (words.lengths + 1).astype(np.float32)[:, None]
    sums[:, :RIDGE_SCORE] /= count
    sums[:, RIDGE_SCORE:] /= np.sqrt(count)
    return sums


def softmax(logits: Array) -> Array:
    odds = np.exp(logits - logits.max(1, keepdims=True))
    return odds / odds.sum(1, keepdims=True)


def opinions(rows: Array, words: Ragged) -> Array:
    """fastText's expected level and log-odds of junk, and the regression's two estimates."""
    values = outputs(rows, words)
    level = (softmax(values[:, LEVEL_LOGITS]) * np.arange(LEVELS, dtype=np.float32)).sum(1)
    return np.column_stack([level, np.diff(values[:, JUNK_LOGITS]), values[:, RIDGE_SCORE], values[:, RIDGE_JUNK]])
