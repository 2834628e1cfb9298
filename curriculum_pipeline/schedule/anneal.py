"""The default schedule: favour easy text, repay what was put off, and end on the plain corpus.

The opening steps take the formula's mix, each as far as the supply allows. The last tenth takes the corpus's mix.
What is left is shared equally by the steps between, which makes the repayment level by construction.
"""

import numpy as np

from curriculum_pipeline.config import OrderSettings
from curriculum_pipeline.ragged import Array
from curriculum_pipeline.schedule.buckets import EASE, JUNK

EASY_FIRST, CATCH_UP, PLAIN = "easy_first", "catch_up", "plain"


def stages(steps: int, fade: float) -> list[str]:
    plain = -(-steps // 10)
    opening = min(int(np.ceil(fade * (steps - 1) - 1e-9)), steps - plain - 1)
    if opening <= 0:  # With no step in which to repay, nothing can be put off.
        return [PLAIN] * steps
    return [EASY_FIRST] * opening + [CATCH_UP] * (steps - opening - plain) + [PLAIN] * plain


def plan(tokens: Array, steps: int, settings: OrderSettings) -> Array:
    """From the tokens in each bucket, the chance that a document of each bucket goes to each step."""
    names = np.array(stages(steps, settings.fade))
    shares = tokens / tokens.sum()
    base = (EASE + 0.5) / 10.5 * (1 - (1 - settings.junk_factor) * JUNK)
    # In units of a bucket's even share of one step.
    rates = np.ones((len(shares), steps))
    supply = np.full(len(shares), float(np.sum(names != PLAIN)))
    for step in np.flatnonzero(names == EASY_FIRST):
        progress = step / (settings.fade * (steps - 1))
        rates[:, step] = _fill(shares, base ** (settings.alpha * (1 - progress)), supply)
        supply -= rates[:, step]
    rates[:, names == CATCH_UP] = supply[:, None] / max(np.sum(names == CATCH_UP), 1)
    return rates / steps


def _fill(shares: Array, weights: Array, supply: Array) -> Array:
    """Rates in proportion to `weights` that make up one step. Where a bucket runs out, the others make up for it."""
    spent = np.zeros(len(shares), np.bool_)
    while True:
        scale = (1 - (shares * supply)[spent].sum()) / (shares * weights)[~spent].sum()
        over = ~spent & (scale * weights > supply)
        if not over.any():
            return np.where(spent, supply, scale * weights)
        spent |= over
