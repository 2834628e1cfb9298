"""JSON lines: plain, gzip or zstd."""

import codecs
import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pyarrow as pa

from curriculum_pipeline.corpus.files import Source
from curriculum_pipeline.corpus.pieces import ID_FIELDS, PIECE_BYTES, Batch, Piece, Reading, even_ranges
from curriculum_pipeline.errors import UserError, blame
from curriculum_pipeline.ragged import Ragged

COMPRESSIONS = {".gz": "gzip", ".zst": "zstd", ".zstd": "zstd"}
USUAL_COMPRESSION = 3


def read_records(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object of a file, with its line number."""
    for number, (offset, line) in enumerate(_lines(path), 1):
        if (record := _parse(line, path, offset)) is not None:
            yield number, record


def pieces(source: Source, reading: Reading) -> list[Piece]:
    if _compression(source.path):
        return [Piece(source, 0, source.size, USUAL_COMPRESSION * source.size)]
    return [Piece(source, start, stop, stop - start) for start, stop in even_ranges(source.size, PIECE_BYTES)]


def content(piece: Piece, reading: Reading) -> Iterator[bytes]:
    with blame(piece.source.path, "cannot read it", OSError), piece.source.path.open("rb") as file:
        file.seek(max(piece.start - 1, 0))
        yield b"inside" if piece.start else b"start"
        while (left := piece.stop - file.tell()) > 0 and (block := file.read(min(left, PIECE_BYTES))):
            yield block
        yield file.readline()


def batches(piece: Piece, reading: Reading) -> Iterator[Batch]:
    path = piece.source.path
    texts: list[bytes] = []
    ids: list[bytes | None] = []
    offsets: list[int] = []
    values: list[list[float]] = []

    def batch() -> Batch:
        places = None if _compression(path) else np.array(offsets, np.int64)
        numbers = dict(zip(reading.columns, np.transpose(values), strict=True))
        return Batch(Ragged.from_bytes(texts), pa.array(ids, pa.string()), places, numbers=numbers)

    for offset, line in _lines(path) if _compression(path) else _lines(path, piece.start, piece.stop):
        if (record := _parse(line, path, offset)) is None:
            continue
        if offsets and offset - offsets[0] > PIECE_BYTES:
            yield batch()
            texts, ids, offsets, values = [], [], [], []
        text = record.get(reading.text_field, ...)
        if not (text is None or isinstance(text, str)):
            raise UserError(
                f"{_place(path, offset)}: has no text in a field `{reading.text_field}`. "
                f"Name the field with --text-field: {', '.join(record)[:200]}."
            )
        identifier = record.get(ID_FIELDS[0], record.get(ID_FIELDS[1]))
        texts.append(_encode(text or ""))
        ids.append(None if identifier is None else _encode(str(identifier)))
        offsets.append(offset)
        if reading.columns:
            values.append([_number(record, name, path, offset) for name in reading.columns])
    if texts:
        yield batch()


def _compression(path: Path) -> str | None:
    return COMPRESSIONS.get(path.suffix.lower())


def _lines(path: Path, start: int = 0, stop: float = np.inf) -> Iterator[tuple[int, bytes]]:
    """The lines that start in a range of bytes, with their offsets."""
    with (
        blame(path, "unreadable, damaged or cut short", OSError),
        io.BufferedReader(pa.input_stream(path, _compression(path)), 1 << 18) as stream,
    ):
        if start:
            start = stream.seek(start - 1) + len(stream.readline())
        while start < stop and (line := stream.readline()):
            yield start, line
            start += len(line)


def _place(path: Path, offset: int) -> str:
    """Lines are counted only for a message, since a piece does not know how many came before it."""
    return f"{path}, line {sum(1 for _ in _lines(path, 0, offset)) + 1}"


def _parse(line: bytes, path: Path, offset: int) -> dict[str, Any] | None:
    try:
        record = orjson.loads(line)
    except orjson.JSONDecodeError:
        if not line.removeprefix(codecs.BOM_UTF8).strip():
            return None
        try:
            # Python's own writer emits NaN and halves of surrogate pairs, which only its own reader accepts.
            record = json.loads(line.decode("utf-8-sig"))
        except json.JSONDecodeError as error:
            cause = f"{error.msg.removesuffix(' at')} at character {error.pos + 1}"
            raise UserError(f"{_place(path, offset)}: not one whole JSON object ({cause}).") from error
        except (ValueError, RecursionError) as error:
            raise UserError(f"{_place(path, offset)}: not JSON in UTF-8 ({error}).") from error
    if not isinstance(record, dict):
        raise UserError(f'{_place(path, offset)}: expected one object a line, such as {{"text": "..."}}.')
    return record


def _number(record: dict[str, Any], name: str, path: Path, offset: int) -> float:
    try:
        return np.nan if record[name] is None else float(record[name])
    except (LookupError, TypeError, ValueError, OverflowError) as error:
        raise UserError(f"{_place(path, offset)}: has no number or null in `{name}`, which --signal names.") from error


def _encode(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:  # Half of a surrogate pair becomes U+FFFD.
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()
