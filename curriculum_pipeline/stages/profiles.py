"""What each step of a staged build holds, and whether its shards keep to their plan."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from curriculum_pipeline.report.facts import Example, Portion
from curriculum_pipeline.schedule.buckets import BUCKETS
from curriculum_pipeline.schedule.strays import ShardVerdict
from curriculum_pipeline.shards.manifest import Shard
from curriculum_pipeline.shards.tables import numbers, read_columns
from curriculum_pipeline.stages import examples
from curriculum_pipeline.stages.census import Census

if TYPE_CHECKING:
    from curriculum_pipeline.stages.build import Build

TOP = 5


@dataclass(frozen=True)
class MixShare:
    """A band of ease, or junk, as a share of the tokens. Ease is the schedule's own scale, on which 10 is easiest."""

    name: str
    share: float
    planned_share: float
    corpus_share: float


@dataclass(frozen=True)
class Mean:
    name: str
    step: float | None
    corpus: float | None


@dataclass(frozen=True)
class StepProfile:
    """Shares are of the tokens of the documents that start in the step's shards. Strings may be the corpus's own."""

    step: int
    mix: list[MixShare]
    means: list[Mean]
    dumps: list[Portion]  # Empty if the corpus names none.
    sites: list[Portion]
    basis: str  # A sentence to show with `dumps` and `sites`: whether they are counted or estimated. All else is exact.
    parts: list[Portion]  # Named as the partitions of `documents` and `scores` are.
    examples: list[Example]  # Easiest first.
    verdicts: list[ShardVerdict]  # One for each shard.

    @property
    def verdict(self) -> ShardVerdict:
        """Of the shard that is furthest from its plan."""
        return max(self.verdicts, key=lambda verdict: verdict.errors)


def step_profiles(build: "Build", shards: Iterable[Shard]) -> dict[int, StepProfile]:
    """By step, for shards that `write_shards` gave. One call for many steps costs much less than one for each."""
    training = sorted((shard for shard in shards if shard.step is not None), key=lambda shard: shard.start)
    if not training:
        return {}
    census = Census.of(build)
    steps = itertools.groupby(training, lambda shard: shard.step or 0)
    drafts = [_profile(build, census, step, group) for step, group in steps]
    found = examples.examples_of(build, (number for _, chosen in drafts for number in chosen))
    return {draft.step: replace(draft, examples=[found[number] for number in chosen]) for draft, chosen in drafts}


def _profile(build: "Build", census: Census, step: int, shards: Iterable[Shard]) -> tuple[StepProfile, list[int]]:
    """Without its examples, whose numbers come with it."""
    plan, outline, in_corpus = census.planned, census.plan.outline, np.array(census.counts.part_tokens)
    by_bucket, by_part, by_row = np.zeros((2, BUCKETS)), np.zeros(len(in_corpus)), np.zeros(len(census.sample))
    verdicts: list[ShardVerdict] = []
    chosen: list[int] = []
    for shard in shards:
        names = ["offset", "tokens", *examples.ORDER_COLUMNS]
        order = numbers(read_columns(census.folder / shard.order.file, names))
        lengths = order["tokens"] + 1
        judged = plan.judge(shard.file, shard.start + order["offset"], order["bucket"], lengths)
        verdicts.append(judged.verdict)
        by_bucket += judged.tokens
        by_part += np.bincount(order["part"], lengths, len(by_part))
        rows = census.rows_of(order["part"], order["index"])
        sampled = np.flatnonzero(rows >= 0)
        np.add.at(by_row, rows[sampled], lengths[sampled] * census.weights[rows[sampled]])
        chosen = chosen or examples.choose(order, census)
    planned, seen, corpus = map(plan.shares, (*by_bucket, plan.supply))
    means = outline.steps[step].mean_signals
    parts = [
        Portion(build.selection.training[at].name, float(by_part[at] / by_part.sum()), float(share))
        for at in np.argsort(-by_part, kind="stable")[:TOP]
        if by_part[at] and (share := in_corpus[at] / in_corpus.sum())
    ]
    return StepProfile(
        step=step,
        mix=[MixShare(name, seen[name], planned[name], corpus[name]) for name in corpus],
        means=[Mean(name, means[name], mean) for name, mean in outline.corpus_means.items() if mean is not None],
        dumps=census.top("dump", by_row, TOP),
        sites=census.top("site", by_row, TOP),
        basis=census.basis(int(np.count_nonzero(by_row))),
        parts=parts,
        examples=[],
        verdicts=verdicts,
    ), chosen
