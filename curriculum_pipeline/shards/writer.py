"""A shard is a cut of the stream, put together from one ranged read of each part's grouped tokens."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from curriculum_pipeline.ragged import Array, copy_runs, offsets_of
from curriculum_pipeline.schedule.layout import Layout
from curriculum_pipeline.schedule.placement import stream_order
from curriculum_pipeline.shards.formats import LLMC, Format
from curriculum_pipeline.shards.grouped import SIGNALS, Grouped, names_folder
from curriculum_pipeline.shards.manifest import TABLE_METADATA, File, Shard, TokenizerUsed, order_name, put, sha256
from curriculum_pipeline.shards.texts import write_texts
from curriculum_pipeline.storage import Place, atomic
from curriculum_pipeline.storage.sealed import seal
from curriculum_pipeline.tokenizer import Tokenizer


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
    return folder / "receipts" / cut.file.rpartition("/")[2]


class Written(NamedTuple):
    file: File
    size: int
    beside: list[File]
    columns: dict[str, Array]  # For the order.


@dataclass(frozen=True)
class Writer:
    folder: Place
    parts: int
    layout: Layout
    tokenizer: TokenizerUsed
    score_name: str
    strict: bool
    kind: Format = LLMC
    model_tokenizer: Tokenizer | None = None  # For a format that holds text.

    def __call__(self, cuts: Sequence[Cut]) -> list[Shard]:
        """Of neighbouring cuts."""
        slots, shards = range(cuts[0].slots.start, cuts[-1].slots.stop), []
        sources = [(self.folder, np.dtype(self.tokenizer.dtype))]
        if self.kind.holds_text:
            sources = [(self.folder, np.dtype(np.uint16)), (names_folder(self.folder), np.dtype(np.uint8))]
        with ExitStack() as stack:
            grouped = [stack.enter_context(Grouped(folder, self.parts, slots, dtype)) for folder, dtype in sources]
            for cut in cuts:
                shards.append(self._write(cut, *grouped))
                seal(receipt_path(self.folder, cut), shards[-1].model_dump_json().encode())
        return shards

    def _write(self, cut: Cut, grouped: Grouped, names: Grouped | None = None) -> Shard:
        records = grouped.records(cut.slots)
        order = stream_order(records["slot"], records["key"], records["difficulty"] if self.strict else None)
        places = np.empty(len(records), np.int64)
        places[order] = cut.origin - cut.start + offsets_of(records["length"][order])[:-1]
        size = cut.stop - cut.start
        shares = np.minimum(places + records["length"], size) - np.maximum(places, 0)
        inside, starting = np.flatnonzero(shares > 0), order[(places[order] >= 0) & (places[order] < size)]
        own = records.take(starting)

        if names and self.model_tokenizer:
            stored = grouped.in_order(records, order), names.in_order(names.records(cut.slots), order)
            with atomic(self.folder / cut.file) as draft:
                columns = write_texts(draft, self.kind, self.model_tokenizer, *stored, self._beside_text(cut, own))
                written = Written(File(file=cut.file, sha256=sha256(draft)), draft.stat().st_size, [], columns)
        else:
            written = self._write_tokens(cut, self._gather(grouped, records.take(inside), places[inside], size), own)

        means = {name: _mean(records[name][inside], shares[inside]) for name in SIGNALS}
        return Shard(
            **dict(written.file),
            bytes=written.size,
            step=cut.step,
            curriculum_stage=cut.stage,
            start=cut.start,
            tokens=size,
            batches=max(size - 1, 0) // self.layout.batch_tokens,
            documents=len(own),
            mean_signals={self.score_name: means.pop("score"), **means}
            | {"tokens": _mean(own["length"] - 1, np.ones(len(own)))},
            order=self._write_order(cut, own, places[starting], written.columns),
            beside=written.beside,
        )

    def _gather(self, grouped: Grouped, records: Array, places: Array, size: int) -> Array:
        tokens = np.empty(size, self.tokenizer.dtype)
        starts, lengths = places + self.kind.cut_at_batches, records["length"] - 1
        separators = places if self.kind.cut_at_batches else places + lengths
        tokens[separators[separators >= 0]] = self.tokenizer.end_of_text
        first = np.maximum(starts, 0)
        skipped, lengths = first - starts, np.minimum(starts + lengths, size) - first
        for rows, source in grouped.documents(records):
            copy_runs(tokens, first[rows], source.values, source.offsets[:-1] + skipped[rows], lengths[rows])
        return tokens

    def _write_tokens(self, cut: Cut, tokens: Array, records: Array) -> Written:
        header = self.kind.tokens.header(len(tokens), self.tokenizer)
        contents = self.kind.tokens.beside(records["length"], self.tokenizer)
        beside = [put(self.folder, *pair) for pair in zip(self.kind.names_beside(cut.file), contents, strict=True)]
        return Written(put(self.folder, cut.file, header, tokens.data), len(header) + tokens.nbytes, beside, {})

    def _beside_text(self, cut: Cut, records: Array) -> pa.Table:
        # A reader of JSON takes a column's type from the first rows, in which one for code is nearly always null.
        signals = {self.score_name if name == "score" else name: records[name] for name in SIGNALS if name != "code_om"}
        columns = {
            "step": pa.repeat(pa.scalar(cut.step, pa.int32()), len(records)),
            "curriculum_stage": pa.repeat(pa.scalar(cut.stage, pa.string()), len(records)),
            "tokens": records["length"] - 1,
        }
        return pa.table(columns | {name: pa.array(values, from_pandas=True) for name, values in signals.items()})

    def _write_order(self, cut: Cut, records: Array, places: Array, more: dict[str, Array]) -> File:
        steps = records["slot"] // self.layout.shards_per_step
        columns = {
            "offset": places,
            "tokens": records["length"] - 1,
            "step": pa.array(steps, mask=steps == self.layout.steps),
            **{name: records[name] for name in ("part", "index", "checksum", "difficulty", "bucket")},
            "chance": pa.array(records["chance"], from_pandas=True),
            **more,
        }
        name = order_name(cut.file)
        with atomic(self.folder / name) as draft:
            pq.write_table(pa.table(columns, metadata=TABLE_METADATA), draft, use_dictionary=["step", "part", "block"])
            return File(file=name, sha256=sha256(draft))


def _mean(values: Array, weights: Array) -> float | None:
    known = ~np.isnan(values)
    return round(float(np.average(values[known], weights=weights[known])), 4) if known.any() else None
