"""Whether an arm's loss differs from the baseline's by more than seeds do.

Runs with one seed start from the same weights, so arms are compared seed by seed. With three seeds an arm's own spread
is too rough to go by, so the error is pooled over all arms (a two-way analysis of variance). An arm that varies more
than the others is held to its own spread. Bonferroni's correction covers the several arms.
"""

from typing import Literal

import numpy as np
from pydantic import BaseModel
from scipy import stats

from curriculum_pipeline.ragged import Array

FALSE_ALARMS = 0.05  # For all the arms on one text together.
CLAIMED_SHARE, CLAIMED_POINTS = 0.02, 2.0


class Comparison(BaseModel):
    difference: float  # The arm's loss less the baseline's, in nats.
    margin: float  # Half the width of its confidence interval.
    p: float  # Corrected.
    verdict: Literal["better", "worse", "within noise"]


class Claim(BaseModel):
    """That filtering lowers perplexity by 2%, and by 2 points. A part is met only by a gain that is beyond noise."""

    share_lower: float
    points_lower: float
    share_met: bool
    points_met: bool


def compare(losses: Array) -> list[Comparison]:
    """`losses` has a row for each arm and a column for each seed. Each row is compared with the first."""
    arms, seeds = losses.shape
    freedom = (arms - 1) * (seeds - 1)
    residuals = losses - losses.mean(axis=0) - losses.mean(axis=1, keepdims=True) + losses.mean()
    pooled = 2 * (residuals**2).sum() / freedom
    critical = stats.t.isf(FALSE_ALARMS / 2 / (arms - 1), freedom)
    comparisons = []
    for differences in losses[1:] - losses[0]:
        mean, error = differences.mean(), np.sqrt(max(pooled, differences.var(ddof=1), 1e-24) / seeds)
        comparisons.append(
            Comparison(
                difference=mean,
                margin=critical * error,
                p=min(1, 2 * (arms - 1) * stats.t.sf(abs(mean) / error, freedom)),
                verdict="within noise" if abs(mean) <= critical * error else "better" if mean < 0 else "worse",
            )
        )
    return comparisons


def judge_claim(baseline_loss: float, comparison: Comparison) -> Claim:
    share, real = -np.expm1(comparison.difference), comparison.verdict == "better"
    points = share * np.exp(baseline_loss)
    return Claim(
        share_lower=share,
        points_lower=points,
        share_met=real and bool(share >= CLAIMED_SHARE),
        points_met=real and bool(points >= CLAIMED_POINTS),
    )


def tokens_to_reach(tokens: Array, losses: Array, target: float) -> int | None:
    """Where a curve first falls to `target`, by interpolation."""
    if not len(below := np.flatnonzero(losses <= target)):
        return None
    around = [below[0], max(below[0] - 1, 0)]
    return round(float(np.interp(target, losses[around], tokens[around])))
