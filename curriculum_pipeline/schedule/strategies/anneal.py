"""The default schedule: favour easy text, repay what was put off, and end on the plain corpus.

The opening steps take the formula's mix, each as far as the supply allows. The last tenth takes the corpus's mix.
What is left is shared equally by the steps between, which makes the repayment level by construction.
"""

import numpy as np

from curriculum_pipeline.schedule.strategies.common import Run, Table
from curriculum_pipeline.schedule.strategies.formula import one_step

EASY_FIRST, CATCH_UP, PLAIN = "easy_first", "catch_up", "plain"


def stages(steps: int, fade: float) -> list[str]:
    plain = -(-steps // 10)
    opening = min(int(np.ceil(fade * (steps - 1) - 1e-9)), steps - plain - 1)
    if opening <= 0:  # With no step in which to repay, nothing can be put off.
        return [PLAIN] * steps
    return [EASY_FIRST] * opening + [CATCH_UP] * (steps - opening - plain) + [PLAIN] * plain


def plan(run: Run) -> Table:
    names = np.array(stages(run.steps, run.settings.fade))
    rates = np.ones((len(run.shares), run.steps))
    supply = np.full(len(run.shares), float(np.sum(names != PLAIN)))
    for step in np.flatnonzero(names == EASY_FIRST):
        rates[:, step] = one_step(run, step / (run.settings.fade * (run.steps - 1)), supply)
        supply -= rates[:, step]
    rates[:, names == CATCH_UP] = supply[:, None] / max(np.sum(names == CATCH_UP), 1)
    return Table(rates * run.passes / run.steps, names.tolist())
