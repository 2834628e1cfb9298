"""Each document finds its own places in the run, from the plan and a seeded hash of its identity."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numba
import numpy as np

from curriculum_pipeline.config import OrderSettings
from curriculum_pipeline.draws import TOP, crossing, draw, fraction, mix
from curriculum_pipeline.ragged import Array, offsets_of
from curriculum_pipeline.schedule.buckets import LEVELS, histogram
from curriculum_pipeline.schedule.layout import Layout
from curriculum_pipeline.schedule.strategies import STRATEGIES, table_for


class Documents(NamedTuple):
    identities: Array
    buckets: Array
    lengths: Array  # With the end of text.


class Appearances(NamedTuple):
    """A slot is a step, or a shard's share of a large one. Keys shuffle it."""

    documents: Array
    slots: Array
    keys: Array
    lengths: Array


def expected_copies(rates: Array) -> Array:
    copies = rates.sum(axis=1)
    return np.where(np.abs(copies - np.rint(copies)) < 1e-11, np.rint(copies), copies)


@dataclass(frozen=True)
class Schedule:
    """A document has the whole part of its expected copies for sure, and further ones as candidates with keys.

    Candidates whose key is below `bound` appear. The one whose key equals it closes the stream, cut to
    `last_length`, so the budget is met exactly and every other document is whole.
    """

    settings: OrderSettings
    layout: Layout
    stages: list[str]
    copies: Array  # By bucket.
    cumulative: Array  # For each bucket, the chance of each step or an earlier one.
    excess: float = 1.25  # With replacement: how many candidates there are for each copy that is expected.
    bound: int = 0
    last_length: int = 0

    @classmethod
    def make(cls, parts: Callable[[], Iterable[Documents]], settings: OrderSettings) -> Self:
        """It reads the parts a few times, one at a time."""
        tokens = np.asarray(sum(histogram(part.buckets, part.lengths) for part in parts()))
        available, wanted = int(tokens.sum()), settings
        if not settings.tokens and (passes := STRATEGIES[settings.schedule].default_passes):
            wanted = settings.model_copy(update={"tokens": math.ceil(available * passes(tokens / available, settings))})
        layout = Layout.fit(available, wanted)
        rates, stages = table_for(tokens, layout.steps, layout.tokens, settings)
        copies = expected_copies(rates)
        schedule = cls(settings, layout, stages, copies, rates.cumsum(axis=1) / np.maximum(copies, 1e-300)[:, None])
        if not (rest := layout.tokens - int((tokens * schedule._sure_copies).sum())):
            return schedule

        def candidates() -> Iterator[tuple[Array, Array]]:
            for part in parts():
                documents, _, keys = schedule._candidates(part)
                yield keys, part.lengths[documents]

        while settings.with_replacement and sum(lengths.sum() for _, lengths in candidates()) < rest:
            schedule = replace(schedule, excess=2 * schedule.excess)
        bound, below = crossing(candidates, rest)
        return replace(schedule, bound=bound, last_length=rest - below)

    def place(self, part: Documents) -> Appearances:
        documents, serials = _each_copy(self._sure_copies[part.buckets])
        last = np.zeros(0, np.int64)
        if self.last_length:
            more, their_serials, keys = self._candidates(part)
            chosen = keys <= self.bound
            last = len(documents) + np.flatnonzero(keys[chosen] == self.bound)
            documents, serials = np.append(documents, more[chosen]), np.append(serials, their_serials[chosen])
        identities, buckets = part.identities[documents] + mix(serials), part.buckets[documents].astype(np.int64)
        quantiles = fraction(draw(identities, self.settings.seed, "step"))
        if not self.settings.with_replacement:
            # Each copy draws from its own slice of the bucket's row, which spreads the copies over the run.
            quantiles = (serials + quantiles) / np.bincount(documents)[documents]
        keys, lengths = draw(identities, self.settings.seed, "shuffle"), part.lengths[documents]
        shards, per_step = self.layout.shards, self.layout.shards_per_step
        if self.settings.strict:
            slots = buckets * shards // LEVELS
        else:
            slots = _search_rows(self.cumulative, buckets, quantiles) * per_step + (fraction(keys) * per_step).astype(
                int
            )
        slots[last], keys[last], lengths[last] = shards - 1, TOP, self.last_length
        return Appearances(documents, slots, keys, lengths)

    @property
    def _sure_copies(self) -> Array:
        return self.copies.astype(np.int64) * (not self.settings.with_replacement)

    def _candidates(self, part: Documents) -> tuple[Array, Array, Array]:
        """Their documents, their numbers among the copies, and their keys."""
        chance = fraction(draw(part.identities, self.settings.seed, "budget"))
        if self.settings.with_replacement:
            # Any share of a Poisson draw is a Poisson draw.
            documents, serials = _each_copy(_poisson(self.copies[part.buckets] * self.excess, chance))
            return documents, serials, draw(part.identities[documents] + mix(serials), self.settings.seed, "thinning")
        # Below the middle key, each document has the chance that its bucket is due.
        due = np.maximum(self.copies % 1, 1e-9)[part.buckets]
        keys = (chance / (chance + due) * (1 - 2**-53) * 2.0**64).astype(np.uint64)
        return np.arange(len(keys)), self._sure_copies[part.buckets], keys


def stream_order(slots: Array, keys: Array, difficulty: Array | None = None) -> Array:
    """By slot, then by difficulty if that is given, then by key. The document that closes the stream is last."""
    order = keys.argsort()
    if difficulty is not None:
        order = order[np.where(keys == TOP, np.inf, difficulty)[order].argsort(kind="stable")]
    return order[slots[order].astype(np.min_scalar_type(slots.max(initial=0))).argsort(kind="stable")]


def _each_copy(copies: Array) -> tuple[Array, Array]:
    documents = np.repeat(np.arange(len(copies)), copies)
    return documents, np.arange(len(documents)) - offsets_of(copies)[documents]


@numba.njit(cache=True)
def _search_rows(table: Array, rows: Array, values: Array) -> Array:
    found = np.empty(len(rows), np.int64)
    for index in range(len(rows)):
        found[index] = np.searchsorted(table[rows[index], :-1], values[index], side="right")
    return found


@numba.njit(cache=True)
def _poisson(means: Array, quantiles: Array) -> Array:
    counts = np.zeros(len(means), np.int64)
    for index in range(len(means)):
        mean, count, log_chance = means[index], 0, -means[index]
        left = quantiles[index] - math.exp(log_chance)
        while left > 0 and (count < mean or log_chance > -50):
            count += 1
            log_chance += math.log(mean / count)
            left -= math.exp(log_chance)
        counts[index] = count
    return counts
