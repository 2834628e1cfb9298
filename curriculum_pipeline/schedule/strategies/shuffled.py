"""`random`, the baseline."""

from curriculum_pipeline.schedule.strategies.common import Run, Table, in_stages


def plan(run: Run) -> Table:
    return in_stages(run, {"random": run.shares * run.passes})
