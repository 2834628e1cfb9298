"""Simple, then medium, then complex, each shuffled."""

import numpy as np

from curriculum_pipeline.config import OrderSettings
from curriculum_pipeline.ragged import Array
from curriculum_pipeline.schedule.buckets import BUCKETS, LEVELS
from curriculum_pipeline.schedule.strategies.common import Run, Table, in_stages

NAMES = ("simple", "medium", "complex")


def plan(run: Run) -> Table:
    return in_stages(run, dict(zip(NAMES, thirds(run.shares, run.settings) * run.passes, strict=True)))


def thirds(shares: Array, settings: OrderSettings) -> Array:
    """What each of the three classes holds of each bucket. No bucket is in two."""
    edges = np.rint(np.cumsum(settings.stage_shares)[:2] * LEVELS)
    return shares * (np.searchsorted(edges, np.arange(BUCKETS), "right") == np.arange(3)[:, None])
