"""From Arrow's record batches, which Parquet gives too, to batches of documents."""

from collections.abc import Collection, Iterator
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from curriculum_pipeline.corpus import limits
from curriculum_pipeline.corpus.pieces import NAMES, PIECE_BYTES, Batch, Reading
from curriculum_pipeline.corpus.records import BadRecord, decoded
from curriculum_pipeline.errors import UserError, blame
from curriculum_pipeline.ragged import Array, Ragged, runs_of
from curriculum_pipeline.storage.places import Place

PLAIN_TYPES = ("string", "large_string", "binary", "large_binary")
TEXT_TYPES = (*PLAIN_TYPES, "string_view", "binary_view", "null")
TEXT = "text"
LARGEST_BATCH = 8 * PIECE_BYTES


def find(path: Place, schema: pa.Schema, leaves: Collection[str], reading: Reading) -> dict[str, str]:
    """Where the text and the `NAMES` are."""
    field, names = reading.text_field, ", ".join(schema.names)
    if schema.names.count(field) != 1:
        raise UserError(f"{path}: has no single column `{field}`. Name one with --text-field: {names}.")
    if not _is_text(kind := schema.field(field).type):
        raise UserError(f"{path}: the column `{field}` holds {kind}, not text. Check --text-field.")
    for name in reading.columns:
        if schema.names.count(name) != 1:
            raise UserError(f"{path}: has no column `{name}` for --signal, only {names}.")
    return {TEXT: field} | {
        name: leaf
        for name, fields in NAMES.items()
        for leaf in reversed(fields)
        if leaf in leaves and leaf != field and schema.names.count(leaf) < 2
    }


def at(rows: pa.RecordBatch, leaf: str) -> pa.Array:
    outer, _, inner = leaf.partition(".")
    return rows[leaf] if leaf in rows.schema.names else pc.struct_field(rows[outer], inner)


def lengths(column: pa.Array) -> Array:
    """In bytes, without spelling out a dictionary's or a view's values, which may be far more than the file."""
    if not _is_text(column.type) or column.null_count == len(column):
        return np.zeros(len(column), np.int64)
    if pa.types.is_dictionary(column.type):
        found = pa.array(lengths(column.dictionary)).take(column.indices)
    elif str(column.type).endswith("view"):
        views = np.frombuffer(column.buffers()[1], np.int32, 4 * len(column), 16 * column.offset)
        found = pa.array(views[::4], mask=column.is_null().to_numpy(False))
    else:
        found = pc.binary_length(column)
    return (found.fill_null(0) if found.null_count else found).to_numpy().astype(np.int64)


def batches(path: Place, rows: pa.RecordBatch, leaves: dict[str, str], reading: Reading) -> Iterator[Batch]:
    columns = {name: at(rows, leaf) for name, leaf in leaves.items()}
    text = columns[TEXT]
    is_small = str(text.type) in PLAIN_TYPES and text.get_total_buffer_size() < min(
        LARGEST_BATCH, limits.DOCUMENT_BYTES
    )
    for run in [slice(None)] if is_small else runs_of(lengths(text) + limits.ROW_BYTES, LARGEST_BATCH):
        with blame(path, "--signal needs numbers", pa.ArrowException):
            numbers = {name: rows[name][run].cast(pa.float64(), False).to_numpy(False) for name in reading.columns}
        texts, problems = _texts(text[run], is_small)
        names = {name: _names(column[run]) for name, column in columns.items() if name != TEXT}
        yield Batch(texts, names, numbers=numbers, problems=problems)


def _is_text(kind: pa.DataType) -> bool:
    return str(kind.value_type if pa.types.is_dictionary(kind) else kind) in TEXT_TYPES


def _texts(column: pa.Array, is_small: bool) -> tuple[Ragged, pa.Array | None]:
    if is_small or lengths(column).max() <= limits.DOCUMENT_BYTES:
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            (strings := column.cast(pa.large_string())).validate(full=True)
            return _ragged(strings.fill_null("") if strings.null_count else strings), None
    texts, problems = [b""] * len(column), list[str | None]([None] * len(column))
    for row in np.flatnonzero(sizes := lengths(column)):
        try:
            if sizes[row] > limits.DOCUMENT_BYTES:
                raise BadRecord(limits.too_long())
            value = column[row].value if pa.types.is_dictionary(column.type) else column[row]
            decoded(text := value.as_buffer().to_pybytes())
            texts[row] = text
        except BadRecord as cause:
            problems[row] = f": {cause}"
    return Ragged.from_bytes(texts), pa.array(problems, pa.string()) if any(problems) else None


def _names(column: pa.Array) -> pa.Array:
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
