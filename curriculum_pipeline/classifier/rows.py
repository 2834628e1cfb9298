"""The layout of a token's row, and what a sum of rows says about a document.

Every model over the words is linear, so each is folded into a few columns of one table. The table has a row for
each token, and a last one for the end-of-line word that fastText adds to every document.
"""

import numpy as np

from curriculum_pipeline.classifier.exponential import exp
from curriculum_pipeline.classifier.pooling import DistinctTokens, pool
from curriculum_pipeline.ragged import Array, Ragged

LEVELS = 11
# fastText's logits for evenly spaced levels of the score, and its log-odds of junk.
LEVEL_LOGITS, JUNK_LOG_ODDS = slice(0, LEVELS), LEVELS
# Ridge regressions' weights, over the excerpt's words and over all words.
NEAR_SCORE, NEAR_JUNK, WIDE_SCORE, WIDE_JUNK = range(LEVELS + 1, LEVELS + 5)
OPINIONS = 6


def sums_of(rows: Array, words: Ragged) -> tuple[Array, Array]:
    """The sum of each document's rows, the end of line's included, and how many they are."""
    return pool(rows, words) + rows[-1], (words.lengths + 1).astype(np.float32)


def fasttext_outputs(sums: Array, counts: Array) -> tuple[Array, Array]:
    """The probability of each level (a row each) and the log-odds of junk."""
    logits = np.ascontiguousarray(sums[:, LEVEL_LOGITS].T) / counts
    odds = exp(logits - logits.max(0))
    # NumPy's own sum would add a lone document's levels in another order than a batch's.
    return odds / sum(odds), sums[:, JUNK_LOG_ODDS] / counts


def opinions(rows: Array, words: DistinctTokens) -> Array:
    """fastText's expected level and log-odds of junk, then the regressions' four estimates."""
    near, counts = sums_of(rows, words.near)
    wide = near[:, WIDE_SCORE:] + pool(rows, words.far)[:, WIDE_SCORE:]
    chances, junk = fasttext_outputs(near, counts)
    return np.column_stack(
        [
            sum(level * chance for level, chance in enumerate(chances)),
            junk,
            near[:, NEAR_SCORE:WIDE_SCORE] / np.sqrt(counts)[:, None],
            wide / np.sqrt(counts + words.far.lengths.astype(np.float32))[:, None],
        ]
    )
