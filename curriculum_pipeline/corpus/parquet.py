"""Parquet."""

import io
import itertools
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from curriculum_pipeline.corpus import columns, dictionaries, limits
from curriculum_pipeline.corpus.columns import LARGEST_BATCH, TEXT
from curriculum_pipeline.corpus.files import Source
from curriculum_pipeline.corpus.pieces import NAMES, PIECE_BYTES, Batch, Piece, Reading
from curriculum_pipeline.errors import blame
from curriculum_pipeline.storage.files import for_arrow
from curriculum_pipeline.storage.places import Place, Status
from curriculum_pipeline.storage.sealed import damaged

FAULTS = (OSError, pa.ArrowException, UnicodeError)
PROBLEM = "curriculum problem"  # A column of a copy.


class Column(NamedTuple):
    path: str
    leaf: int


def pieces(source: Source, reading: Reading) -> list[Piece]:
    with _reading(source):
        file, wanted = _open(source, reading)
        _check_index(file, [column.path for column in wanted.values()])
        found, spans, start, size, first_row, rows = [], [], 0, 0, 0, 0
        for index in range(file.num_row_groups):
            group = file.metadata.row_group(index)
            for chunk in (group.column(column.leaf) for column in wanted.values()):
                limits.check_block(
                    source.path, chunk.total_uncompressed_size, chunk.total_compressed_size, group.num_rows
                )
            size += group.column(wanted[TEXT].leaf).total_uncompressed_size
            rows += group.num_rows
            spans += _spans(group, wanted)
            if size >= PIECE_BYTES // 2 or index + 1 == file.num_row_groups:
                found.append(Piece(source, start, index + 1, size, first_row, (min(spans)[0], max(spans)[1])))
                spans, start, size, first_row = [], index + 1, 0, rows
    if not source.copy:
        limits.check_expansion(source.path, sum(piece.size for piece in found) + rows * limits.ROW_BYTES, source.size)
    return found


def content(piece: Piece, reading: Reading) -> Iterator[bytes]:
    source = piece.source
    with _reading(source), source.open() as raw:
        file, wanted = _open(source, reading)
        yield " ".join(wanted).encode()
        for group in map(file.metadata.row_group, range(piece.start, piece.stop)):
            for start, stop in _spans(group, wanted):
                raw.seek(start)
                yield raw.read(stop - start)


def batches(piece: Piece, reading: Reading) -> Iterator[Batch]:
    source = piece.source
    with _reading(source):
        file, wanted = _open(source, reading)
        groups, leaves = range(piece.start, piece.stop), {name: column.path for name, column in wanted.items()}
        rows = sum(file.metadata.row_group(index).num_rows for index in groups)
        batch_rows = max(1, min(2 * PIECE_BYTES * rows // max(piece.size, 1), 8192))
        with source.open() as raw:
            longest = max(
                dictionaries.longest(file, raw, group, column.leaf, LARGEST_BATCH // batch_rows)
                for group in groups
                for column in wanted.values()
            )
        batch_rows = max(1, min(batch_rows, 4 * LARGEST_BATCH // max(longest, 1)))

        def read() -> Iterator[pa.RecordBatch]:
            return file.iter_batches(batch_rows, groups, list({*leaves.values(), *reading.columns}), use_threads=False)

        if longest * rows > limits.RATIO * source.size:  # Measuring is far quicker than scoring up to the limit.
            sizes = (int(columns.lengths(columns.at(part, leaf)).sum()) for part in read() for leaf in leaves.values())
            for expanded in itertools.accumulate(sizes):
                limits.check_expansion(source.path, expanded, source.size)
        for part in read():
            for batch in columns.batches(source.path, part, leaves, reading):
                problems = batch.names.pop(PROBLEM, None)
                yield replace(batch, problems=problems) if problems and problems.null_count < len(problems) else batch


def write(path: Path, documents: Iterable[Batch], reading: Reading) -> None:
    """A row group for each batch."""
    taken = (reading.text_field, *reading.columns)
    names = [next(field for field in fields if field not in taken) for fields in NAMES.values()]
    schema = pa.schema(
        {reading.text_field: pa.large_string()}
        | dict.fromkeys([*names, PROBLEM], pa.string())
        | dict.fromkeys(reading.columns, pa.float64())
    )
    with pq.ParquetWriter(
        path, schema, compression="lz4", use_dictionary=False, write_statistics=False, write_page_checksum=True
    ) as writer:
        for batch in documents:
            count, texts = len(batch.texts), batch.texts
            strings = pa.LargeStringArray.from_buffers(count, pa.py_buffer(texts.offsets), pa.py_buffer(texts.values))
            others = [*map(batch.named, NAMES), batch.problem_column, *batch.numbers.values()]
            writer.write_table(pa.table([strings, *others], schema=schema))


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
def _open(source: Source, reading: Reading) -> tuple[pq.ParquetFile, dict[str, Column]]:
    """The file, and where its text and its `NAMES` are."""
    file = open_file(source.copy) if source.copy else open_file(source.path, source.status)
    leaves = [column.path for column in file.schema]
    paths = columns.find(source.path, file.schema_arrow, leaves, reading)
    if source.copy and PROBLEM in leaves:
        paths[PROBLEM] = PROBLEM
    return file, {name: Column(path, leaves.index(path)) for name, path in paths.items()}


class _Unread(io.RawIOBase):
    """As large as any file, and never read."""

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        return 0

    def tell(self) -> int:
        return 2**62

    def read(self, size: int = -1) -> bytes:
        raise NotImplementedError


def _check_index(file: pq.ParquetFile, paths: list[str]) -> None:
    """Asked about a column whose statistics are damaged, pyarrow aborts the process. Planning a read, it raises."""
    with suppress(NotImplementedError):
        planner = pq.ParquetFile(_Unread(), metadata=file.metadata, pre_buffer=True)
        next(planner.iter_batches(1, columns=paths, use_threads=False), None)


def _spans(group: pq.RowGroupMetaData, wanted: dict[str, Column]) -> list[tuple[int, int]]:
    chunks = (group.column(column.leaf) for column in wanted.values())
    return [
        (start := chunk.dictionary_page_offset or chunk.data_page_offset, start + chunk.total_compressed_size)
        for chunk in chunks
    ]
