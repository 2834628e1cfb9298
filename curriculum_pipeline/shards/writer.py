"""A shard is a cut of the stream, put together from one ranged read of each part's grouped tokens."""

import hashlib
import itertools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from curriculum_pipeline.corpus import llmc
from curriculum_pipeline.ragged import Array, copy_runs, offsets_of
from curriculum_pipeline.schedule.layout import Layout
from curriculum_pipeline.schedule.placement import stream_order
from curriculum_pipeline.shards.manifest import TABLE_METADATA, File, Shard, TokenizerUsed, order_name, sha256
from curriculum_pipeline.storage import atomic

SIGNALS = ("score", "junk", "flesch_reading_ease", "mtld", "compression_ratio", "code_om")
# One appearance of a document. `start` is where its tokens are in the grouped file; `length` counts its end of text.
RECORD = np.dtype(
    [("key", "<u8"), ("checksum", "<u8"), ("start", "<i8"), ("length", "<i8"), ("difficulty", "<f8")]
    + [(name, "<i4") for name in ("part", "index", "slot", "bucket")]
    + [(name, "<f4") for name in SIGNALS]
)


def grouped_paths(folder: Path, part: int) -> tuple[Path, Path]:
    return folder / "grouped" / f"{part}.records", folder / "grouped" / f"{part}.tokens"


@dataclass(frozen=True)
class Cut:
    file: str
    step: int | None  # None for validation.
    stage: str | None
    start: int
    stop: int
    origin: int  # Where in the stream the first of the slots that it touches starts.
    records: Array  # For each part, the range of its records in those slots.


@dataclass(frozen=True)
class Writer:
    folder: Path
    layout: Layout
    tokenizer: TokenizerUsed
    score_name: str
    strict: bool

    def __call__(self, cut: Cut) -> Shard:
        ranges = [
            np.fromfile(
                grouped_paths(self.folder, part)[0],
                np.uint8,
                (stop - start) * RECORD.itemsize,
                offset=start * RECORD.itemsize,
            )
            for part, (start, stop) in enumerate(cut.records.tolist())
            if stop > start
        ]
        records = np.concatenate(ranges).view(RECORD)
        order = stream_order(records["slot"], records["key"], records["difficulty"] if self.strict else None)
        places = np.empty(len(records), np.int64)
        places[order] = cut.origin - cut.start + offsets_of(records["length"][order])[:-1]
        size = cut.stop - cut.start
        shares = np.minimum(places + records["length"], size) - np.maximum(places, 0)

        inside = np.flatnonzero(shares > 0)
        tokens = self._gather(records.take(inside), places[inside], size)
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

    def _gather(self, records: Array, places: Array, size: int) -> Array:
        tokens = np.empty(size, self.tokenizer.dtype)
        tokens[places[places >= 0]] = self.tokenizer.end_of_text
        first = np.maximum(places + 1, 0)
        starts = records["start"] + first - (places + 1)
        lengths = np.minimum(places + records["length"], size) - first
        bounds = [0, *(np.flatnonzero(np.diff(records["part"])) + 1), len(records)]
        for begin, end in itertools.pairwise(bounds):
            low, high = starts[begin:end].min(), (starts[begin:end] + lengths[begin:end]).max()
            path = grouped_paths(self.folder, records["part"][begin])[1]
            source = np.fromfile(path, tokens.dtype, high - low, offset=low * tokens.itemsize)
            copy_runs(tokens, first[begin:end], source, starts[begin:end] - low, lengths[begin:end])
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
        return File(file=name, sha256=sha256(self.folder / name))


def _mean(values: Array, weights: Array) -> float | None:
    known = ~np.isnan(values)
    return round(float(np.average(values[known], weights=weights[known])), 4) if known.any() else None
