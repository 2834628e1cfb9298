"""What a staged build's profiles and report need of the corpus. It is taken once, and kept in the staging folder.

Tokens by bucket and by part are counted exactly, from four narrow columns of `scores/`. All else comes from a sample
of bounded size, which is every training document of a small corpus. Long documents are likelier to be in it, so that
no single one can sway a share of the tokens.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pydantic import BaseModel

from curriculum_pipeline.corpus.holdout import Side
from curriculum_pipeline.draws import draw, fraction
from curriculum_pipeline.ragged import Array, offsets_of
from curriculum_pipeline.report.facts import Portion
from curriculum_pipeline.schedule.buckets import BUCKETS
from curriculum_pipeline.schedule.strays import PlannedMix, supply_of
from curriculum_pipeline.shards.tables import numbers, shown_signals, table_file
from curriculum_pipeline.signals import MEASURES
from curriculum_pipeline.stages.plan import Plan
from curriculum_pipeline.stages.tables import read_table, write_table
from curriculum_pipeline.storage import Place

if TYPE_CHECKING:
    from curriculum_pipeline.stages.build import Build

NAME = "census-1.arrow"  # The number is its format's.
SAMPLE, SAMPLED_PARTS, QUOTED_PARTS, LEFT_OUT_EXAMPLES = 40_000, 64, 3, 3
SITE = r"^[a-z][a-z0-9+.-]*://(?:[^/?#]*@)?(?:www\.)?(?P<site>\[[^\]]*\]|[^/?#:]{1,100})"
SIGNAL = "signal "  # Before a signal's name, which may be any.


class Counts(BaseModel):
    supply: list[list[float]]
    part_tokens: list[int]  # Of training documents.
    sampled_parts: list[int]
    left_out: dict[str, list[int]]  # By side: a few documents' numbers, which are `part << 32 | index`.


@dataclass(frozen=True)
class Census:
    plan: Plan
    counts: Counts
    sample: pa.Table  # By `number`. Each row stands for `weight` documents.

    @classmethod
    def of(cls, build: "Build") -> Self:
        plan, path = Plan.load(build.staging), build.staging / NAME
        if not path.is_file():
            write_table(path, _take(build, plan))
        sample = read_table(path)
        return cls(plan, Counts.model_validate_json(sample.schema.metadata[b"counts"]), sample)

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
        places = starts[parts] + indices
        return rows[np.where(places < starts[parts + 1], places, -1)]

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
        sizes = np.zeros(len(self.counts.part_tokens), np.int64)
        np.maximum.at(sizes, parts, indices + 1)
        starts = offsets_of(sizes)
        rows = np.full(starts[-1] + 1, -1, np.int32)
        rows[starts[parts] + indices] = np.arange(len(parts))
        return starts, rows


def spread(count: int, most: int) -> list[int]:
    """Up to `most` numbers below `count`, evenly apart."""
    return sorted({(2 * at + 1) * count // (2 * most) for at in range(most)})


def read_columns(path: Place, names: list[str]) -> pa.Table:
    with pq.ParquetFile(table_file(path), read_dictionary=["split"] * ("split" in names)) as file:
        return file.read(names, use_threads=False)


def _take(build: "Build", plan: Plan) -> pa.Table:
    outline, count = plan.outline, len(plan.scores)
    sampled, quoted = spread(count, SAMPLED_PARTS), spread(count, QUOTED_PARTS)
    training = outline.corpus["train"]
    scale = SAMPLE * count / len(sampled)
    supply, part_tokens, samples = np.zeros((2, BUCKETS)), [0] * count, {}
    left_out: dict[str, list[int]] = {side.name: [] for side in Side if side not in (Side.train, Side.empty)}
    order = quoted + [number for number in range(count) if number not in quoted]

    def read(number: int) -> pa.Table:
        return read_columns(build.staging / plan.scores[number].file, ["split", "bucket", "tokens", "copies"])

    for number, table in zip(order, build.workers.in_threads(read, order), strict=True):
        split = table["split"].combine_chunks()
        codes, sides = split.indices.to_numpy(), split.dictionary.to_pylist()
        for code, side in enumerate(sides):
            if left_out.get(side) == [] and len(rows := np.flatnonzero(codes == code)):
                left_out[side] = (number << 32 | rows[spread(len(rows), LEFT_OUT_EXAMPLES)]).tolist()
        rows = np.flatnonzero(codes == [*sides, Side.train.name].index(Side.train.name))
        buckets, tokens, copies = (column[rows] for column in numbers(table).values())
        supply += supply_of(buckets, lengths := tokens + 1)
        part_tokens[number] = int(lengths.sum())
        if number in sampled:
            chances = np.ones(len(rows))
            if training.documents > scale:  # It has to stand for the run as well as for the corpus.
                chances = (lengths * scale * np.maximum(copies / outline.tokens, 1 / training.tokens)).clip(max=1)
            chosen = np.flatnonzero(fraction(draw(number << 32 | rows, outline.settings.seed, "census")) < chances)
            own = {"length": lengths[chosen], "copies": copies[chosen], "weight": 1 / chances[chosen]}
            samples[number] = _describe(build, number, rows[chosen], own)
    sample = pa.concat_tables(samples[number] for number in sampled).combine_chunks()
    sites = pc.struct_field(pc.extract_regex(pc.ascii_lower(sample["url"]), SITE), 0)
    groups = {"site": sites.dictionary_encode(), "dump": sample["dump"].dictionary_encode()}
    counts = Counts(supply=supply.tolist(), part_tokens=part_tokens, sampled_parts=sampled, left_out=left_out)
    columns = {name: sample[name] for name in sample.column_names if name != "url"}
    return pa.table(columns | groups, metadata={"counts": counts.model_dump_json()})


def _describe(build: "Build", number: int, rows: Array, own: dict[str, Array]) -> pa.Table:
    """From the part's working tables, which are mapped: Parquet would have to decode every row's URL."""
    part = build.inventories.training.parts[number]
    signals = shown_signals(build.model.rubric, build.tools.terms) | {name: name for name in (*MEASURES, "tokens")}
    table = part.table().select(["piece", "url", "dump", *set(signals.values())]).take(rows)
    columns = {SIGNAL + name: table[column] for name, column in signals.items()}
    return pa.table({"number": number << 32 | rows} | own | part.origins.on_the_web(table) | columns)
