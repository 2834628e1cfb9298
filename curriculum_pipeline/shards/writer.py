"""A shard is a cut of the stream, put together from one ranged read of each part's grouped tokens."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from curriculum_pipeline.corpus import llmc
from curriculum_pipeline.ragged import Array, copy_runs, offsets_of
from curriculum_pipeline.schedule.layout import Layout
from curriculum_pipeline.schedule.placement import stream_order
from curriculum_pipeline.shards.grouped import SIGNALS, Grouped
from curriculum_pipeline.shards.manifest import TABLE_METADATA, File, Shard, TokenizerUsed, order_name, sha256
from curriculum_pipeline.storage import Place, atomic
from curriculum_pipeline.storage.sealed import seal


@dataclass(frozen=True)
class Cut:
    file: str
    step: int | None  # None for validation.
    stage: str | None
    start: int
    stop: int
    slots: range  # Those that it touches.
    origin: int  # Where in the stream the first of them starts.


def receipt_path(folder: Place, cut: Cut) -> Place:
    """Says that the shard and its table are whole, and what they hold."""
    return folder / "receipts" / cut.file


@dataclass(frozen=True)
class Writer:
    folder: Place
    parts: int
    layout: Layout
    tokenizer: TokenizerUsed
    score_name: str
    strict: bool

    def __call__(self, cuts: Sequence[Cut]) -> list[Shard]:
        """Of neighbouring cuts."""
        slots, shards = range(cuts[0].slots.start, cuts[-1].slots.stop), []
        with Grouped(self.folder, self.parts, slots, np.dtype(self.tokenizer.dtype)) as grouped:
            for cut in cuts:
                shards.append(self._write(cut, grouped))
                seal(receipt_path(self.folder, cut), shards[-1].model_dump_json().encode())
        return shards

    def _write(self, cut: Cut, grouped: Grouped) -> Shard:
        records = grouped.records(cut.slots)
        order = stream_order(records["slot"], records["key"], records["difficulty"] if self.strict else None)
        places = np.empty(len(records), np.int64)
        places[order] = cut.origin - cut.start + offsets_of(records["length"][order])[:-1]
        size = cut.stop - cut.start
        shares = np.minimum(places + records["length"], size) - np.maximum(places, 0)

        inside = np.flatnonzero(shares > 0)
        tokens = self._gather(grouped, records.take(inside), places[inside], size)
        header = llmc.header(tokens.dtype, size)
        checksum = hashlib.sha256(header)
        checksum.update(tokens.data)
        with atomic(self.folder / cut.file) as draft, draft.open("wb") as file:
            file.writelines([header, tokens.data])

        starting = order[(places[order] >= 0) & (places[order] < size)]
        means = {name: _mean(records[name][inside], shares[inside]) for name in SIGNALS}
        return Shard(
            file=cut.file,
            sha256=checksum.hexdigest(),
            step=cut.step,
            curriculum_stage=cut.stage,
            start=cut.start,
            tokens=size,
            batches=(size - 1) // self.layout.batch_tokens,
            documents=len(starting),
            mean_signals={self.score_name: means.pop("score"), **means}
            | {"tokens": _mean(records["length"][starting] - 1, np.ones(len(starting)))},
            order=self._write_order(cut, records.take(starting), places[starting]),
        )

    def _gather(self, grouped: Grouped, records: Array, places: Array, size: int) -> Array:
        tokens = np.empty(size, self.tokenizer.dtype)
        tokens[places[places >= 0]] = self.tokenizer.end_of_text
        first = np.maximum(places + 1, 0)
        skipped = first - (places + 1)
        lengths = np.minimum(places + records["length"], size) - first
        for rows, source in grouped.documents(records):
            copy_runs(tokens, first[rows], source.values, source.offsets[:-1] + skipped[rows], lengths[rows])
        return tokens

    def _write_order(self, cut: Cut, records: Array, places: Array) -> File:
        steps = records["slot"] // self.layout.shards_per_step
        columns = {
            "offset": places,
            "tokens": records["length"] - 1,
            "step": pa.array(steps, mask=steps == self.layout.steps),
        } | {name: records[name] for name in ("part", "index", "checksum", "difficulty", "bucket")}
        name = order_name(cut.file)
        with atomic(self.folder / name) as draft:
            pq.write_table(pa.table(columns, metadata=TABLE_METADATA), draft, use_dictionary=["step", "part"])
            return File(file=name, sha256=sha256(draft))


def _mean(values: Array, weights: Array) -> float | None:
    known = ~np.isnan(values)
    return round(float(np.average(values[known], weights=weights[known])), 4) if known.any() else None
