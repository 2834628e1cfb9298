"""The search for training documents that would leak the validation set or a benchmark, from stored tokens."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from curriculum_pipeline.corpus import contamination
from curriculum_pipeline.corpus.contamination import Benchmark, item_words
from curriculum_pipeline.corpus.grams import SKETCH_SIZE, Sieve, grams_of
from curriculum_pipeline.corpus.holdout import DEFAULT_MOST_TOKENS, Side, Split
from curriculum_pipeline.ragged import Array, Ragged
from curriculum_pipeline.shards.tables import numbers
from curriculum_pipeline.signals.words import words_of
from curriculum_pipeline.stages import documents
from curriculum_pipeline.stages.tables import read_table, write_table
from curriculum_pipeline.stages.tools import Tools
from curriculum_pipeline.storage import Place, key_of
from curriculum_pipeline.workers import Workers

VERSION = 1


class Leaks(NamedTuple):
    """Sorted by document. A document or a match is numbered `part << 32 | index`."""

    documents: Array
    matches: Array
    overlaps: Array

    @classmethod
    def joined(cls, found: Sequence[Sequence[Array]]) -> "Leaks":
        """Each document keeps its first match."""
        none = (np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))
        documents, matches, overlaps = map(np.concatenate, zip(none, *found, strict=True))
        documents, first = np.unique(documents, return_index=True)
        return cls(documents, matches[first], overlaps[first])

    def inside(self, part: int) -> "Leaks":
        """With each document's index in the part."""
        rows = slice(*np.searchsorted(self.documents, [part << 32, part + 1 << 32]))
        return Leaks(self.documents[rows] & 0xFFFFFFFF, self.matches[rows], self.overlaps[rows])

    def mark(self, part: int, sides: Array) -> Array:
        leaked = self.inside(part).documents
        sides[leaked[sides[leaked] == Side.train]] = Side.contaminated
        return sides


@dataclass(frozen=True)
class Search:
    """Parts are numbered through the tables of training, then of the user's validation set, then of benchmarks."""

    tools: Tools
    split: Split
    training: list[Place]
    validation: list[Place]
    benchmarks: list[Place]
    workers: Workers

    def path(self, near: bool) -> Place:
        tables = [[table.stem for table in group] for group in (self.training, self.validation, self.benchmarks)]
        return self.tools.store.path(
            "leaks", f"{key_of(VERSION, tables, self.split.seed, self.split.bound, near)}.arrow"
        )

    def leaks(self, near: bool) -> Leaks:
        if not self.tools.store.has(path := self.path(near)):
            found = [*self._exact_copies(), *([self._near_copies()] if near and len(self._held[0]) else [])]
            if self.benchmarks:
                search = partial(_contained, self.tools, tuple(self.benchmarks), len(self.training + self.validation))
                sizes = [int(numbers(read_table(table))["bytes"].sum()) for table in self.training]
                found += self.workers.map(search, list(enumerate(self.training)), sizes, "searching")
            write_table(path, pa.table(Leaks.joined(found)._asdict()))
        return Leaks(**numbers(read_table(path)))

    def _sides(self) -> Iterator[tuple[int, Place, dict[str, Array], Array]]:
        for number, table in enumerate(self.training):
            columns = numbers(read_table(table))
            yield number, table, columns, self.split.sides(columns)

    @cached_property
    def _held(self) -> tuple[Array, ...]:
        """Each distinct validation document's text hash, checksum, tokens and number, in the order of the hashes."""

        def chosen() -> Iterator[tuple[int, dict[str, Array], Array]]:
            """One at a time, since each table holds a file open."""
            for number, _, columns, sides in self._sides():
                yield number, columns, sides == Side.held_out
            for number, table in enumerate(self.validation, len(self.training)):
                columns = numbers(read_table(table))
                yield number, columns, columns["tokens"] > 0

        names = ("text_hash", "checksum", "model_tokens")
        parts = [
            [*(columns[name][rows] for name in names), number << 32 | np.flatnonzero(rows)]
            for number, columns, rows in chosen()
        ]
        hashes, *others = map(np.concatenate, zip(*parts, strict=True))
        hashes, first = np.unique(hashes, return_index=True)
        return hashes, *(column[first] for column in others)

    def _exact_copies(self) -> Iterator[Leaks]:
        hashes, checksums, _, held = self._held
        by_checksum = checksums.argsort(kind="stable")
        for number, _, columns, sides in self._sides() if self.validation else ():
            rows = np.flatnonzero(sides == Side.contaminated)
            by_text = np.searchsorted(hashes[:-1], columns["text_hash"][rows])
            by_tokens = by_checksum[
                np.searchsorted(checksums, columns["checksum"][rows], sorter=by_checksum) % len(held)
            ]
            matches = np.where(hashes[by_text] == columns["text_hash"][rows], by_text, by_tokens)
            yield Leaks(number << 32 | rows, held[matches], np.ones(len(rows)))

    def _held_grams(self) -> Iterator[tuple[Array, Ragged]]:
        held, tables = self._held[-1], self.training + self.validation

        def chunks() -> Iterator[tuple[Array, Ragged]]:
            for part in np.unique(held >> 32):
                inside = np.flatnonzero(held >> 32 == part)
                inside = inside[held[inside].argsort()]
                for rows, texts in documents.stored_texts(self.tools, tables[part], held[inside] & 0xFFFFFFFF):
                    yield inside[rows], texts

        return self.workers.in_threads(lambda chunk: (chunk[0], grams_of(words_of(chunk[1]).hashes)), chunks())

    def _near_copies(self) -> Leaks:
        *_, tokens, held = self._held
        # Those of a default hold-out are kept for the second look. A large set's are made again.
        kept = list(self._held_grams()) if tokens.sum() <= DEFAULT_MOST_TOKENS else None
        sieve = Sieve(int(tokens.sum()))
        for _, grams in kept or self._held_grams():
            sieve.add(grams.values)

        def suspects_in(part: tuple[int, Place, object, Array]) -> list[tuple[Array, Ragged, Array]]:
            number, table, _, sides = part
            if not len(sides):
                return []
            sketches = read_table(table)["sketch"].chunk(0).values.to_numpy().reshape(-1, SKETCH_SIZE)
            indices = np.flatnonzero(contamination.suspects(sketches, sieve) & (sides == Side.train))
            chunks = (
                (rows, grams_of(words_of(texts).hashes))
                for rows, texts in documents.stored_texts(self.tools, table, indices)
            )
            return [
                (number << 32 | indices[rows], contamination.thinned(grams), grams.lengths) for rows, grams in chunks
            ]

        if not (chunks := [chunk for part in self.workers.in_threads(suspects_in, self._sides()) for chunk in part]):
            return Leaks.joined([])
        suspects, samples, sizes = zip(*chunks, strict=True)
        validation = kept or self._held_grams()
        found = contamination.near_copies(Ragged.join(samples), np.concatenate(sizes), validation, len(held))
        return Leaks(np.concatenate(suspects)[found.documents], held[found.others], found.overlaps)


def too_short_items(tools: Tools, benchmarks: list[Place]) -> int:
    return _benchmark(tools, tuple(benchmarks))[0].too_short if benchmarks else 0


def _contained(tools: Tools, benchmarks: tuple[Place, ...], first_number: int, part: tuple[int, Place]) -> Leaks:
    (number, table), (benchmark, items) = part, _benchmark(tools, benchmarks)
    found = []
    for rows, texts in documents.stored_texts(tools, table):
        documents_, others, overlaps = benchmark.search(item_words(texts))
        found.append(Leaks(number << 32 | rows.start + documents_, items[others] + (first_number << 32), overlaps))
    return Leaks.joined(found)


@lru_cache(maxsize=1)
def _benchmark(tools: Tools, tables: tuple[Place, ...]) -> tuple[Benchmark, Array]:
    """With each item's number."""
    chunks = [
        (number << 32 | np.arange(rows.start, rows.stop), item_words(texts))
        for number, table in enumerate(tables)
        for rows, texts in documents.stored_texts(tools, table)
    ]
    items, words = zip((np.zeros(0, np.int64), item_words(Ragged.from_texts([]))), *chunks, strict=True)
    return Benchmark(Ragged.join(words)), np.concatenate(items)
