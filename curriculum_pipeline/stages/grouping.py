"""Each part writes its documents in the order of the stream, so that a shard needs one ranged read from it."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from curriculum_pipeline.classifier.rubric import Rubric
from curriculum_pipeline.corpus.holdout import Side, Split
from curriculum_pipeline.draws import draw
from curriculum_pipeline.ragged import Array, Ragged, copy_runs, offsets_of
from curriculum_pipeline.schedule.buckets import bucket_of
from curriculum_pipeline.schedule.placement import Appearances, Documents, Schedule, stream_order
from curriculum_pipeline.shards.manifest import TABLE_METADATA, scores_name
from curriculum_pipeline.shards.writer import RECORD, SIGNALS, grouped_paths
from curriculum_pipeline.stages import documents
from curriculum_pipeline.stages.inventory import ScoredPart
from curriculum_pipeline.stages.tools import Tools
from curriculum_pipeline.storage import atomic

BLOCK_TOKENS = 1 << 18


class Grouped(NamedTuple):
    """Rows of documents and of tokens: for each slot, the last of which is validation, and for each `Side`."""

    slots: Array
    sides: Array


@dataclass(frozen=True)
class Grouping:
    tools: Tools
    split: Split
    schedule: Schedule
    folder: Path
    training_parts: int  # Any further parts are the user's own validation set.

    def __call__(self, part: ScoredPart) -> Grouped:
        columns, validation_slot = part.columns(), self.schedule.layout.shards
        lengths = columns["tokens"] + 1
        if part.number < self.training_parts:
            sides = self.split.sides(columns)
            training = np.flatnonzero(sides == Side.train)
            placed = self.schedule.place(to_schedule(part, columns, sides, self.tools.classifier.rubric))
            placed = placed._replace(documents=training[placed.documents])
            self._write_scores(part, sides, placed)
            held = np.flatnonzero(sides == Side.held_out)
            keys = draw(columns["text_hash"][held], self.schedule.seed, "validation")
        else:
            sides, placed = np.zeros(0, np.int64), None
            held = np.flatnonzero(columns["tokens"])
            keys = (part.number << 32 | held).astype(np.uint64)
        every = Appearances(held, np.full(len(held), validation_slot), keys, lengths[held])
        if placed:
            every = Appearances(*map(np.concatenate, zip(placed, every, strict=True)))
        self._write_grouped(part, columns, every)
        return Grouped(
            _tally(every.slots, every.lengths, validation_slot + 1), _tally(sides, lengths[: len(sides)], len(Side))
        )

    def _write_grouped(self, part: ScoredPart, columns: Mapping[str, Array], every: Appearances) -> None:
        order = stream_order(every.slots, every.keys)
        rows, slots, keys, lengths = (column[order] for column in every)
        tokens = documents.open_tokens(part.documents, self.tools.tokenizer, columns["tokens"])
        starts, places = tokens.offsets[rows], offsets_of(lengths - 1)
        records = np.empty(len(rows), RECORD)
        records["part"], records["index"], records["slot"], records["key"] = part.number, rows, slots, keys
        records["length"], records["start"] = lengths, places[:-1]
        for name in ("checksum", *SIGNALS):
            records[name] = columns[name][rows]
        for cut in np.flatnonzero(lengths <= columns["tokens"][rows]):
            kept = tokens.values[starts[cut] : starts[cut] + lengths[cut] - 1]
            records["checksum"][cut] = Ragged(kept, offsets_of([len(kept)])).hashes()[0]

        records_path, tokens_path = grouped_paths(self.folder, part.number)
        with atomic(records_path) as draft:
            draft.write_bytes(records.view(np.uint8).data)
        # Small blocks are still in the CPU's cache when they are written.
        bounds = np.unique([*np.searchsorted(places, np.arange(0, places[-1], BLOCK_TOKENS)), len(rows)])
        with atomic(tokens_path) as draft, draft.open("wb") as file:
            for first, last in itertools.pairwise(bounds):
                block = np.empty(places[last] - places[first], tokens.values.dtype)
                inside = slice(first, last)
                copy_runs(block, places[inside] - places[first], tokens.values, starts[inside], lengths[inside] - 1)
                file.write(block.data)

    def _write_scores(self, part: ScoredPart, sides: Array, placed: Appearances) -> None:
        layout = self.schedule.layout
        first_steps = np.full(len(sides), layout.steps, np.int32)
        np.minimum.at(first_steps, placed.documents, (placed.slots // layout.shards_per_step).astype(np.int32))
        copies = np.bincount(placed.documents, minlength=len(sides)).astype(np.int32)
        columns = part.origins.describe(part.table(), self.tools.classifier.rubric) | {
            "split": pa.DictionaryArray.from_arrays(sides.astype(np.int32), [side.name for side in Side]),
            "step": pa.array(first_steps, mask=copies == 0),
            "copies": copies,
        }
        table = pa.table(columns)
        # Without Arrow's own schema, readers see the two dictionary columns as plain strings.
        with (
            atomic(self.folder / scores_name(part.number)) as draft,
            pq.ParquetWriter(
                draft, table.schema, use_dictionary=["source", "split", "step", "copies"], store_schema=False
            ) as writer,
        ):
            writer.write_table(table)
            writer.add_key_value_metadata(TABLE_METADATA)


def to_schedule(part: ScoredPart, columns: dict[str, Array], sides: Array, rubric: Rubric) -> Documents:
    training = sides == Side.train
    buckets = bucket_of(columns["score"][training], columns["junk"][training], rubric)
    return Documents(part.identities(columns)[training], buckets, columns["tokens"][training] + 1)


def _tally(groups: Array, lengths: Array, count: int) -> Array:
    return np.stack([np.bincount(groups, minlength=count), np.bincount(groups, lengths, count)]).astype(np.int64)
