"""How close one set of labels is to another."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from curriculum_pipeline.classifier.intervals import detailed_agreement
from curriculum_pipeline.labeling.labels import LabelSet
from curriculum_pipeline.labeling.prompts import Document


def compare(given: LabelSet, reference: LabelSet, documents: Sequence[Document]) -> dict[str, Any]:
    """The classifier's figures of agreement on those documents that both label, and how many `given` left out."""
    known = [document for document in documents if document[0] in reference.by_id]
    both = [document for document in known if document[0] in given.by_id]
    labels = [label for _, label in given.pair(both)]
    junk = np.array([label.junk for label in labels]) if given.has_junk else None
    scores = np.array([label.score for label in labels])
    figures = detailed_agreement(reference.for_training(both), scores, junk, reference.rubric)
    return figures | {"unlabelled": len(known) - len(both)}
