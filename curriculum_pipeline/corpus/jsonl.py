"""JSON lines: plain, gzip or zstd."""

import codecs
import json
from collections.abc import Iterator

import orjson

from curriculum_pipeline.corpus import limits, lines, records
from curriculum_pipeline.corpus.pieces import Batch, Piece, Reading
from curriculum_pipeline.corpus.records import BadRecord, Document, Record
from curriculum_pipeline.errors import UserError
from curriculum_pipeline.storage.places import Place

pieces, content = lines.pieces, lines.content


def read_records(path: Place) -> Iterator[tuple[int, Record]]:
    """Each object of a file, with its line number."""
    for number, (offset, line) in enumerate(lines.read(path), 1):
        try:
            if not line:
                raise BadRecord(limits.too_long())
            if (record := _parse(line, path, offset)) is not None:
                yield number, record
        except BadRecord as cause:
            raise UserError(f"{path}, line {number}: {cause}") from cause


def batches(piece: Piece, reading: Reading) -> Iterator[Batch]:
    path = piece.source.path

    def parse(line: bytes, offset: int) -> Document | None:
        record = _parse(line, path, offset)
        return None if record is None else records.document(record, reading, offset)

    return lines.batches(piece, reading, parse)


def _parse(line: bytes, path: Place, offset: int) -> Record | None:
    try:
        record = orjson.loads(line)
    except orjson.JSONDecodeError:
        if not line.removeprefix(codecs.BOM_UTF8).strip():
            return None
        try:
            # Python's own writer emits NaN and halves of surrogate pairs, which only its own reader accepts.
            record = json.loads(line.decode("utf-8-sig"))
        except json.JSONDecodeError as error:
            lines.require_line_feeds(path, line, offset)
            cause = f"{error.msg.removesuffix(' at')} at character {error.pos + 1}"
            hint = " An array needs the extension .json." * (
                not offset and line.lstrip(codecs.BOM_UTF8).startswith(b"[")
            )
            raise BadRecord(f"not one whole JSON object ({cause}).{hint}") from error
        except (ValueError, RecursionError) as error:
            raise BadRecord(f"not JSON in UTF-8 ({error}).") from error
    if not isinstance(record, dict):
        raise BadRecord('expected one object a line, such as {"text": "..."}. An array needs the extension .json.')
    return record
