"""Any format, through one interface."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Protocol

from curriculum_pipeline.corpus import jsonl, llmc, parquet, text
from curriculum_pipeline.corpus.files import Source
from curriculum_pipeline.corpus.pieces import Batch, Piece, Reading
from curriculum_pipeline.storage import atomic, home, key_of
from curriculum_pipeline.workers import Workers

COPY_VERSION = 1
SMALLEST_COPIED, LARGEST_UNCOPIED = 32e6, 400e6


class Format(Protocol):
    def pieces(self, source: Source, reading: Reading) -> list[Piece]:
        """Cut up a file, reading as little of it as possible."""

    def content(self, piece: Piece, reading: Reading) -> Iterator[bytes]:
        """The bytes that decide the piece's documents."""

    def batches(self, piece: Piece, reading: Reading) -> Iterator[Batch]: ...


READERS: dict[str, Format] = {"parquet": parquet, "jsonl": jsonl, "llmc": llmc, "text": text}


def reader(source: Source) -> Format:
    return parquet if source.copy else READERS[source.format]


def read(piece: Piece, reading: Reading) -> Iterator[Batch]:
    return reader(piece.source).batches(piece, reading)


def cut(sources: list[Source], reading: Reading, workers: Workers) -> list[Piece]:
    """The pieces of every file, in order.

    A compressed stream or a row group can only be read from its start. One that is too large a share of the corpus
    to leave to one core, or too large for one worker's memory, is first copied into small row groups.
    """
    pieces = {source: reader(source).pieces(source, reading) for source in sources}
    limit = min(
        max(sum(piece.size for found in pieces.values() for piece in found) / 64, SMALLEST_COPIED), LARGEST_UNCOPIED
    )
    coarse = [source for source, found in pieces.items() if any(piece.size > limit for piece in found)]
    due = [pieces[source] for source in coarse if not _copy_path(source, reading).exists()]
    list(workers.map(partial(_copy, reading), due, [sum(piece.size for piece in found) for found in due], "splitting"))
    for source in coarse:
        pieces[source] = parquet.pieces(replace(source, copy=_copy_path(source, reading)), reading)
    return [piece for found in pieces.values() for piece in found]


def _copy_path(source: Source, reading: Reading) -> Path:
    return home() / "copies" / f"{key_of(COPY_VERSION, source.stamp, reading.text_field, reading.columns)}.parquet"


def _copy(reading: Reading, pieces: list[Piece]) -> None:
    with atomic(_copy_path(pieces[0].source, reading)) as draft:
        parquet.write(draft, (batch for piece in pieces for batch in read(piece, reading)), reading)
