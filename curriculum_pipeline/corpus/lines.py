"""Files of one document a line: plain, gzip or zstd."""

import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from curriculum_pipeline.corpus import limits, records, streams
from curriculum_pipeline.corpus.files import Source
from curriculum_pipeline.corpus.pieces import PIECE_BYTES, Batch, Piece, Reading, even_ranges
from curriculum_pipeline.corpus.records import BadRecord, Document
from curriculum_pipeline.corpus.streams import BUFFER_BYTES, UTF16_MARKS, compression, opened
from curriculum_pipeline.errors import UserError, blame
from curriculum_pipeline.storage.places import Place


def read(path: Place, start: int = 0, stop: float = np.inf) -> Iterator[tuple[int, bytes]]:
    """The lines that start in a range of bytes, with their offsets. One that is over the limit comes as no bytes."""
    most = limits.DOCUMENT_BYTES
    with opened(path) as stream:
        if start:
            start = _pass_line(stream, stream.seek(start - 1), stop)
        elif stream.peek(2).startswith(UTF16_MARKS):
            raise UserError(f"{path}: is in UTF-16. Save it as UTF-8, or convert it with iconv.")
        while start < stop and (line := stream.readline(most + 1)):
            size = len(line)
            yield start, line if size <= most else b""
            start = start + size if size <= most or line.endswith(b"\n") else _pass_line(stream, start + size, stop)


def numbers_at(path: Place, offsets: Iterable[int]) -> Iterator[int]:
    """Lines are counted only for messages, since a piece does not know how many came before it."""
    at, number = 0, 1
    with opened(path) as stream:
        for offset in offsets:
            while at < offset and (block := stream.read(min(offset - at, PIECE_BYTES))):
                at, number = at + len(block), number + block.count(b"\n")
            yield number


def pieces(source: Source, reading: Reading) -> list[Piece]:
    if compression(source.path):
        return streams.pieces(source, reading)
    return [
        Piece(source, start, stop, stop - start, span=(max(start - 1, 0), stop + 2 * BUFFER_BYTES))
        for start, stop in even_ranges(source.size, PIECE_BYTES)
    ]


def content(piece: Piece, reading: Reading) -> Iterator[bytes]:
    with blame(piece.source.path, "cannot read it", OSError), io.BufferedReader(piece.source.open()) as file:  # type: ignore[type-var]
        file.seek(max(piece.start - 1, 0))
        yield b"inside" if piece.start else b"start"
        owns_a_line = not piece.start
        while (left := piece.stop - file.tell()) > 0 and (block := file.read(min(left, PIECE_BYTES))):
            owns_a_line = owns_a_line or b"\n" in block
            yield block
        if owns_a_line:
            yield file.readline(limits.DOCUMENT_BYTES + 1)


def batches(piece: Piece, reading: Reading, parse: Callable[[bytes, int], Document | None]) -> Iterator[Batch]:
    """`parse` takes a line and its offset, and gives None if the line is no document."""
    path = piece.source.path
    is_whole = bool(compression(path))

    def documents() -> Iterator[Document]:
        for number, (offset, line) in enumerate(read(path) if is_whole else read(path, piece.start, piece.stop), 1):
            try:
                if not line:
                    raise BadRecord(limits.too_long())
                if document := parse(line, offset):
                    yield document
            except BadRecord as cause:
                yield records.damaged(cause, reading, f"line {number}" * is_whole, offset)

    found = records.batches(documents(), reading)
    return (replace(batch, byte_offsets=None) for batch in found) if is_whole else found


def require_line_feeds(path: Place, line: bytes, offset: int) -> None:
    if not offset and not line.endswith(b"\n") and b"\r" in line[:-1]:
        raise UserError(f"{path}: its lines end in CR alone. Convert them to LF or CRLF.")


def _pass_line(stream: io.BufferedReader, at: int, stop: float) -> int:
    """Where the next line starts, unless that is past `stop`."""
    while at < stop and (block := stream.readline(BUFFER_BYTES)):
        at += len(block)
        if block.endswith(b"\n"):
            break
    return at
