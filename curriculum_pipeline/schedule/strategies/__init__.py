"""The schedules, one a file. Each turns the corpus's tokens by bucket into a table of buckets by steps."""

from collections.abc import Callable
from dataclasses import dataclass

from curriculum_pipeline.config import OrderSettings
from curriculum_pipeline.ragged import Array
from curriculum_pipeline.schedule.strategies import (
    anneal,
    hybrid,
    interleaved,
    pacing,
    resample,
    shuffled,
    stages,
    strict,
    warmup,
)
from curriculum_pipeline.schedule.strategies.common import Run, Table


@dataclass(frozen=True)
class Strategy:
    plan: Callable[[Run], Table]
    ranked: bool = True  # Its buckets are ranks, not levels of ease and junk.
    signal: str | None = None  # Unless the user names one. None is the model's score.
    spare: int = 1  # When only a sample is read: how many budgets it should hold, for the schedule to choose from.
    default_passes: Callable[[Array, OrderSettings], float] | None = None


STRATEGIES = {
    "anneal": Strategy(anneal.plan, ranked=False),
    "resample": Strategy(resample.plan, ranked=False, spare=10),
    "random": Strategy(shuffled.plan, ranked=False),
    "sorted": Strategy(strict.plan),
    "pacing": Strategy(pacing.plan, spare=10),
    "interleaved": Strategy(interleaved.plan),
    "stages": Strategy(stages.plan),
    "hybrid": Strategy(hybrid.plan, default_passes=hybrid.covering_passes),
    "warmup": Strategy(warmup.plan, signal="flesch_reading_ease"),
}


def table_for(tokens: Array, steps: int, budget: int, settings: OrderSettings) -> Table:
    """`tokens` are the corpus's, by bucket."""
    return STRATEGIES[settings.schedule].plan(Run(tokens / tokens.sum(), steps, budget / tokens.sum(), settings))
