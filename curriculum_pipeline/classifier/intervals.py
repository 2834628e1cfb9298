"""Agreement with its uncertainty, and where the disagreement lies."""

from typing import Any

import numpy as np
from scipy.stats import binomtest, rankdata

from curriculum_pipeline.classifier.evaluate import agreement
from curriculum_pipeline.classifier.labels import Labels
from curriculum_pipeline.classifier.rubric import JUNK_THRESHOLD, Rubric
from curriculum_pipeline.ragged import Array

RESAMPLES = 1000
# Resampling fewer documents gives intervals that are far too narrow.
FEWEST_TO_RESAMPLE = 10


def detailed_agreement(labels: Labels, scores: Array, junk: Array | None, rubric: Rubric) -> dict[str, Any]:
    """`agreement`, with 95% `intervals` and `confusion` matrices, whose rows are the labels from low to high.

    Scores get a percentile bootstrap. Junk gets Wilson's interval, which holds with few junk documents too.
    """
    intervals = _resampled(labels.scores, scores) if len(labels) >= FEWEST_TO_RESAMPLE else {}
    levels = (np.floor(values + 0.5) - rubric.low for values in (labels.scores, scores))
    confusion = {"score": _counts(rubric.high - rubric.low + 1, *levels)}
    if junk is not None and labels.junk is not None:
        confusion["junk"] = (_, wrong), (missed, found) = _counts(2, labels.junk, junk >= JUNK_THRESHOLD)
        for name, total in (("junk_precision", found + wrong), ("junk_recall", found + missed)):
            if total:
                intervals[name] = list(map(float, binomtest(found, total).proportion_ci(method="wilson")))
    return agreement(labels, scores, junk) | {"intervals": intervals, "confusion": confusion}


def _resampled(truth: Array, scores: Array) -> dict[str, list[float]]:
    rows = np.random.default_rng(0).integers(len(truth), size=(RESAMPLES, len(truth)))
    first, second = (rankdata(values[rows], axis=1) - (len(truth) + 1) / 2 for values in (truth, scores))
    spread = np.sqrt((first**2).sum(1) * (second**2).sum(1))
    draws = {
        "spearman": (first * second).sum(1)[spread > 0] / spread[spread > 0],
        "mean_absolute_error": np.abs(scores - truth)[rows].mean(1),
    }
    return {name: np.percentile(values, [2.5, 97.5]).tolist() for name, values in draws.items() if len(values)}


def _counts(size: int, *sides: Array) -> list[list[int]]:
    counts = np.zeros((size, size), int)
    np.add.at(counts, tuple(side.astype(int) for side in sides), 1)
    return counts.tolist()
