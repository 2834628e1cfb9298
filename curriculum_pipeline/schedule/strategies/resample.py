"""The formula taken literally over the whole run. It changes the total mix."""

import numpy as np

from curriculum_pipeline.errors import UserError
from curriculum_pipeline.schedule.strategies.common import Run, Table
from curriculum_pipeline.schedule.strategies.formula import one_step


def plan(run: Run) -> Table:
    if run.settings.no_repeats and run.passes >= 1:
        raise UserError(
            "--no-repeats needs --tokens below the corpus's size. With nothing to spare, the run would end on the "
            "hardest leftovers; the schedule `anneal` is made for that case."
        )
    supply = np.full(len(run.shares), run.steps / run.passes if run.settings.no_repeats else np.inf)
    rates = np.empty((len(run.shares), run.steps))
    for step, progress in enumerate(np.linspace(0, 1, run.steps)):
        rates[:, step] = one_step(run, progress, supply)
        supply -= rates[:, step]
    return Table(rates * run.passes / run.steps, ["resample"] * run.steps)
