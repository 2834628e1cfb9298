"""Each part writes its documents in the order of the stream, so that a shard needs one ranged read from it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import orjson
import pyarrow as pa

from curriculum_pipeline.corpus.holdout import Side
from curriculum_pipeline.draws import TOP, draw
from curriculum_pipeline.ragged import Array, Ragged
from curriculum_pipeline.schedule.delivery import Delivery, tally
from curriculum_pipeline.schedule.placement import Appearances, stream_order
from curriculum_pipeline.shards.formats import LLMC, Format
from curriculum_pipeline.shards.grouped import RECORD, SIGNALS, grouped_path, names_folder, write_grouped
from curriculum_pipeline.shards.manifest import Scores
from curriculum_pipeline.shards.rows import write_scores
from curriculum_pipeline.shards.tables import shown_name
from curriculum_pipeline.stages import documents
from curriculum_pipeline.stages.inventory import ScoredPart
from curriculum_pipeline.stages.leaks import Leaks
from curriculum_pipeline.stages.ordering import Ordering, Placed
from curriculum_pipeline.stages.tools import Tools
from curriculum_pipeline.storage import Place
from curriculum_pipeline.storage.sealed import seal, unsealed


class Tallied(NamedTuple):
    """What a part adds to the plan. One of the user's validation set adds only tokens."""

    tokens: Array  # By slot, the last of which is validation.
    training: tuple[Delivery, Array] | None
    scores: Scores | None


@dataclass(frozen=True)
class Grouping:
    ordering: Ordering
    folder: Place
    kind: Format = LLMC

    @property
    def tools(self) -> Tools:
        return self.ordering.tools

    def __call__(self, task: tuple[ScoredPart, Leaks | None]) -> Tallied:
        """A part of the corpus comes with its leaks, their matches named. One of the user's validation set does not."""
        (part, leaks), schedule = task, self.ordering.schedule
        if leaks is None:
            columns, placed = part.columns(), None
            held = np.flatnonzero(columns["tokens"])
            keys = (part.number << 32 | held).astype(np.uint64)
        else:
            placed = self.ordering.place(part)
            columns, held = placed.columns, np.flatnonzero(placed.columns["side"] == Side.held_out)
            keys = draw(columns["text_hash"][held], schedule.settings.seed, "validation")
        unrated = {name: np.zeros(len(columns["tokens"]), np.int16) for name in ("bucket", "difficulty")}
        every = Appearances(held, np.full(len(held), schedule.layout.shards), keys, columns["tokens"][held] + 1)
        if placed:
            every = Appearances(*map(np.concatenate, zip(placed.appearances, every, strict=True)))
        if not (receipt := self.folder / "receipts" / str(part.number)).is_file():
            self._write_grouped(part, unrated | columns, every)
            table = self._write_scores(part, placed, leaks) if placed and leaks else None
            seal(receipt, table.model_dump_json().encode() if table else b"")
        tokens = tally(every.slots, every.lengths, schedule.layout.shards + 1)[1]
        if not placed:
            return Tallied(tokens, None, None)
        scores = Scores.model_validate_json(bytes(unsealed(receipt)))
        return Tallied(tokens, (placed.delivery, placed.sides), scores)

    def _write_grouped(self, part: ScoredPart, columns: Mapping[str, Array], every: Appearances) -> None:
        schedule = self.ordering.schedule
        difficulty = np.where(every.slots < schedule.layout.shards, columns["difficulty"][every.documents], 0)
        order = stream_order(every.slots, every.keys, difficulty if schedule.settings.strict else None)
        rows, slots, keys, lengths = (column[order] for column in every)
        records = np.empty(len(rows), RECORD)
        records["part"], records["index"], records["slot"], records["key"] = part.number, rows, slots, keys
        records["length"], records["difficulty"] = lengths, difficulty[order]
        for name in ("checksum", "bucket", *SIGNALS):
            records[name] = columns[name][rows]
        records["size"], records["chance"] = lengths - 1, self._chances(records)
        if self.kind.holds_text:
            self._write_names(part, records.copy())
            # The model's tokens are byte-level, so they give the text back whatever the output's tokenizer loses.
            records["size"], records["checksum"] = columns["model_tokens"][rows], columns["model_checksum"][rows]
        else:
            cut = np.flatnonzero(lengths <= columns["tokens"][rows])
            for _, whole in documents.checked_tokens(self.tools, part.documents, rows[cut], model=False):
                records["checksum"][cut] = whole.take(np.arange(len(cut)), lengths[cut] - 1).hashes()
        tokens = documents.open_tokens(self.tools, part.documents, model=self.kind.holds_text)
        write_grouped(grouped_path(self.folder, part.number), records, tokens, schedule.layout.shards + 1)

    def _chances(self, records: Array) -> Array:
        """NaN for a document that drew no step: one of the validation set, or the one that closes the stream."""
        layout, cumulative = self.ordering.schedule.layout, self.ordering.schedule.cumulative
        steps, buckets = np.minimum(records["slot"] // layout.shards_per_step, layout.steps - 1), records["bucket"]
        chances = cumulative[buckets, steps] - cumulative[buckets, steps - 1] * (steps > 0)
        return np.where((records["slot"] < layout.shards) & (records["key"] != TOP), chances, np.nan)

    def _write_names(self, part: ScoredPart, records: Array) -> None:
        stored, rows = part.table(), records["index"]
        columns = part.origins.ids(stored), *part.origins.on_the_web(stored).values()
        each = zip(*(column.to_pylist() for column in columns), strict=True)
        names = Ragged.from_bytes(list(map(orjson.dumps, each)))
        records["size"], records["checksum"] = names.lengths[rows], names.hashes()[rows]
        path = grouped_path(names_folder(self.folder), part.number)
        write_grouped(path, records, names, self.ordering.schedule.layout.shards + 1)

    def _write_scores(self, part: ScoredPart, placed: Placed, leaks: Leaks) -> Scores:
        layout, rubric = self.ordering.schedule.layout, self.tools.classifier.rubric
        (rows, slots, _, _), sides = placed.appearances, placed.columns["side"]
        first_steps = np.full(len(sides), layout.steps, np.int32)
        np.minimum.at(first_steps, rows, (slots // layout.shards_per_step).astype(np.int32))
        copies = np.bincount(rows, minlength=len(sides)).astype(np.int32)
        leak = pa.array(np.searchsorted(leaks.documents, np.arange(len(sides))), mask=sides != Side.contaminated)
        difficulty = placed.columns["difficulty"]
        own = {shown_name(term, rubric): placed.columns[term.column] for term in self.tools.own_terms}
        columns = part.origins.describe(stored := part.table(), rubric) | part.origins.on_the_web(stored)
        columns |= {name: pa.array(values, from_pandas=True) for name, values in own.items()} | {
            "split": pa.DictionaryArray.from_arrays(sides, [side.name for side in Side]),
            "match": pa.array(leaks.matches, pa.string()).take(leak),
            "overlap": pa.array(leaks.overlaps).take(leak),
            "step": pa.array(first_steps, mask=copies == 0),
            "copies": copies,
            "difficulty": pa.array(difficulty, mask=np.isinf(difficulty)),
            "bucket": placed.columns["bucket"],
        }
        return write_scores(self.folder, part.number, pa.table(columns))
