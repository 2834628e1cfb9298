"""What a schedule delivers, as sums that add up over the parts."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from curriculum_pipeline.ragged import Array
from curriculum_pipeline.schedule.layout import Layout
from curriculum_pipeline.schedule.placement import Appearances


def tally(groups: Array, lengths: Array, count: int) -> Array:
    """The documents and the tokens in each group."""
    return np.stack([np.bincount(groups, minlength=count), np.bincount(groups, lengths, count)]).astype(np.int64)


@dataclass(frozen=True)
class Delivery:
    documents: Array  # By step.
    tokens: Array
    repeats: Array  # Documents and tokens, of every appearance after a document's first.
    misses: Array
    # For each signal, its token-weighted sum and the tokens that have it: by step, and last in the corpus.
    signals: dict[str, Array]

    @classmethod
    def of(cls, lengths: Array, signals: Mapping[str, Array], placed: Appearances, layout: Layout) -> Self:
        steps, missed = (
            placed.slots // layout.shards_per_step,
            np.bincount(placed.documents, minlength=len(lengths)) == 0,
        )
        first = np.zeros(len(lengths), np.int64)
        np.maximum.at(first, placed.documents, placed.lengths)

        def sums(values: Array) -> Array:
            weighted = np.nan_to_num(values.astype(np.float64)), ~np.isnan(values)
            by_step = [np.bincount(steps, each[placed.documents] * placed.lengths, layout.steps) for each in weighted]
            return np.column_stack([by_step, [(each * lengths).sum() for each in weighted]])

        documents, tokens = tally(steps, placed.lengths, layout.steps)
        return cls(
            documents,
            tokens,
            np.array([len(steps) - np.sum(~missed), placed.lengths.sum() - first.sum()]),
            np.array([missed.sum(), lengths[missed].sum()]),
            {name: sums(values) for name, values in signals.items()},
        )

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.documents + other.documents,
            self.tokens + other.tokens,
            self.repeats + other.repeats,
            self.misses + other.misses,
            {name: sums + other.signals[name] for name, sums in self.signals.items()},
        )

    def means(self, columns: slice) -> dict[str, float | None]:
        """Over some steps, or over the corpus, which is the last column."""
        totals = {name: sums[:, columns].sum(axis=1) for name, sums in self.signals.items()}
        return {name: round(float(total / weight), 4) if weight else None for name, (total, weight) in totals.items()}
