"""The five promises of `anneal`, checked on a run's documents in the order in which the trainer meets them.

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
from curriculum_pipeline.schedule import anneal
from curriculum_pipeline.schedule.buckets import BUCKETS, EASE, JUNK, histogram
from curriculum_pipeline.schedule.layout import Layout

FALSE_ALARMS = 1e-5  # The chance that one check fails a correct build.
PROMISES = {
    "exactly_once": "Every training document appears once, or as evenly as the budget allows.",
    "easy_first": "The first step has the formula's mix, and the preference fades as in the formula.",
    "even_repayment": "What was put off is repaid evenly, with no spike of hard text or junk.",
    "plain_ending": "The last tenth has the corpus's own mix, junk included.",
    "shuffled": "Each step is shuffled inside.",
}
STAGE_PROMISES = {anneal.EASY_FIRST: "easy_first", anneal.CATCH_UP: "even_repayment", anneal.PLAIN: "plain_ending"}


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


@dataclass(frozen=True)
class Verdict:
    promise: str
    detail: str
    passed: bool
    step: int | None = None  # Where it is most nearly broken.


def check(corpus: Iterable[Listed], run: Iterable[Seen], layout: Layout, settings: OrderSettings) -> list[Verdict]:
    tokens, squares = np.zeros((2, BUCKETS))
    counts, due, due_print = set(), 0, 0
    for part in corpus:
        tokens += histogram(part.buckets, part.lengths)
        squares += histogram(part.buckets, part.lengths.astype(float) ** 2)
        counts |= set(np.flatnonzero(np.bincount(part.copies)).tolist())
        due += int(part.copies.sum())
        due_print += int((mix(part.numbers + 1) * part.copies.astype(np.uint64)).sum())

    seen_tokens, seen_squares = np.zeros((2, BUCKETS, layout.steps))
    neighbours = np.zeros((layout.steps, 4, 2))
    found, found_print, total, latest, in_order = 0, 0, 0, 0, True
    passes, rest = divmod(layout.tokens, max(int(tokens.sum()), 1))
    for shard in run:
        found, found_print = found + len(shard.numbers), found_print + int(mix(shard.numbers + 1).sum())
        total += int(shard.lengths.sum())
        in_order &= bool((np.diff(shard.steps, prepend=latest) >= 0).all())
        latest = shard.steps.max(initial=latest)
        drawn = np.ones(len(shard.steps), np.bool_)
        if rest and total == layout.tokens:
            drawn[-1:] = False  # The document that was cut to fit the budget is last by rule.
        for step in np.unique(shard.steps[drawn]):
            numbers, buckets, lengths, _ = (column[drawn & (shard.steps == step)] for column in shard)
            seen_tokens[:, step] += histogram(buckets, lengths)
            seen_squares[:, step] += histogram(buckets, lengths.astype(float) ** 2)
            traits = (numbers >> 32, numbers & 0xFFFFFFFF, np.log(lengths), EASE[buckets])
            neighbours[step] += [_likeness(trait) for trait in traits]

    exact = (found, found_print & TOP, total) == (due, due_print & TOP, layout.tokens)
    exact &= counts <= ({passes, passes + 1} if rest else {passes})
    times = " or ".join(map(str, sorted(counts)))
    verdicts = [Verdict("exactly_once", f"{found:,} documents where {due:,} are due; copies of each: {times}", exact)]
    rates = anneal.plan(tokens, layout.steps, settings) * layout.tokens / tokens.sum()
    sums = np.stack([tokens[:, None] * rates, squares[:, None] * rates, seen_tokens, seen_squares])
    stages = np.array(anneal.stages(layout.steps, settings.fade))
    verdicts += [_mix(promise, np.flatnonzero(stages == stage), sums) for stage, promise in STAGE_PROMISES.items()]
    return [*verdicts, _shuffled(neighbours, in_order)]


def _limit(tests: int) -> float:
    return -NormalDist().inv_cdf(FALSE_ALARMS / (2 * tests))


def _mix(promise: str, steps: Array, sums: Array) -> Verdict:
    """Test each step, which finds a spike, and the steps together, which finds a drift."""
    if not len(steps):
        return Verdict(promise, "too few steps for this stage", True)
    columns = np.concatenate([sums[:, :, steps], sums[:, :, steps].sum(axis=2, keepdims=True)], axis=2)
    planned, planned_squares, seen, seen_squares = columns
    findings = []
    for name, values in (("ease", EASE[:, None]), ("junk", JUNK[:, None])):
        means = (planned * values).sum(axis=0) / planned.sum(axis=0)
        excess = (seen * (values - means)).sum(axis=0)
        variance = ((2 * planned_squares + seen_squares) / 3 * (values - means) ** 2).sum(axis=0)
        errors = np.abs(excess) / np.sqrt(variance + 1e-6)
        at = int(errors.argmax())
        findings.append((errors[at], at, name, means[at], means[at] + excess[at] / max(seen[:, at].sum(), 1)))
    error, at, name, mean, seen_mean = max(findings)
    limit = _limit(2 * (len(steps) + 1))
    place = f"step {steps[at]}" if at < len(steps) else f"steps {steps[0]} to {steps[-1]}"
    detail = (
        f"mean {name} in {place} is {seen_mean:.3f} for a planned {mean:.3f}: "
        f"{error:.1f} standard errors, where {limit:.1f} are allowed"
    )
    return Verdict(promise, detail, bool(error <= limit), int(steps[at % len(steps)]))


def _likeness(values: Array) -> tuple[float, float]:
    """How much neighbours resemble each other, and the variance of that in a shuffled order."""
    centred = values - values.mean()
    products = centred[1:] * centred[:-1]
    return products.sum(), (2 * (centred**2).sum() ** 2 / len(values) + (products**2).sum()) / 3


def _shuffled(neighbours: Array, in_order: bool) -> Verdict:
    if not in_order:
        return Verdict("shuffled", "a step starts before the last has ended", False)
    errors = neighbours[..., 0] / np.sqrt(neighbours[..., 1] + 1e-6)
    step, trait = np.unravel_index(errors.argmax(), errors.shape)
    limit = _limit(errors.size)
    detail = (
        f"neighbours in step {step} are alike in {('part', 'row', 'length', 'ease')[trait]} by "
        f"{errors.max():.1f} standard errors, where {limit:.1f} are allowed"
    )
    return Verdict("shuffled", detail, bool(errors.max() <= limit), int(step))
