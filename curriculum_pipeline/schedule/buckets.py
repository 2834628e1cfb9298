"""Documents that a schedule treats alike share a bucket, so that a plan's size does not grow with the corpus.

A schedule that weighs documents has a bucket for each level of ease and of junk. One that ranks them has a bucket
for each level of difficulty, easiest first.
"""

import numpy as np

from curriculum_pipeline.ragged import Array

EASE_LEVELS, JUNK_LEVELS = 101, 21
BUCKETS = EASE_LEVELS * JUNK_LEVELS
EASE = np.repeat(np.linspace(0, 10, EASE_LEVELS), JUNK_LEVELS)
JUNK = np.tile(np.linspace(0, 1, JUNK_LEVELS), EASE_LEVELS)
LEVELS = 2100  # Thirds and hundredths are whole levels.
RANKED_EASE = 10 * (1 - (np.arange(BUCKETS) + 0.5) / LEVELS)


def weighed_bucket(ease: Array, junk: Array) -> Array:
    """Both run from 0 to 1. A null counts as hardest, and as not junk."""

    def level(values: Array, levels: int) -> Array:
        return np.rint(np.nan_to_num(values.astype(np.float64)).clip(0, 1) * (levels - 1)).astype(np.int16)

    return level(ease, EASE_LEVELS) * JUNK_LEVELS + level(junk, JUNK_LEVELS)


def ranked_bucket(ranks: Array, bands: Array | None = None) -> Array:
    """With fixed bands, each has a third of the levels to itself."""
    levels = LEVELS if bands is None else LEVELS // 3
    level = np.minimum(ranks * levels, levels - 1).astype(np.int16)
    return level if bands is None else (bands * levels + level).astype(np.int16)


def histogram(buckets: Array, weights: Array) -> Array:
    return np.bincount(buckets, weights, BUCKETS)
