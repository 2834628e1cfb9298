"""Scoring with a quality model: one regression, whose output is stretched so that rounding it gives the label."""

from typing import NamedTuple

import numpy as np

from curriculum_pipeline.classifier.bags import bags_of, ngram_sums, openings
from curriculum_pipeline.classifier.head import Head
from curriculum_pipeline.classifier.pooling import WIDTH
from curriculum_pipeline.ragged import Array, Ragged
from curriculum_pipeline.tokenizer import Tokenizer

# A token's row holds its weight in the regression, then its place among the leading topics.
TOPICS = WIDTH - 1


class Grading(NamedTuple):
    # Two rising rows: outputs of the regression, and the scores that they stand for.
    knots: Array
    # A weight for each bucket of character n-grams, or none.
    ngrams: Array

    def score(self, rows: Array, head: Head, tokenizer: Tokenizer, tokens: Ragged, surface: Array) -> Array:
        sums = bags_of(tokens).times(rows)
        outputs = sums[:, 0] + head.apply(np.hstack([sums[:, 1:], surface]))[0]
        if len(self.ngrams):
            outputs += ngram_sums(tokenizer.decode(openings(tokens)), self.ngrams)
        return np.interp(outputs, *self.knots).astype(np.float32)


def label_of(scores: Array) -> Array:
    """The nearest whole number. A half goes up, so that a label of 3 or more is a score of 2.5 or more."""
    return np.floor(np.asarray(scores, np.float64) + 0.5)
