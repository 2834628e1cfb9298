"""A schedule's five promises, checked on a run's documents in the order in which the trainer meets them.

Counts are checked exactly. A mix is checked against its sampling error, which comes from squared document lengths.
A third of that variance is the observed one, which keeps the test honest when a few documents are very long.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from curriculum_pipeline.config import OrderSettings
from curriculum_pipeline.draws import TOP, mix
from curriculum_pipeline.ragged import Array
from curriculum_pipeline.schedule.buckets import BUCKETS, EASE, JUNK, RANKED_EASE, histogram
from curriculum_pipeline.schedule.layout import Layout
from curriculum_pipeline.schedule.placement import expected_copies
from curriculum_pipeline.schedule.strategies import STRATEGIES, anneal, table_for

FALSE_ALARMS = 1e-5  # The chance that one check fails a correct build.
PROMISES = {
    "exactly_once": "Every training document appears once, or as often as the budget and the schedule say.",
    "opening_mix": "The opening steps have the planned mix. For `anneal`, that is the formula's, as it fades.",
    "middle_mix": "The middle steps have the planned mix. For `anneal`, they repay what was put off, with no spike.",
    "ending_mix": "The last tenth has the planned mix. For `anneal`, that is the corpus's own, junk included.",
    "inner_order": "Each step is shuffled inside, or for `sorted`, sorted.",
}
STAGE_PROMISES = {anneal.EASY_FIRST: "opening_mix", anneal.CATCH_UP: "middle_mix", anneal.PLAIN: "ending_mix"}


class Listed(NamedTuple):
    """Training documents, as the table of scores lists them. Lengths include the end of text."""

    numbers: Array
    buckets: Array
    lengths: Array
    copies: Array


class Seen(NamedTuple):
    """Documents that start in one shard, in order."""

    numbers: Array
    buckets: Array
    lengths: Array
    steps: Array
    difficulty: Array


@dataclass(frozen=True)
class Verdict:
    promise: str
    detail: str
    passed: bool
    step: int | None = None  # Where it is most nearly broken.


def check(corpus: Iterable[Listed], run: Iterable[Seen], layout: Layout, settings: OrderSettings) -> list[Verdict]:
    tokens, squares = np.zeros((2, BUCKETS))
    fewest, most = np.full(BUCKETS, np.iinfo(np.int64).max), np.zeros(BUCKETS, np.int64)
    due, due_print = 0, 0
    for numbers, buckets, lengths, copies in corpus:
        tokens += histogram(buckets, lengths)
        squares += histogram(buckets, lengths.astype(float) ** 2)
        np.minimum.at(fewest, buckets, copies.astype(np.int64))
        np.maximum.at(most, buckets, copies.astype(np.int64))
        due, due_print = due + int(copies.sum()), due_print + int((mix(numbers + 1) * copies.astype(np.uint64)).sum())
    rates = table_for(tokens, layout.steps, layout.tokens, settings).rates
    expected = expected_copies(rates)
    traits = traits_of(settings)

    watch = _Watch(layout, traits["ease"], settings.with_replacement or (tokens * (expected % 1)).any())
    for shard in run:
        watch.add(shard)
    exact = (watch.documents, watch.print & TOP, watch.total) == (due, due_print & TOP, layout.tokens)
    if not settings.with_replacement:
        exact &= bool(((fewest >= np.floor(expected)) & (most <= np.ceil(expected))).all())
    detail = f"{watch.documents:,} documents where {due:,} are due; copies of each: {fewest.min()} to {most.max()}"
    sums = np.stack([tokens[:, None] * rates, squares[:, None] * rates, watch.tokens, watch.squares])
    stages = np.array(anneal.stages(layout.steps, settings.fade))
    mixes = [_mix(name, np.flatnonzero(stages == stage), sums, traits) for stage, name in STAGE_PROMISES.items()]
    return [Verdict("exactly_once", detail, exact), *mixes, _inner_order(watch, settings.strict)]


class _Watch:
    """Sums over the run's documents, as the shards go by."""

    def __init__(self, layout: Layout, ease: Array, cut: bool) -> None:
        self._ease, self._cut_at = ease, layout.tokens if cut else None
        self.documents = self.print = self.total = 0
        self.tokens, self.squares = np.zeros((2, BUCKETS, layout.steps))
        self.neighbours = np.zeros((layout.steps, 4, 2))
        self.latest_step, self.latest_difficulty = 0, -np.inf
        self.backward_step: int | None = None
        self.easier_step: int | None = None

    def add(self, shard: Seen) -> None:
        self.documents += len(shard.numbers)
        self.print += int(mix(shard.numbers + 1).sum())
        self.total += int(shard.lengths.sum())
        if self.total == self._cut_at:  # The document that was cut to fit the budget is last by rule.
            shard = Seen(*(column[:-1] for column in shard))
        if not len(shard.steps):
            return
        if (back := shard.steps < np.append(self.latest_step, shard.steps[:-1])).any():
            self.backward_step = int(shard.steps[back][0])
        if (easier := shard.difficulty < np.append(self.latest_difficulty, shard.difficulty[:-1])).any():
            self.easier_step = int(shard.steps[easier][0])
        self.latest_step, self.latest_difficulty = shard.steps[-1], shard.difficulty[-1]
        for step in np.unique(shard.steps):
            numbers, buckets, lengths = (column[shard.steps == step] for column in shard[:3])
            self.tokens[:, step] += histogram(buckets, lengths)
            self.squares[:, step] += histogram(buckets, lengths.astype(float) ** 2)
            traits = (numbers >> 32, numbers & 0xFFFFFFFF, np.log(lengths), self._ease[buckets])
            self.neighbours[step] += [_likeness(trait) for trait in traits]


def traits_of(settings: OrderSettings) -> dict[str, Array]:
    """What a mix is measured by, for each bucket."""
    return {"ease": RANKED_EASE} if STRATEGIES[settings.schedule].ranked else {"ease": EASE, "junk": JUNK}


def allowed_errors(tests: int) -> float:
    return -NormalDist().inv_cdf(FALSE_ALARMS / (2 * tests))


def deviation(sums: Array, by_bucket: Array) -> tuple[Array, Array, Array]:
    """A trait's planned mean, the token-weighted sum by which what was seen exceeds it, and that sum's variance.

    `sums` has the planned tokens and squared lengths, and then those seen, each by bucket and column.
    """
    planned, planned_squares, seen, seen_squares = sums
    values = by_bucket[:, None]
    means = (planned * values).sum(axis=0) / np.maximum(planned.sum(axis=0), 1e-300)
    variance = ((2 * planned_squares + seen_squares) / 3 * (values - means) ** 2).sum(axis=0)
    return means, (seen * (values - means)).sum(axis=0), variance + 1e-6


def finding(subject: str, seen: float, planned: float, errors: float, limit: float) -> str:
    return (
        f"mean {subject} is {seen:.3f} for a planned {planned:.3f}: "
        f"{errors:.1f} standard errors, where {limit:.1f} are allowed"
    )


def _mix(promise: str, steps: Array, sums: Array, traits: dict[str, Array]) -> Verdict:
    """Test each step, which finds a spike, and the steps together, which finds a drift."""
    if not len(steps):
        return Verdict(promise, "too few steps for this stage", True)
    columns = np.concatenate([sums[:, :, steps], sums[:, :, steps].sum(axis=2, keepdims=True)], axis=2)
    seen, findings = columns[2], []
    for name, by_bucket in traits.items():
        means, excess, variance = deviation(columns, by_bucket)
        errors = np.abs(excess) / np.sqrt(variance)
        at = int(errors.argmax())
        findings.append((errors[at], at, name, means[at], means[at] + excess[at] / max(seen[:, at].sum(), 1)))
    error, at, name, mean, seen_mean = max(findings)
    limit = allowed_errors(2 * (len(steps) + 1))
    place = f"step {steps[at]}" if at < len(steps) else f"steps {steps[0]} to {steps[-1]}"
    detail = finding(f"{name} in {place}", seen_mean, mean, error, limit)
    return Verdict(promise, detail, bool(error <= limit), int(steps[at % len(steps)]))


def _likeness(values: Array) -> tuple[float, float]:
    """How much neighbours resemble each other, and the variance of that in a shuffled order."""
    centred = values - values.mean()
    products = centred[1:] * centred[:-1]
    return products.sum(), (2 * (centred**2).sum() ** 2 / len(values) + (products**2).sum()) / 3


def _inner_order(watch: _Watch, strict: bool) -> Verdict:
    if watch.backward_step is not None:
        return Verdict("inner_order", f"step {watch.backward_step} follows a later one", False, watch.backward_step)
    if strict:
        passed = watch.easier_step is None
        detail = f"{'no' if passed else 'a'} document is easier than the one before it"
        return Verdict("inner_order", detail, passed, watch.easier_step)
    errors = watch.neighbours[..., 0] / np.sqrt(watch.neighbours[..., 1] + 1e-6)
    step, trait = np.unravel_index(errors.argmax(), errors.shape)
    limit = allowed_errors(errors.size)
    detail = (
        f"neighbours in step {step} are alike in {('part', 'row', 'length', 'ease')[trait]} by "
        f"{errors.max():.1f} standard errors, where {limit:.1f} are allowed"
    )
    return Verdict("inner_order", detail, bool(errors.max() <= limit), int(step))
