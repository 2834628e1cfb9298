"""`sorted`. A bucket goes whole to one step, and inside a step documents follow their difficulty."""

import numpy as np

from curriculum_pipeline.schedule.buckets import BUCKETS, LEVELS
from curriculum_pipeline.schedule.strategies.common import Run, Table


def plan(run: Run) -> Table:
    steps = np.arange(BUCKETS) * run.steps // LEVELS
    return Table(run.passes * (steps[:, None] == np.arange(run.steps)), ["sorted"] * run.steps)
