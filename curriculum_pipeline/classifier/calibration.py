"""Where one label ends and the next begins.

A regression shrinks toward the mean, so rounding it would almost never give the rare high labels.
"""

import numpy as np

from curriculum_pipeline.classifier.grading import label_of
from curriculum_pipeline.classifier.rubric import Rubric
from curriculum_pipeline.ragged import Array

# Keeps the knots apart, and the scores of one label clear of the next.
GAP = 1e-3


def knots_for(outputs: Array, scores: Array, rubric: Rubric) -> Array:
    """Cut a regression's `outputs` on unseen documents so that each label is as common as it is among `scores`."""
    labels, counts = np.unique(label_of(scores), return_counts=True)
    cuts = np.quantile(outputs, np.cumsum(counts)[:-1] / len(scores))
    # The scale runs on past the outputs that were seen, so that the best documents do not tie.
    margin = 2 * outputs.std() + GAP
    edges = [outputs.min() - margin, *cuts, outputs.max() + margin]
    inputs = np.repeat(edges, 2)[1:-1] + np.arange(2 * len(labels)) * GAP / 100
    targets = np.column_stack([labels - 0.5, labels + 0.5 - GAP]).ravel().clip(rubric.low, rubric.high)
    return np.array([inputs, targets], np.float32)
