"""Parquet."""

import os
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from curriculum_pipeline.corpus.files import Source
from curriculum_pipeline.corpus.pieces import ID_FIELDS, PIECE_BYTES, Batch, Piece, Reading
from curriculum_pipeline.errors import UserError, blame
from curriculum_pipeline.ragged import Ragged

TEXT_TYPES = ("string", "large_string", "string_view", "binary", "large_binary", "binary_view", "null")


def pieces(source: Source, reading: Reading) -> list[Piece]:
    with readable(source.path):
        file, columns = _open(source, reading.text_field)
        for name in reading.columns:
            if name not in (names := file.schema_arrow.names):
                raise UserError(f"{source.path}: has no column `{name}` for --signal, only {', '.join(names)}.")
        found, start, size, first_row, rows = [], 0, 0, 0, 0
        for index in range(file.num_row_groups):
            group = file.metadata.row_group(index)
            size += group.column(columns[reading.text_field]).total_uncompressed_size
            rows += group.num_rows
            if size >= PIECE_BYTES // 2 or index + 1 == file.num_row_groups:
                found.append(Piece(source, start, index + 1, size, first_row))
                start, size, first_row = index + 1, 0, rows
    return found


def content(piece: Piece, reading: Reading) -> Iterator[bytes]:
    source = piece.source
    with readable(source.path), (source.copy or source.path).open("rb") as raw:
        file, columns = _open(source, reading.text_field)
        for group in map(file.metadata.row_group, range(piece.start, piece.stop)):
            for chunk in map(group.column, columns.values()):
                start = chunk.dictionary_page_offset or chunk.data_page_offset
                yield os.pread(raw.fileno(), chunk.total_compressed_size, start)


def batches(piece: Piece, reading: Reading) -> Iterator[Batch]:
    with readable(piece.source.path):
        file, columns = _open(piece.source, reading.text_field)
        groups = range(piece.start, piece.stop)
        rows = sum(file.metadata.row_group(index).num_rows for index in groups)
        batch_rows = max(1, min(2 * PIECE_BYTES * rows // max(piece.size, 1), 8192))
        row = piece.first_row or 0
        for batch in file.iter_batches(batch_rows, groups, list({*columns, *reading.columns}), use_threads=False):
            with blame(f"{piece.source.path}, rows from {row}", "the text is not UTF-8", pa.ArrowInvalid):
                texts = batch[reading.text_field].cast(pa.large_string())
                texts.validate(full=True)
            ids = [_ids(batch[name]) for name in columns if name != reading.text_field]
            with blame(f"{piece.source.path}, rows from {row}", "--signal needs numbers", pa.ArrowException):
                numbers = {name: batch[name].cast(pa.float64(), False).to_numpy(False) for name in reading.columns}
            texts = _ragged(texts.fill_null("") if texts.null_count else texts)
            yield Batch(texts, next(iter(ids), None), numbers=numbers)
            row += len(batch)


def write(path: Path, documents: Iterable[Batch], reading: Reading) -> None:
    """A row group for each batch."""
    id_field = next(name for name in ID_FIELDS if name not in (reading.text_field, *reading.columns))
    schema = pa.schema(
        {reading.text_field: pa.large_string(), id_field: pa.string()} | dict.fromkeys(reading.columns, pa.float64())
    )
    with pq.ParquetWriter(path, schema, compression="lz4", use_dictionary=False, write_statistics=False) as writer:
        for batch in documents:
            count, texts = len(batch.texts), batch.texts
            strings = pa.LargeStringArray.from_buffers(count, pa.py_buffer(texts.offsets), pa.py_buffer(texts.values))
            ids = batch.ids or pa.nulls(count, pa.string())
            writer.write_table(pa.table([strings, ids, *batch.numbers.values()], schema=schema))


def read_records(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each row of a file, with its number."""
    with readable(path), open_file(path) as file:
        yield from enumerate(row for batch in file.iter_batches(1024) for row in batch.to_pylist())


def readable(path: Path) -> AbstractContextManager[None]:
    return blame(path, "damaged, cut short or not Parquet", OSError, pa.ArrowException, UnicodeError)


def open_file(path: Path) -> pq.ParquetFile:
    return pq.ParquetFile(path, buffer_size=1 << 22, pre_buffer=False, page_checksum_verification=True)


@lru_cache(maxsize=1)
def _open(source: Source, text_field: str) -> tuple[pq.ParquetFile, dict[str, int]]:
    """The file, and where its text and its ids are among its leaf columns."""
    file = open_file(source.copy or source.path)
    schema = file.schema_arrow
    if schema.names.count(text_field) != 1:
        names = ", ".join(schema.names)
        raise UserError(f"{source.path}: has no single column `{text_field}`. Name one with --text-field: {names}.")
    kind = schema.field(text_field).type
    if str(kind.value_type if pa.types.is_dictionary(kind) else kind) not in TEXT_TYPES:
        raise UserError(f"{source.path}: the column `{text_field}` holds {kind}, not text. Check --text-field.")
    leaves = [column.path for column in file.schema]
    ids = [name for name in ID_FIELDS if name in leaves and name != text_field]
    return file, {name: leaves.index(name) for name in [text_field, *ids[:1]]}


def _ids(column: pa.Array) -> pa.Array:
    try:
        return column.cast(pa.string())
    except pa.ArrowException:  # UUIDs and other bytes.
        values = [value.hex() if isinstance(value, bytes) else value for value in column.to_pylist()]
        return pa.array([None if value is None else str(value) for value in values], pa.string())


def _ragged(strings: pa.LargeStringArray) -> Ragged:
    _, offsets, data = strings.buffers()
    whole = Ragged(np.frombuffer(data or b"", np.uint8), np.frombuffer(offsets, np.int64))
    return whole.slice(strings.offset, strings.offset + len(strings))
