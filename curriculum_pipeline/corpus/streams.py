"""Files that are read from their start: plain, gzip or zstd."""

import codecs
import gzip
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from curriculum_pipeline.corpus import limits
from curriculum_pipeline.corpus.files import Source
from curriculum_pipeline.corpus.pieces import Piece, Reading
from curriculum_pipeline.corpus.records import decoded
from curriculum_pipeline.errors import blame
from curriculum_pipeline.storage.files import for_arrow
from curriculum_pipeline.storage.places import Place

COMPRESSIONS = {".gz": "gzip", ".zst": "zstd", ".zstd": "zstd"}
USUAL_COMPRESSION, UNUSUAL_COMPRESSION = 3, 16
BUFFER_BYTES = 1 << 18
UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def compression(path: Place) -> str | None:
    return COMPRESSIONS.get(path.suffix.lower())


class _Expanding(io.RawIOBase):
    """Once a file expands unusually, all of it is measured, which is far quicker than parsing up to the limit."""

    def __init__(self, path: Place) -> None:
        self._path, self._expanded, self._measured = path, 0, False
        self._stored, self._stream = self._open()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._stream.readinto(buffer)
        self._expanded += count
        if not self._measured and self._expanded > max(UNUSUAL_COMPRESSION * self._stored.tell(), BUFFER_BYTES):
            self._measure()
        return count

    def close(self) -> None:
        super().close()
        if hasattr(self, "_stream"):
            self._stream.close()

    def _open(self) -> tuple[pa.NativeFile, pa.NativeFile]:
        stored = pa.input_stream(for_arrow(self._path), None)
        return stored, pa.CompressedInputStream(stored, compression(self._path))

    def _measure(self) -> None:
        self._measured, expanded, block = True, 0, bytearray(BUFFER_BYTES)
        stored, stream = self._open()
        with stream:
            while count := stream.readinto(block):
                limits.check_expansion(self._path, expanded := expanded + count, stored.tell())


@contextmanager
def opened(path: Place) -> Iterator[io.BufferedReader]:
    with blame(path, "unreadable, damaged or cut short", OSError):
        raw = _Expanding(path) if compression(path) else pa.input_stream(for_arrow(path), None)
        with io.BufferedReader(raw, BUFFER_BYTES) as stream:
            yield stream


@contextmanager
def opened_as_text(path: Place) -> Iterator[io.TextIOWrapper]:
    """UTF-8, or UTF-16 with its mark. Other bytes get through, so that `require_utf8` can blame their own record."""
    with opened(path) as stream, blame(path, "not UTF-16 throughout", UnicodeDecodeError):
        encoding = "utf-16" if stream.peek(2).startswith(UTF16_MARKS) else "utf-8-sig"
        yield io.TextIOWrapper(stream, encoding, "surrogateescape", newline="")


def require_utf8(text: str) -> None:
    try:
        text.encode()
    except UnicodeEncodeError:
        decoded(text.encode(errors="surrogateescape"))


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


def pieces(source: Source, reading: Reading) -> list[Piece]:
    size = source.size * (USUAL_COMPRESSION if compression(source.path) else 1)
    return [Piece(source, 0, source.size, size, span=(0, source.size))]


def content(piece: Piece, reading: Reading) -> Iterator[bytes]:
    yield piece.source.path.suffix.lower().encode()  # It can decide how the same bytes are read.
    with blame(piece.source.path, "cannot read it", OSError), piece.source.open() as file:
        while block := file.read(BUFFER_BYTES):
            yield block
