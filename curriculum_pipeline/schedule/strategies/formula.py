"""The weight by which `anneal` and `resample` favour easy text."""

import numpy as np

from curriculum_pipeline.ragged import Array
from curriculum_pipeline.schedule.buckets import EASE, JUNK
from curriculum_pipeline.schedule.strategies.common import Run


def one_step(run: Run, progress: float, supply: Array) -> Array:
    """The formula's rates, in units of a bucket's even share of a step. Where one runs out, the others make up."""
    base = (EASE + 0.5) / 10.5 * (1 - (1 - run.settings.junk_factor) * JUNK)
    weights = base ** (run.settings.alpha * (1 - progress))
    spent = np.zeros(len(weights), np.bool_)
    while True:
        scale = (1 - (run.shares[spent] * supply[spent]).sum()) / (run.shares * weights)[~spent].sum()
        over = ~spent & (scale * weights > supply)
        if not over.any():
            return np.where(spent, supply, scale * weights)
        spent |= over
