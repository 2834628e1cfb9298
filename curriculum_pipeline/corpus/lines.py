"""Files of one document a line: plain, gzip or zstd."""

import gzip
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from curriculum_pipeline.corpus.files import Source
from curriculum_pipeline.corpus.pieces import NAMES, PIECE_BYTES, Batch, Piece, Reading, even_ranges
from curriculum_pipeline.errors import blame
from curriculum_pipeline.ragged import Ragged
from curriculum_pipeline.storage.files import for_arrow
from curriculum_pipeline.storage.places import Place

COMPRESSIONS = {".gz": "gzip", ".zst": "zstd", ".zstd": "zstd"}
USUAL_COMPRESSION = 3
BUFFER_BYTES = 1 << 18
# A document's text, its `NAMES`, and the numbers that were asked for.
Parsed = tuple[bytes, list[bytes | None], list[float]]


def compression(path: Place) -> str | None:
    return COMPRESSIONS.get(path.suffix.lower())


@contextmanager
def opened(path: Place) -> Iterator[io.BufferedReader]:
    with (
        blame(path, "unreadable, damaged or cut short", OSError),
        io.BufferedReader(pa.input_stream(for_arrow(path), compression(path)), BUFFER_BYTES) as stream,
    ):
        yield stream


@contextmanager
def writing(path: Path, compression: str | None) -> Iterator[Any]:
    """Compresses at the fastest level, which for gzip Arrow does not offer."""
    with path.open("wb") as file:
        if not compression:
            yield file
            return
        gzipped = compression == "gzip"
        with gzip.GzipFile("", "wb", 1, file, 0) if gzipped else pa.CompressedOutputStream(file, compression) as stream:
            yield stream


def read(path: Place, start: int = 0, stop: float = np.inf) -> Iterator[tuple[int, bytes]]:
    """The lines that start in a range of bytes, with their offsets."""
    with opened(path) as stream:
        if start:
            start = stream.seek(start - 1) + len(stream.readline())
        while start < stop and (line := stream.readline()):
            yield start, line
            start += len(line)


def place(path: Place, offset: int) -> str:
    """Lines are counted only for a message, since a piece does not know how many came before it."""
    return f"{path}, line {sum(1 for _ in read(path, 0, offset)) + 1}"


def pieces(source: Source, reading: Reading) -> list[Piece]:
    if compression(source.path):
        return [Piece(source, 0, source.size, USUAL_COMPRESSION * source.size, span=(0, source.size))]
    return [
        Piece(source, start, stop, stop - start, span=(max(start - 1, 0), stop + 2 * BUFFER_BYTES))
        for start, stop in even_ranges(source.size, PIECE_BYTES)
    ]


def content(piece: Piece, reading: Reading) -> Iterator[bytes]:
    with blame(piece.source.path, "cannot read it", OSError), io.BufferedReader(piece.source.open()) as file:  # type: ignore[type-var]
        file.seek(max(piece.start - 1, 0))
        yield b"inside" if piece.start else b"start"
        while (left := piece.stop - file.tell()) > 0 and (block := file.read(min(left, PIECE_BYTES))):
            yield block
        yield file.readline()


def batches(
    piece: Piece, parse: Callable[[bytes, int], Parsed | None], columns: tuple[str, ...] = ()
) -> Iterator[Batch]:
    """`parse` takes a line and its offset, and gives None if the line is no document."""
    path = piece.source.path
    documents: list[Parsed] = []
    offsets: list[int] = []

    def batch() -> Batch:
        places = None if compression(path) else np.array(offsets, np.int64)
        texts, names, values = zip(*documents, strict=True)
        numbers = dict(zip(columns, np.transpose(values), strict=True))
        named = {
            name: pa.array(column, pa.string()) for name, column in zip(NAMES, zip(*names, strict=True), strict=False)
        }
        return Batch(Ragged.from_bytes(texts), named, places, numbers=numbers)

    for offset, line in read(path) if compression(path) else read(path, piece.start, piece.stop):
        if (document := parse(line, offset)) is None:
            continue
        if offsets and offset - offsets[0] > PIECE_BYTES:
            yield batch()
            documents, offsets = [], []
        documents.append(document)
        offsets.append(offset)
    if documents:
        yield batch()
