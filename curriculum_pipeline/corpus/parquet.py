"""Parquet."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from curriculum_pipeline.corpus.files import Source
from curriculum_pipeline.corpus.pieces import NAMES, PIECE_BYTES, Batch, Piece, Reading
from curriculum_pipeline.errors import UserError, blame
from curriculum_pipeline.ragged import Ragged
from curriculum_pipeline.storage.files import for_arrow
from curriculum_pipeline.storage.places import Place, Status
from curriculum_pipeline.storage.sealed import damaged

TEXT_TYPES = ("string", "large_string", "string_view", "binary", "large_binary", "binary_view", "null")
FAULTS = (OSError, pa.ArrowException, UnicodeError)
TEXT = "text"


class Column(NamedTuple):
    path: str
    leaf: int


def pieces(source: Source, reading: Reading) -> list[Piece]:
    with _reading(source):
        file, columns = _open(source, reading.text_field)
        for name in reading.columns:
            if name not in (names := file.schema_arrow.names):
                raise UserError(f"{source.path}: has no column `{name}` for --signal, only {', '.join(names)}.")
        found, spans, start, size, first_row, rows = [], [], 0, 0, 0, 0
        for index in range(file.num_row_groups):
            group = file.metadata.row_group(index)
            size += group.column(columns[TEXT].leaf).total_uncompressed_size
            rows += group.num_rows
            spans += _spans(group, columns)
            if size >= PIECE_BYTES // 2 or index + 1 == file.num_row_groups:
                found.append(Piece(source, start, index + 1, size, first_row, (min(spans)[0], max(spans)[1])))
                spans, start, size, first_row = [], index + 1, 0, rows
    return found


def content(piece: Piece, reading: Reading) -> Iterator[bytes]:
    source = piece.source
    with _reading(source), source.open() as raw:
        file, columns = _open(source, reading.text_field)
        yield " ".join(columns).encode()
        for group in map(file.metadata.row_group, range(piece.start, piece.stop)):
            for start, stop in _spans(group, columns):
                raw.seek(start)
                yield raw.read(stop - start)


def batches(piece: Piece, reading: Reading) -> Iterator[Batch]:
    with _reading(piece.source):
        file, columns = _open(piece.source, reading.text_field)
        groups = range(piece.start, piece.stop)
        rows = sum(file.metadata.row_group(index).num_rows for index in groups)
        batch_rows = max(1, min(2 * PIECE_BYTES * rows // max(piece.size, 1), 8192))
        row, wanted = piece.first_row or 0, {*(column.path for column in columns.values()), *reading.columns}
        for batch in file.iter_batches(batch_rows, groups, list(wanted), use_threads=False):
            with blame(f"{piece.source.path}, rows from {row}", "the text is not UTF-8", pa.ArrowInvalid):
                texts = batch[reading.text_field].cast(pa.large_string())
                texts.validate(full=True)
            names = {name: _names(batch, column.path) for name, column in columns.items() if name != TEXT}
            with blame(f"{piece.source.path}, rows from {row}", "--signal needs numbers", pa.ArrowException):
                numbers = {name: batch[name].cast(pa.float64(), False).to_numpy(False) for name in reading.columns}
            yield Batch(_ragged(texts.fill_null("") if texts.null_count else texts), names, numbers=numbers)
            row += len(batch)


def write(path: Path, documents: Iterable[Batch], reading: Reading) -> None:
    """A row group for each batch."""
    taken = (reading.text_field, *reading.columns)
    names = [next(field for field in fields if field not in taken) for fields in NAMES.values()]
    schema = pa.schema(
        {reading.text_field: pa.large_string()}
        | dict.fromkeys(names, pa.string())
        | dict.fromkeys(reading.columns, pa.float64())
    )
    with pq.ParquetWriter(
        path, schema, compression="lz4", use_dictionary=False, write_statistics=False, write_page_checksum=True
    ) as writer:
        for batch in documents:
            count, texts = len(batch.texts), batch.texts
            strings = pa.LargeStringArray.from_buffers(count, pa.py_buffer(texts.offsets), pa.py_buffer(texts.values))
            writer.write_table(pa.table([strings, *map(batch.named, NAMES), *batch.numbers.values()], schema=schema))


def read_records(path: Place) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each row of a file, with its number."""
    with readable(path), open_file(path) as file:
        yield from enumerate(row for batch in file.iter_batches(1024) for row in batch.to_pylist())


def readable(path: Place) -> AbstractContextManager[None]:
    return blame(path, "damaged, cut short or not Parquet", *FAULTS)


def open_file(path: Place, status: Status | None = None) -> pq.ParquetFile:
    file = for_arrow(path, status)
    return pq.ParquetFile(file, buffer_size=1 << 22, pre_buffer=False, page_checksum_verification=True)


@contextmanager
def _reading(source: Source) -> Iterator[None]:
    with readable(source.path):
        try:
            yield
        except FAULTS as error:
            if not source.copy:
                raise
            _open.cache_clear()
            raise damaged(source.copy) from error


@lru_cache(maxsize=1)
def _open(source: Source, text_field: str) -> tuple[pq.ParquetFile, dict[str, Column]]:
    """The file, and where its text and its `NAMES` are."""
    file = open_file(source.copy) if source.copy else open_file(source.path, source.status)
    schema = file.schema_arrow
    if schema.names.count(text_field) != 1:
        names = ", ".join(schema.names)
        raise UserError(f"{source.path}: has no single column `{text_field}`. Name one with --text-field: {names}.")
    kind = schema.field(text_field).type
    if str(kind.value_type if pa.types.is_dictionary(kind) else kind) not in TEXT_TYPES:
        raise UserError(f"{source.path}: the column `{text_field}` holds {kind}, not text. Check --text-field.")
    leaves = [column.path for column in file.schema]
    paths = {TEXT: text_field} | {
        name: path
        for name, fields in NAMES.items()
        for path in reversed(fields)
        if path in leaves and path != text_field
    }
    return file, {name: Column(path, leaves.index(path)) for name, path in paths.items()}


def _spans(group: pq.RowGroupMetaData, columns: dict[str, Column]) -> list[tuple[int, int]]:
    chunks = (group.column(column.leaf) for column in columns.values())
    return [
        (start := chunk.dictionary_page_offset or chunk.data_page_offset, start + chunk.total_compressed_size)
        for chunk in chunks
    ]


def _names(batch: pa.RecordBatch, path: str) -> pa.Array:
    outer, _, inner = path.partition(".")
    column = batch[path] if path in batch.schema.names else pc.struct_field(batch[outer], inner)
    try:
        (names := column.cast(pa.string())).validate(full=True)
        return names
    except pa.ArrowException:  # UUIDs and other bytes.
        raw = column.cast(pa.large_binary()) if "string" in str(column.type) else column
        values = [value.hex() if isinstance(value, bytes) else value for value in raw.to_pylist()]
        return pa.array([None if value is None else str(value) for value in values], pa.string())


def _ragged(strings: pa.LargeStringArray) -> Ragged:
    _, offsets, data = strings.buffers()
    whole = Ragged(np.frombuffer(data or b"", np.uint8), np.frombuffer(offsets, np.int64))
    return whole.slice(strings.offset, strings.offset + len(strings))
