"""Documents of like ease and junk share a bucket, so that a plan's size does not grow with the corpus."""

import numpy as np

from curriculum_pipeline.classifier.rubric import Rubric
from curriculum_pipeline.ragged import Array

EASE_LEVELS, JUNK_LEVELS = 101, 21
BUCKETS = EASE_LEVELS * JUNK_LEVELS
EASE = np.repeat(np.linspace(0, 10, EASE_LEVELS), JUNK_LEVELS)
JUNK = np.tile(np.linspace(0, 1, JUNK_LEVELS), EASE_LEVELS)


def bucket_of(scores: Array, junk: Array, rubric: Rubric) -> Array:
    """Ease runs from 0 to 10 whatever the rubric's range and direction. A null counts as hardest, and as not junk."""
    ease = (scores.astype(np.float64) - rubric.low) / (rubric.high - rubric.low)
    if rubric.easy_end == "low":
        ease = 1 - ease
    return _level(ease, EASE_LEVELS) * JUNK_LEVELS + _level(junk.astype(np.float64), JUNK_LEVELS)


def _level(values: Array, levels: int) -> Array:
    return np.rint(np.nan_to_num(values).clip(0, 1) * (levels - 1)).astype(np.int64)


def histogram(buckets: Array, weights: Array) -> Array:
    return np.bincount(buckets, weights, BUCKETS)
