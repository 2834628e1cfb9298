"""How close one set of labels is to another."""

import numpy as np
from pydantic import BaseModel
from scipy.stats import spearmanr

from curriculum_pipeline.labeling.labels import Labels
from curriculum_pipeline.labeling.reflection import closeness


class Agreement(BaseModel):
    """A figure that is undefined, such as a correlation with a constant, is None."""

    documents: int
    unlabelled: int
    closeness: float
    """GEPA's score, in which an unlabelled document counts as 0. The other figures leave those out."""
    spearman: float | None
    mean_error: float
    junk_precision: float | None
    junk_recall: float | None


def agreement(given: Labels, reference: Labels) -> Agreement:
    pairs = [(label, reference.by_id[doc_id]) for doc_id, label in given.by_id.items() if doc_id in reference.by_id]
    unlabelled = len(given.unlabelled.keys() & reference.by_id.keys())
    scores, wanted = np.array([(ours.score, theirs.score) for ours, theirs in pairs]).T
    flagged, junk = np.array([(ours.is_junk, theirs.is_junk) for ours, theirs in pairs]).T
    return Agreement(
        documents=len(pairs),
        unlabelled=unlabelled,
        closeness=sum(closeness(*pair, reference.rubric) for pair in pairs) / (len(pairs) + unlabelled),
        spearman=spearmanr(scores, wanted).statistic if np.ptp(scores) and np.ptp(wanted) else None,
        mean_error=np.abs(scores - wanted).mean(),
        junk_precision=junk[flagged].mean() if flagged.any() else None,
        junk_recall=flagged[junk].mean() if junk.any() else None,
    )
