"""Each stage goes over the harder half of the classes before it again. It repeats by design."""

import numpy as np

from curriculum_pipeline.config import OrderSettings
from curriculum_pipeline.ragged import Array
from curriculum_pipeline.schedule.strategies.common import Run, Table, easiest, in_stages
from curriculum_pipeline.schedule.strategies.stages import NAMES, thirds

PARTS = (20, 30, 70)


def plan(run: Run) -> Table:
    return in_stages(run, {name: amounts * run.passes for name, amounts in _one_pass(run.shares, run.settings).items()})


def covering_passes(shares: Array, settings: OrderSettings) -> float:
    """The shortest run in which every document appears."""
    return float(np.max(shares[shares > 0] / np.sum(list(_one_pass(shares, settings).values()), axis=0)[shares > 0]))


def _one_pass(shares: Array, settings: OrderSettings) -> dict[str, Array]:
    pools, review = {}, np.zeros(len(shares))
    for name, parts, own in zip(NAMES, PARTS, thirds(shares, settings), strict=True):
        if (pool := own + review).any():
            pools[name] = pool / pool.sum() * parts
        review = review + own - easiest(own, own.sum() / 2)
    return {name: pool / sum(map(np.sum, pools.values())) for name, pool in pools.items()}
