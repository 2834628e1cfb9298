"""Arrow's file format, which is also Feather's, and its stream format, in which `datasets` saves."""

import mmap
import shutil
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import pyarrow as pa

from curriculum_pipeline.corpus import arrow_sizes, columns, limits, streams
from curriculum_pipeline.corpus.pieces import Batch, Piece, Reading
from curriculum_pipeline.corpus.records import Record
from curriculum_pipeline.errors import blame
from curriculum_pipeline.storage import home
from curriculum_pipeline.storage.files import mapped, open_binary
from curriculum_pipeline.storage.places import Place

BATCH_ROWS = 1 << 16
FAULTS = (OSError, EOFError, pa.ArrowException, ValueError, struct.error)
pieces, content = streams.pieces, streams.content


def batches(piece: Piece, reading: Reading) -> Iterator[Batch]:
    path, expanded = piece.source.path, 0
    with opened(path) as (schema, found):
        fields = [*schema, *(inner for field in schema for inner in field.flatten())]
        leaves = columns.find(path, schema, [field.name for field in fields if not field.type.num_fields], reading)
        for rows in found:
            for leaf in [*leaves.values(), *reading.columns]:
                _check_offsets(columns.at(rows, leaf))
            expanded += sum(int(columns.lengths(columns.at(rows, leaf)).sum()) for leaf in leaves.values())
            limits.check_expansion(path, expanded, piece.source.size)
            yield from columns.batches(path, rows, leaves, reading)


def read_records(path: Place) -> Iterator[tuple[int, Record]]:
    """Each row of a file, with its number."""
    with opened(path) as (_, found):
        yield from enumerate(row for rows in found for row in rows.validate(full=True) or rows.to_pylist())


@contextmanager
def opened(path: Place) -> Iterator[tuple[pa.Schema, Iterator[pa.RecordBatch]]]:
    with blame(path, "damaged, cut short or not Arrow", *FAULTS):
        whole = pa.py_buffer(_mapped(path))
        arrow_sizes.check(path, whole)
        if arrow_sizes.is_file(whole):
            reader = pa.ipc.open_file(whole)
            found = map(reader.get_batch, range(reader.num_record_batches))
        else:
            found = reader = pa.ipc.open_stream(whole)
        yield reader.schema, (part for rows in found for part in _sliced(rows))


def _sliced(rows: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    rows.validate()
    return (rows.slice(start, BATCH_ROWS) for start in range(0, len(rows), BATCH_ROWS))


def _check_offsets(column: pa.Array) -> None:
    """Arrow trusts a file's offsets. Text is checked as bytes, which leaves bad UTF-8 to its own row."""
    name = str(column.type)
    (column.view(getattr(pa, name.replace("string", "binary"))()) if name in columns.TEXT_TYPES else column).validate(
        full=True
    )


def _mapped(path: Place) -> Any:
    """One batch may be a whole file, so a remote one goes by way of the disk."""
    if isinstance(path, Path):
        return mapped(path)
    home().mkdir(parents=True, exist_ok=True)
    with open_binary(path) as remote, TemporaryFile(dir=home()) as local:
        shutil.copyfileobj(remote, local, 1 << 22)
        local.flush()
        return mmap.mmap(local.fileno(), 0, access=mmap.ACCESS_READ)
