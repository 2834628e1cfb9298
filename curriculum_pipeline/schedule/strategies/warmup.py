"""Quadratic pacing for the first tenth of the tokens, then the rest at random."""

from curriculum_pipeline.schedule.strategies.common import Run, Table, allot, from_amounts
from curriculum_pipeline.schedule.strategies.pacing import POWERS, paced

SHARE = 0.1


def plan(run: Run) -> Table:
    first, later = allot(run, [SHARE, 1 - SHARE])
    supply = run.shares * run.passes
    warm = list(paced(supply, SHARE * run.passes, first, POWERS["quadratic"]))
    rest = (supply - sum(warm)).clip(0) / later
    return from_amounts(run, warm + [rest] * later, ["warmup"] * first + ["random"] * later)
