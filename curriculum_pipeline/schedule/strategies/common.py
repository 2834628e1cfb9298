"""What a strategy takes and gives."""

from typing import NamedTuple

import numpy as np

from curriculum_pipeline.config import OrderSettings
from curriculum_pipeline.errors import UserError
from curriculum_pipeline.ragged import Array


class Run(NamedTuple):
    shares: Array  # Of the corpus's tokens, by bucket.
    steps: int
    passes: float  # The run's tokens over the corpus's.
    settings: OrderSettings


class Table(NamedTuple):
    rates: Array  # How often a document of each bucket is expected in each step.
    stages: list[str]  # For each step.


def from_amounts(run: Run, amounts: list[Array], stages: list[str]) -> Table:
    """From what each step takes of each bucket, as a share of the corpus."""
    return Table(np.transpose(amounts) / np.where(run.shares > 0, run.shares, np.inf)[:, None], stages)


def easiest(amounts: Array, total: float) -> Array:
    """The easiest `total` of what ranked buckets hold."""
    return (total - (amounts.cumsum() - amounts)).clip(0, amounts)


def allot(run: Run, shares: list[float]) -> list[int]:
    """Steps for stages with these shares of the run: in proportion, and at least one each."""
    if run.steps < len(shares):
        raise UserError(f"--schedule {run.settings.schedule} needs at least {len(shares)} steps here, not {run.steps}.")
    counts = np.ones(len(shares), int)
    for _ in range(run.steps - len(shares)):
        counts[np.argmax(np.divide(shares, counts))] += 1
    return counts.tolist()


def in_stages(run: Run, stages: dict[str, Array]) -> Table:
    """Each stage takes these amounts of the buckets, shuffled over its steps. An empty one is left out."""
    stages = {name: amounts for name, amounts in stages.items() if amounts.any()}
    counts = allot(run, [amounts.sum() for amounts in stages.values()])
    steps = [(name, stages[name] / count) for name, count in zip(stages, counts, strict=True) for _ in range(count)]
    return from_amounts(run, [amounts for _, amounts in steps], [name for name, _ in steps])
