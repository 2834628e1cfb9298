"""JSON lines: plain, gzip or zstd."""

import codecs
import json
import math
from collections.abc import Iterator
from typing import Any

import orjson

from curriculum_pipeline.corpus import lines
from curriculum_pipeline.corpus.pieces import NAMES, Batch, Piece, Reading
from curriculum_pipeline.errors import UserError
from curriculum_pipeline.storage.places import Place

pieces, content = lines.pieces, lines.content
NAME_FIELDS = [[field.rpartition(".")[::2] for field in fields] for fields in NAMES.values()]


def read_records(path: Place) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object of a file, with its line number."""
    for number, (offset, line) in enumerate(lines.read(path), 1):
        if (record := _parse(line, path, offset)) is not None:
            yield number, record


def batches(piece: Piece, reading: Reading) -> Iterator[Batch]:
    path = piece.source.path

    def parse(line: bytes, offset: int) -> lines.Parsed | None:
        if (record := _parse(line, path, offset)) is None:
            return None
        text = record.get(reading.text_field, ...)
        if not (text is None or isinstance(text, str)):
            raise UserError(
                f"{lines.place(path, offset)}: has no text in a field `{reading.text_field}`. "
                f"Name the field with --text-field: {', '.join(record)[:200]}."
            )
        numbers = [_number(record, name, path, offset) for name in reading.columns]
        return _encode(text or ""), [_name(record, fields) for fields in NAME_FIELDS], numbers

    return lines.batches(piece, parse, reading.columns)


def _parse(line: bytes, path: Place, offset: int) -> dict[str, Any] | None:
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
            raise UserError(f"{lines.place(path, offset)}: not one whole JSON object ({cause}).") from error
        except (ValueError, RecursionError) as error:
            raise UserError(f"{lines.place(path, offset)}: not JSON in UTF-8 ({error}).") from error
    if not isinstance(record, dict):
        raise UserError(f'{lines.place(path, offset)}: expected one object a line, such as {{"text": "..."}}.')
    return record


def _name(record: dict[str, Any], fields: list[tuple[str, str]]) -> bytes | None:
    for outer, field in fields:
        holder = record.get(outer) if outer else record
        if isinstance(holder, dict) and field in holder:
            return None if holder[field] is None else _encode(str(holder[field]))
    return None


def _number(record: dict[str, Any], name: str, path: Place, offset: int) -> float:
    try:
        return math.nan if record[name] is None else float(record[name])
    except (LookupError, TypeError, ValueError, OverflowError) as error:
        raise UserError(
            f"{lines.place(path, offset)}: has no number or null in `{name}`, which --signal names."
        ) from error


def _encode(text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:  # Half of a surrogate pair becomes U+FFFD.
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()
