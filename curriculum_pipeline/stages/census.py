"""What a staged build's profiles and report need of the corpus. It is taken once, and kept in the staging folder."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
import pyarrow as pa

from curriculum_pipeline.ragged import Array, offsets_of
from curriculum_pipeline.report.facts import Portion
from curriculum_pipeline.schedule.strays import PlannedMix
from curriculum_pipeline.shards.tables import numbers
from curriculum_pipeline.stages.counting import QUOTED_PARTS, SIGNAL, Counts, spread, take_census
from curriculum_pipeline.stages.plan import Plan
from curriculum_pipeline.stages.tables import read_table, write_table
from curriculum_pipeline.storage import Place

if TYPE_CHECKING:
    from curriculum_pipeline.stages.build import Build

NAME = "census-1.arrow"  # The number is its format's.


@dataclass(frozen=True)
class Census:
    folder: Place
    plan: Plan
    counts: Counts
    sample: pa.Table  # By `number`. Each row stands for `weight` documents.

    @classmethod
    def of(cls, build: "Build") -> Self:
        folder = build.staging
        plan, path = Plan.load(folder), folder / NAME
        if not path.is_file():
            write_table(path, take_census(build, plan))
        sample = read_table(path)
        return cls(folder, plan, Counts.model_validate_json(sample.schema.metadata[b"counts"]), sample)

    @cached_property
    def planned(self) -> PlannedMix:
        outline = self.plan.outline
        tokens = [step.tokens for step in outline.steps]
        return PlannedMix(np.array(self.counts.supply), tokens, outline.layout, outline.settings)

    @cached_property
    def weights(self) -> Array:
        return self.sample["weight"].to_numpy()

    @cached_property
    def corpus_tokens(self) -> Array:
        """The training tokens that each row stands for."""
        return self.weights * self.sample["length"].to_numpy()

    @property
    def signals(self) -> dict[str, Array]:
        columns = numbers(self.sample)
        return {name.removeprefix(SIGNAL): values for name, values in columns.items() if name.startswith(SIGNAL)}

    @property
    def exact(self) -> bool:
        return len(self.sample) == self.plan.outline.corpus["train"].documents

    @property
    def quoted_parts(self) -> list[int]:
        """Examples come from these where they can, because on S3 one text costs its whole part."""
        return spread(len(self.counts.part_tokens), QUOTED_PARTS)

    def basis(self, documents: int) -> str:
        """What to tell the reader of figures that rest on so many rows."""
        if self.exact:
            return "Counted over every document."
        some, every = len(self.counts.sampled_parts), len(self.counts.part_tokens)
        parts = f" from {some:,} of the {every:,} parts" * (some < every)
        return f"Estimated from a sample of {documents:,} documents{parts}."

    def rows_of(self, parts: Array, indices: Array) -> Array:
        """Where these documents are in the sample, or -1."""
        starts, rows = self._lookup
        return rows.take(np.minimum(starts.take(parts) + indices, starts[1:].take(parts) - 1))

    def top(self, column: str, tokens: Array, count: int) -> list[Portion]:
        """The dumps or sites with most of `tokens`, which is by row."""
        names, codes, in_corpus = self._groups[column]
        rows = np.flatnonzero((tokens > 0) & (codes > 0))
        found, groups = np.unique(codes[rows], return_inverse=True)
        # One document that was sampled by luck says nothing about its site.
        sums = np.bincount(groups, tokens[rows]) * (np.bincount(groups, 1 + (self.weights[rows] == 1)) > 1)
        best = [at for at in np.argsort(-sums, kind="stable")[:count] if sums[at]]
        return [
            Portion(names[found[at] - 1].as_py(), float(sums[at] / tokens.sum()), float(in_corpus[found[at]]))
            for at in best
        ]

    @cached_property
    def _groups(self) -> dict[str, tuple[pa.Array, Array, Array]]:
        groups = {}
        for name in ("dump", "site"):
            column = self.sample[name].combine_chunks()
            codes = column.indices.fill_null(-1).to_numpy() + 1
            groups[name] = column.dictionary, codes, np.bincount(codes, self.corpus_tokens / self.corpus_tokens.sum())
        return groups

    @cached_property
    def _lookup(self) -> tuple[Array, Array]:
        parts, indices = np.divmod(self.sample["number"].to_numpy(), 1 << 32)
        sizes = np.ones(len(self.counts.part_tokens), np.int64)  # A part's last place stands for all further ones.
        np.maximum.at(sizes, parts, indices + 2)
        starts = offsets_of(sizes)
        rows = np.full(starts[-1], -1, np.int32)
        rows[starts[parts] + indices] = np.arange(len(parts))
        return starts, rows
