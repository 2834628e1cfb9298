"""How well predictions agree with labels."""

from typing import Any

import numpy as np
from scipy.stats import spearmanr
from sklearn.metrics import average_precision_score, f1_score

from curriculum_pipeline.classifier.grading import label_of
from curriculum_pipeline.classifier.labels import Labels
from curriculum_pipeline.classifier.rubric import JUNK_THRESHOLD, Rubric
from curriculum_pipeline.ragged import Array

FIGURES = {
    "spearman": "Spearman",
    "mean_absolute_error": "mean error",
    "junk_average_precision": "junk AP",
    "junk_precision": "precision",
    "junk_recall": "recall",
}
# A source with fewer documents gets no figures of its own: they would be noise.
MIN_SOURCE = 30


def agreement(labels: Labels, scores: Array, junk: Array | None) -> dict[str, Any]:
    """The count of documents and each of `FIGURES`, which is None where these labels leave it undefined."""
    figures: dict[str, Any] = {"documents": len(labels)} | dict.fromkeys(FIGURES)
    if len(labels):
        figures["mean_absolute_error"] = float(np.abs(scores - labels.scores).mean())
        if np.ptp(scores) and np.ptp(labels.scores):
            figures["spearman"] = float(spearmanr(scores, labels.scores).statistic)
    if junk is not None and labels.junk is not None:
        truth, flagged = labels.junk.astype(bool), junk >= JUNK_THRESHOLD
        if truth.any():
            figures["junk_average_precision"] = float(average_precision_score(truth, junk))
            figures["junk_recall"] = float(flagged[truth].mean())
        if flagged.any():
            figures["junk_precision"] = float(truth[flagged].mean())
    return figures


def breakdown(labels: Labels, scores: Array, junk: Array | None) -> dict[str, Any]:
    """`agreement` over all documents, with that of each sizeable source under `sources`."""
    members: dict[str | None, list[int]] = {}
    for row, source in enumerate(labels.sources or ()):
        members.setdefault(source, []).append(row)
    sources = {
        source: agreement(labels.take(np.array(rows)), scores[rows], None if junk is None else junk[rows])
        for source, rows in sorted(members.items(), key=lambda item: -len(item[1]))
        if source and MIN_SOURCE <= len(rows) < len(labels)
    }
    return agreement(labels, scores, junk) | {"sources": sources}


def class_agreement(truth: Array, scores: Array, rubric: Rubric) -> dict[str, Any]:
    """F1 for each label present, their mean, and F1 for the upper half of the scale: 3 or more, out of 5."""
    truth, predicted = label_of(truth).astype(int), label_of(scores).astype(int)
    present, counts = np.unique(truth, return_counts=True)
    each = f1_score(truth, predicted, labels=present, average=None, zero_division=0)
    high = (rubric.low + rubric.high + 1) // 2
    return {
        "macro_f1": float(each.mean()),
        "classes": {
            str(label): {"documents": int(count), "f1": float(f1)}
            for label, count, f1 in zip(present, counts, each, strict=True)
        },
        "high_label": high,
        "high_f1": float(f1_score(truth >= high, predicted >= high)) if present[-1] >= high else None,
    }
