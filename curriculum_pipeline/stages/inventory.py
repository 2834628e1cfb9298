"""A build's scored parts, with an identity for each document."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import xxhash

from curriculum_pipeline.corpus.parts import Part
from curriculum_pipeline.corpus.problems import Skipped
from curriculum_pipeline.draws import TOP, mix
from curriculum_pipeline.ragged import Array
from curriculum_pipeline.shards.tables import numbers
from curriculum_pipeline.stages import documents, own_signals, scores
from curriculum_pipeline.stages.origins import Origins, RowCounter
from curriculum_pipeline.stages.skipping import Skipping
from curriculum_pipeline.stages.tables import read_table
from curriculum_pipeline.stages.tools import Tools
from curriculum_pipeline.storage import Place
from curriculum_pipeline.storage.sealed import Damaged


@dataclass(frozen=True)
class ScoredPart:
    number: int
    size: int
    documents: Place
    scores: list[Place]  # The model's, then any signals of the user's own.
    origins: Origins
    salts: Array  # For each piece, its file's.

    def table(self) -> pa.Table:
        tables = map(read_table, [self.documents, *self.scores])
        return pa.table({name: table[name] for table in tables for name in table.column_names if name != "problem"})

    def columns(self) -> dict[str, Array]:
        return numbers(self.table())

    def identities(self, columns: dict[str, Array]) -> Array:
        """From the text, the row and the file's documents: not from its name, its encoding or how it was split."""
        rows = self.origins.rows(columns["piece"])
        places = np.where(rows < 0, columns["byte_offset"], rows)
        return mix(columns["text_hash"] + mix(places.astype(np.uint64) + self.salts[columns["piece"]]))


@dataclass(frozen=True)
class Inventory:
    parts: list[ScoredPart]
    digests: dict[str, int]  # For each file, of the documents that were read from it.
    counts: Counter[str]
    skipped_count: int
    skipped: list[Skipped]


class Inventories(NamedTuple):
    training: Inventory
    validation: Inventory
    benchmarks: Inventory

    @property
    def parts(self) -> list[ScoredPart]:
        return [part for inventory in self for part in inventory.parts]

    def ids(self, numbers: Array) -> Array:
        """Of the documents numbered `part << 32 | index`."""
        ids, parts = np.empty(len(numbers), object), self.parts
        for number in np.unique(numbers >> 32):
            part, inside = parts[number], numbers >> 32 == number
            ids[inside] = part.origins.ids(part.table()).take(numbers[inside] & 0xFFFFFFFF).to_pylist()
        return ids


def take_stock(tools: Tools, parts: list[Part], first_number: int = 0) -> Inventory:
    counter = RowCounter([piece.source.path for part in parts for piece in part.pieces] or [Path()])
    scored, skipping = [], Skipping(tools.reading.skip_bad_records)
    digests: dict[str, int] = defaultdict(int)
    counts: Counter[str] = Counter()
    for number, part in enumerate(parts, first_number):
        table = documents.stored(tools, part)
        if not table or not (path := scores.stored(tools, part)):
            # `gc` may have taken them meanwhile, and then the build makes them again.
            raise Damaged(f"The part {part.name} has no scores yet. Materialize `documents` and `scores` first.")
        columns = numbers(stored := read_table(table))
        origins = counter.origins(part, columns["piece"])
        skipping.add(part, stored, origins)
        paths = [path, *own_signals.paths(tools, part, table)]
        unsalted = ScoredPart(number, part.size, table, paths, origins, np.zeros(len(part.pieces), np.uint64))
        sums = np.zeros(len(part.pieces), np.uint64)
        np.add.at(sums, columns["piece"], unsalted.identities(columns))
        sizes = np.bincount(columns["piece"], minlength=len(sums))
        for source, total, size in zip(origins.paths, sums.tolist(), sizes.tolist(), strict=True):
            digests[source] = (digests[source] + total) & TOP
            counts[source] += size
        scored.append(unsalted)

    # Equal files get different salts, or each document would be followed by its copy.
    repeats: Counter[int] = Counter()
    salts = {}
    for source, digest in digests.items():
        salts[source] = xxhash.xxh3_64_intdigest(str(repeats[digest]).encode(), digest)
        repeats[digest] += 1
    salted = [replace(part, salts=np.array([salts[path] for path in part.origins.paths], np.uint64)) for part in scored]
    return Inventory(salted, dict(digests), counts, skipping.count, skipping.listed())
