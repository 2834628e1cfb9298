"""Each document finds its own place in the run, from the plan and a seeded hash of its identity."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numba
import numpy as np

from curriculum_pipeline.config import OrderSettings
from curriculum_pipeline.draws import TOP, crossing, draw, fraction, mix
from curriculum_pipeline.ragged import Array, offsets_of
from curriculum_pipeline.schedule import anneal
from curriculum_pipeline.schedule.buckets import histogram
from curriculum_pipeline.schedule.layout import Layout


class Documents(NamedTuple):
    identities: Array
    buckets: Array
    lengths: Array  # With the end of text.


class Appearances(NamedTuple):
    """The stream holds them by slot, then by key. A slot is a step, or a shard's share of a large one."""

    documents: Array
    slots: Array
    keys: Array
    lengths: Array


@dataclass(frozen=True)
class Schedule:
    seed: int
    layout: Layout
    cumulative: Array  # For each bucket, the chance of each step or an earlier one.
    passes: int
    # Beyond the whole passes, documents whose key is below `bound` appear once more. The one whose key equals it
    # closes the stream, cut to `last_length`, so the budget is met exactly and every other document is whole.
    bound: int
    last_length: int

    @classmethod
    def make(cls, parts: Callable[[], Iterable[Documents]], settings: OrderSettings) -> Self:
        """It reads the parts a few times, one at a time."""
        tokens = np.asarray(sum(histogram(part.buckets, part.lengths) for part in parts()))
        layout = Layout.fit(int(tokens.sum()), settings)
        passes, rest = divmod(layout.tokens, int(tokens.sum()))
        bound, below = 0, 0
        if rest:
            bound, below = crossing(
                lambda: ((draw(part.identities, settings.seed, "budget"), part.lengths) for part in parts()), rest
            )
        cumulative = anneal.plan(tokens, layout.steps, settings).cumsum(axis=1)
        return cls(settings.seed, layout, cumulative, passes, bound, rest - below)

    def place(self, part: Documents) -> Appearances:
        budget_keys = draw(part.identities, self.seed, "budget")
        copies = self.passes + ((budget_keys <= self.bound) & (self.last_length > 0))
        documents = np.repeat(np.arange(len(copies)), copies)
        copy = np.arange(len(documents)) - offsets_of(copies)[documents]
        identities = part.identities[documents] + mix(copy)
        # Each copy draws from its own slice of the bucket's row, which spreads the copies over the run.
        quantiles = (copy + fraction(draw(identities, self.seed, "step"))) / copies[documents]
        steps = _search_rows(self.cumulative, part.buckets[documents], quantiles)
        keys, lengths = draw(identities, self.seed, "shuffle"), part.lengths[documents]
        last = (budget_keys[documents] == self.bound) & (copy == self.passes)
        steps[last], keys[last], lengths[last] = self.layout.steps - 1, TOP, self.last_length
        per_step = self.layout.shards_per_step
        return Appearances(documents, steps * per_step + (fraction(keys) * per_step).astype(np.int64), keys, lengths)


def stream_order(slots: Array, keys: Array) -> Array:
    by_key = keys.argsort()
    return by_key[slots[by_key].astype(np.min_scalar_type(slots.max(initial=0))).argsort(kind="stable")]


@numba.njit(cache=True)
def _search_rows(table: Array, rows: Array, values: Array) -> Array:
    found = np.empty(len(rows), np.int64)
    for index in range(len(rows)):
        found[index] = np.searchsorted(table[rows[index], :-1], values[index], side="right")
    return found
