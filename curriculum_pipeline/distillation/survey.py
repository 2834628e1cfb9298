"""Reading as much of a corpus as a sample needs: first what documents its pieces hold, then the chosen texts."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import xxhash

from curriculum_pipeline.corpus import formats
from curriculum_pipeline.corpus.holdout import DEFAULT_SHARE, Side, Split
from curriculum_pipeline.corpus.parts import sampling_ranks
from curriculum_pipeline.corpus.pieces import Piece
from curriculum_pipeline.labeling.prompts import excerpt
from curriculum_pipeline.ragged import Array
from curriculum_pipeline.stages.corpus import FEWEST_PIECES, Corpus
from curriculum_pipeline.stages.tools import Tools
from curriculum_pipeline.storage.places import printable
from curriculum_pipeline.workers import Workers

# Neighbouring documents are alike, so even a small sample is drawn from this much text.
FEWEST_BYTES = 500_000_000


class Found(NamedTuple):
    """Distinct documents, in the order in which they were met."""

    fingerprints: Array
    pieces: Array
    rows: Array

    def take(self, indices: Array) -> "Found":
        return Found(*(column[indices] for column in self))


def fingerprints(texts: Sequence[str]) -> Array:
    """Texts that a model would be shown alike, but for case and spacing, are duplicates."""
    shown_to_model = ("".join(excerpt(text.strip()).lower().split()).encode() for text in texts)
    return np.fromiter(map(xxhash.xxh3_64_intdigest, shown_to_model), np.uint64, len(texts))


class Survey:
    def __init__(self, corpus: Corpus, workers: Workers) -> None:
        self._tools, self._workers, settings = corpus.tools, workers, corpus.settings
        selection = corpus.select()
        pieces = [piece for part in selection.training for piece in part.pieces]
        self._pieces = [pieces[index] for index in sampling_ranks(pieces, settings.seed).argsort()]
        self._columns: list[dict[str, Array]] = []
        if corpus.validation:
            self._split = Split.excluding(self._scan([piece for part in selection.validation for piece in part.pieces]))
        else:
            # A build may hold out less than its default share, but never a document outside it.
            share = DEFAULT_SHARE if settings.holdout is None else settings.holdout
            self._split = Split.holding_out(share, settings.seed, list)

    @property
    def share_read(self) -> float:
        return len(self._columns) / max(len(self._pieces), 1)

    def find(self, documents: int) -> Found:
        """Read on until this many training documents are known, or the corpus ends."""
        ends = np.cumsum([piece.size for piece in self._pieces])
        wanted = (
            max(FEWEST_PIECES, int(np.searchsorted(ends, FEWEST_BYTES)) + 1, len(self._columns)) if documents else 0
        )
        while True:
            self._columns += self._scan(self._pieces[len(self._columns) : wanted])
            found = self._found()
            if len(found.rows) >= documents or wanted >= len(self._pieces):
                return found
            wanted = int(wanted * min(4, 1.1 * documents / max(len(found.rows), 1))) + 1

    def texts(self, chosen: Found) -> Iterator[tuple[Array, str, list[str]]]:
        """For each piece in turn: which of the chosen documents are its own, its file, and their texts."""
        order = np.lexsort((chosen.rows, chosen.pieces))
        numbers, starts = np.unique(chosen.pieces[order], return_index=True)
        groups = np.split(order, starts)[1:]
        tasks = [(self._pieces[number], chosen.rows[group]) for number, group in zip(numbers, groups, strict=True)]
        sizes = [piece.size for piece, _ in tasks]
        fetched = self._workers.map(partial(_fetch, self._tools), tasks, sizes, "sampling")
        for texts, group, (piece, _) in zip(fetched, groups, tasks, strict=True):
            yield group, printable(piece.source.path), texts

    def _scan(self, pieces: list[Piece]) -> list[dict[str, Array]]:
        sizes = [piece.size for piece in pieces]
        return list(self._workers.map(partial(_scan, self._tools), pieces, sizes, "surveying"))

    def _found(self) -> Found:
        pieces = [Found(np.zeros(0, np.uint64), np.zeros(0, int), np.zeros(0, int))]
        for number, columns in enumerate(self._columns):
            rows = np.flatnonzero(self._split.sides(columns) == Side.train)
            pieces.append(Found(columns["checksum"][rows], np.full(len(rows), number), rows))
        found = Found(*map(np.concatenate, zip(*pieces, strict=True)))
        return found.take(np.sort(np.unique(found.fingerprints, return_index=True)[1]))


def _scan(tools: Tools, piece: Piece) -> dict[str, Array]:
    """The columns that `Split` judges by. Nothing is tokenized, so the fingerprint stands in for the tokens' sum."""
    batches = [np.zeros((3, 0), np.uint64)]
    for batch in formats.read(piece, tools.reading):
        texts = batch.texts.texts()
        has_text = np.array([bool(text.strip()) for text in texts], np.uint64)
        batches.append(np.stack([batch.texts.hashes(), fingerprints(texts), has_text]))
    return dict(zip(("text_hash", "checksum", "tokens"), np.hstack(batches), strict=True))


def _fetch(tools: Tools, task: tuple[Piece, Array]) -> list[str]:
    piece, rows = task
    texts, start = [], 0
    for batch in formats.read(piece, tools.reading):
        for row in rows[(rows >= start) & (rows < start + len(batch.texts))] - start:
            texts += batch.texts.slice(row, row + 1).texts()
        start += len(batch.texts)
    return texts
