"""Each step draws evenly from the unused documents below a difficulty quantile, which rises with progress."""

from collections.abc import Iterator

from curriculum_pipeline.ragged import Array
from curriculum_pipeline.schedule.strategies.common import Run, Table, easiest, from_amounts

POWERS = {"linear": 1, "sqrt": 0.5, "quadratic": 2}


def plan(run: Run) -> Table:
    steps = paced(run.shares * max(run.passes, 1), run.passes, run.steps, POWERS[run.settings.pacing or "linear"])
    return from_amounts(run, list(steps), ["pacing"] * run.steps)


def paced(supply: Array, total: float, steps: int, power: float) -> Iterator[Array]:
    """Where too little is left below the quantile, a step takes the easiest of what is left."""
    left = supply
    for step in range(1, steps + 1):
        pool = (easiest(supply, supply.sum() * (step / steps) ** power) - (supply - left)).clip(0)
        taken = pool * (total / steps / pool.sum()) if pool.sum() > total / steps else easiest(left, total / steps)
        left = (left - taken).clip(0)
        yield taken
