"""From a document's signals to its difficulty and its bucket.

A rank is the share of the tokens that are easier. It is read off a seeded sample, which is the whole corpus up to
32,768 documents, and beyond that is right to about half a percent. Ties are broken at random. A null is hardest.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from curriculum_pipeline.classifier.rubric import Rubric
from curriculum_pipeline.config import OrderSettings
from curriculum_pipeline.draws import TOP, draw, fraction
from curriculum_pipeline.errors import UserError
from curriculum_pipeline.ragged import Array
from curriculum_pipeline.schedule.buckets import ranked_bucket, weighed_bucket
from curriculum_pipeline.schedule.strategies import STRATEGIES
from curriculum_pipeline.signals.choice import Term

SAMPLE = 1 << 15
BANDS = {"flesch_reading_ease": (60.0, 30.0), "compression_ratio": (1.5, 2.5), "code_om": (10.0, 25.0)}
# Of training documents: `identity`, `tokens`, `bytes`, `junk`, and each term's column.
Signals = Mapping[str, Array]


@dataclass(frozen=True)
class Ranking:
    values: Array
    below: Array  # The share of the tokens below each value, and then 1.

    @classmethod
    def of(cls, values: Array, tokens: Array) -> Self:
        distinct, inverse = np.unique(values, return_inverse=True)
        return cls(distinct, np.append(0, np.bincount(inverse, tokens).cumsum()) / tokens.sum())

    def rank(self, values: Array, ties: Array | float) -> Array:
        order = values.argsort()  # Searching in order is several times quicker.
        at = np.empty(len(values), np.int64)
        at[order] = np.searchsorted(self.values, values[order])
        tied = self.values[np.minimum(at, len(self.values) - 1)] == values
        return self.below[at] + ties * (self.below[at + tied] - self.below[at])


@dataclass(frozen=True)
class LengthTrend:
    """The median and the spread of a measure, at each length."""

    lengths: Array
    medians: Array
    spreads: Array

    @classmethod
    def of(cls, values: Array, lengths: Array) -> Self:
        logs = np.log(lengths)
        order = logs.argsort(kind="stable")
        # Narrow classes at both ends, where lengths are far apart.
        edges = (1 - np.cos(np.linspace(0, np.pi, min(len(logs) // 50, 64) + 2))) / 2
        classes = [rows for rows in np.split(order, (edges[1:-1] * len(logs)).astype(int)) if len(rows)]
        low, medians, high = np.transpose([np.quantile(values[rows], [0.25, 0.5, 0.75]) for rows in classes])
        return cls(np.array([np.median(logs[rows]) for rows in classes]), medians, np.maximum(high - low, 0.01))

    def remove(self, values: Array, lengths: Array) -> Array:
        medians, spreads = (np.interp(np.log(lengths), self.lengths, line) for line in (self.medians, self.spreads))
        return (values - medians) / spreads


def bands_of(terms: list[Term], settings: OrderSettings) -> tuple[float, float] | None:
    """Where simple and medium end, on the signal's own scale."""
    if settings.stages != "bands":
        return None
    if len(terms) > 1 or not (bands := settings.band_edges or BANDS.get(terms[0].name)):
        raise UserError(f"--stages bands takes one signal: {', '.join(BANDS)}, or any other with --bands.")
    return (min(bands), max(bands)) if terms[0].easy_end == "low" else (max(bands), min(bands))


class Rater:
    def __init__(self, parts: Iterable[Signals], terms: list[Term], settings: OrderSettings, rubric: Rubric) -> None:
        """It reads the parts once, or not at all if the schedule can use the model's own scale."""
        self._terms, self._seed, self._rubric = terms, settings.seed, rubric
        self._ranked, self._bands = STRATEGIES[settings.schedule].ranked, bands_of(terms, settings)
        self._trend: LengthTrend | None = None
        self._ranking: Ranking | None = None
        if self._ranked or [term.kind for term in terms] != ["model"]:
            sample = self._sample(parts)
            if "compression_ratio" in sample and not self._bands:
                self._trend = LengthTrend.of(sample["compression_ratio"], sample["bytes"])
            self._each = [Ranking.of(self._oriented(sample, term), sample["tokens"] + 1) for term in terms]
            self._ranking = Ranking.of(self._difficulty(sample), sample["tokens"] + 1)

    def rate(self, part: Signals) -> tuple[Array, Array]:
        """Each document's difficulty, which only has to rise with it, and its bucket."""
        difficulty = self._difficulty(part)
        if not self._ranking:
            share = (part["score"].astype(np.float64) - self._rubric.low) / (self._rubric.high - self._rubric.low)
            return difficulty, weighed_bucket(share if self._rubric.easy_end == "high" else 1 - share, part["junk"])
        ranks = self._ranking.rank(difficulty, fraction(draw(part["identity"], self._seed, "ties")))
        if not self._ranked:
            return difficulty, weighed_bucket(1 - ranks, part["junk"])
        if not self._bands:
            return difficulty, ranked_bucket(ranks)
        # A value on an edge belongs to the band above it.
        low = self._terms[0].easy_end == "low"
        edges = np.array(self._bands) * (1 if low else -1)
        return difficulty, ranked_bucket(ranks, np.searchsorted(edges, difficulty, "right" if low else "left"))

    def _oriented(self, part: Signals, term: Term) -> Array:
        values = part[term.column].astype(np.float64)
        if term.column == "compression_ratio" and self._trend:
            values = self._trend.remove(values, part["bytes"])
        return np.where(np.isnan(values), np.inf, values if term.easy_end == "low" else -values)

    def _difficulty(self, part: Signals) -> Array:
        values = [self._oriented(part, term) for term in self._terms]
        if len(values) == 1:
            return values[0]
        ranks = [ranking.rank(own, 0.5) for ranking, own in zip(self._each, values, strict=True)]
        return np.average(ranks, axis=0, weights=[term.weight for term in self._terms])

    def _sample(self, parts: Iterable[Signals]) -> dict[str, Array]:
        names = {"tokens", "bytes", *(term.column for term in self._terms)}
        sample: dict[str, Array] = {}
        for part in parts:
            keys = draw(part["identity"], self._seed, "ranks")
            low = keys <= (sample["key"][-1] if len(sample.get("key", ())) == SAMPLE else TOP)
            new = {"key": keys[low]} | {name: part[name][low] for name in names}
            both = {name: np.concatenate([sample.get(name, values[:0]), values]) for name, values in new.items()}
            kept = both["key"].argsort(kind="stable")[:SAMPLE]
            sample = {name: values[kept] for name, values in both.items()}
        return sample
