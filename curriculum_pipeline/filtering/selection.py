"""Which documents are kept. One with no score never is."""

import numpy as np

from curriculum_pipeline.ragged import Array


def top_share(scores: Array, tokens: Array, share: float) -> Array:
    """The fewest best documents that hold this share of the tokens. Of equal scores, the earlier wins."""
    order = np.argsort(-scores, kind="stable")
    before = np.cumsum(tokens[order]) - tokens[order]
    kept = np.zeros(len(scores), bool)
    kept[order] = before / max(tokens.sum(), 1) < share
    return kept & ~np.isnan(scores)
