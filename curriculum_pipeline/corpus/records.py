"""From records, one at a time, to batches of documents."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from curriculum_pipeline.corpus.limits import ROW_BYTES
from curriculum_pipeline.corpus.pieces import NAMES, PIECE_BYTES, Batch, Reading
from curriculum_pipeline.errors import UserError
from curriculum_pipeline.ragged import Ragged
from curriculum_pipeline.storage.places import Place

NAME_FIELDS = [[field.rpartition(".")[::2] for field in fields] for fields in NAMES.values()]
NAMELESS = [None] * len(NAMES)
Record = dict[str, Any]
# Its text, its `NAMES`, the numbers that were asked for, its byte offset, and its entry in `Batch.problems`.
Document = tuple[bytes, Sequence[bytes | None], Sequence[float], int | None, str | None]


class BadRecord(Exception):
    """The cause and the way out, for a record whose neighbours can still be read."""


# Each record with its line number.
Numbered = Iterator[tuple[int, Record | BadRecord]]


def document(record: Record, reading: Reading, offset: int | None = None) -> Document:
    text = record.get(reading.text_field, ...)
    if not (text is None or isinstance(text, str)):
        fields = ", ".join(record)[:200]
        raise BadRecord(f"has no text in a field `{reading.text_field}`. Name the field with --text-field: {fields}.")
    numbers = [_number(record, name) for name in reading.columns]
    return encoded(text or ""), [_name(record, fields) for fields in NAME_FIELDS], numbers, offset, None


def damaged(cause: object, reading: Reading, place: str = "", offset: int | None = None) -> Document:
    """An empty document in a damaged record's place, which keeps the rows of later ones true."""
    return b"", NAMELESS, [math.nan] * len(reading.columns), offset, encoded(f"{place}: {cause}").decode()


def documents(records: Numbered, reading: Reading) -> Iterator[Document]:
    for line, record in records:
        try:
            if isinstance(record, BadRecord):
                raise record
            yield document(record, reading)
        except BadRecord as cause:
            yield damaged(cause, reading, f"line {line}")


def sound(records: Numbered, path: Place) -> Iterator[tuple[int, Record]]:
    """For files in which no record may be skipped."""
    for line, record in records:
        if isinstance(record, BadRecord):
            raise UserError(f"{path}, line {line}: {record}")
        yield line, record


def batches(found: Iterable[Document], reading: Reading) -> Iterator[Batch]:
    waiting, size = [], 0
    for each in found:
        waiting.append(each)
        size += len(each[0]) + ROW_BYTES
        if size > 2 * PIECE_BYTES or (each[-1] and not reading.skip_bad_records):
            yield _batch(waiting, reading)
            waiting, size = [], 0
    if waiting:
        yield _batch(waiting, reading)


def encoded(text: str) -> bytes:
    """In UTF-8. JSON can spell half of a surrogate pair, which becomes U+FFFD."""
    try:
        return text.encode()
    except UnicodeEncodeError:
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()


def decoded(content: bytes, encoding: str = "UTF-8") -> str:
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        cause = f"{error.reason} at byte {error.start + 1}"
        raise BadRecord(f"not {encoding} ({cause}). Save the file as UTF-8, or convert it with iconv.") from error


def _batch(found: list[Document], reading: Reading) -> Batch:
    texts, names, values, offsets, problems = zip(*found, strict=True)
    named = zip(NAMES, zip(*names, strict=True), strict=True)
    return Batch(
        Ragged.from_bytes(texts),
        {name: pa.array(column, pa.string()) for name, column in named},
        None if offsets[0] is None else np.array(offsets, np.int64),
        numbers=dict(zip(reading.columns, np.transpose(values), strict=False)),
        problems=pa.array(problems, pa.string()) if any(problems) else None,
    )


def _name(record: Record, fields: list[tuple[str, str]]) -> bytes | None:
    for outer, field in fields:
        holder = record.get(outer) if outer else record
        if isinstance(holder, dict) and field in holder:
            return None if holder[field] is None else encoded(str(holder[field]))
    return None


def _number(record: Record, name: str) -> float:
    try:
        return math.nan if record[name] is None else float(record[name])
    except (LookupError, TypeError, ValueError, OverflowError) as error:
        raise BadRecord(f"has no number or null in `{name}`, which --signal names.") from error
