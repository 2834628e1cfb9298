"""Several sweeps from easy to hard, each over its own random share of the documents."""

from curriculum_pipeline.errors import UserError
from curriculum_pipeline.schedule.strategies.common import Run, Table, allot, from_amounts
from curriculum_pipeline.schedule.strategies.pacing import paced

SWEEPS = 5


def plan(run: Run) -> Table:
    sweeps = run.settings.sweeps or max(1, min(SWEEPS, run.steps // 2))
    if run.steps < 2 * sweeps:
        raise UserError(
            f"{sweeps} sweeps need at least {2 * sweeps} steps, not {run.steps}. Check --sweeps and --steps."
        )
    share, counts = run.passes / sweeps, allot(run, [1.0] * sweeps)
    amounts = [step for count in counts for step in paced(run.shares * share, share, count, 1)]
    return from_amounts(run, amounts, [f"sweep_{sweep}" for sweep, count in enumerate(counts, 1) for _ in range(count)])
