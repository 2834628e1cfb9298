"""JSON lines: plain, gzip or zstd."""

import codecs
import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import orjson
import pyarrow as pa

from curriculum_pipeline.errors import UserError, blame

COMPRESSIONS = {".gz": "gzip", ".zst": "zstd", ".zstd": "zstd"}


def read_records(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object of a file, with its line number."""
    with blame(path, "cannot read it", OSError), open_bytes(path) as stream:
        for number, line in enumerate(stream, 1):
            if (record := parse(line, path, number)) is not None:
                yield number, record


def open_bytes(path: Path) -> io.BufferedReader:
    return io.BufferedReader(pa.input_stream(path, COMPRESSIONS.get(path.suffix.lower())), 1 << 20)


def parse(line: bytes, path: Path, number: int) -> dict[str, Any] | None:
    try:
        record = orjson.loads(line)
    except orjson.JSONDecodeError:
        # Python's own writer emits NaN and halves of surrogate pairs, which only its own reader accepts.
        if not line.removeprefix(codecs.BOM_UTF8).strip():
            return None
        with blame(f"{path}, line {number}", "not a line of JSON in UTF-8", ValueError, RecursionError):
            record = json.loads(line.decode("utf-8-sig"))
    if not isinstance(record, dict):
        raise UserError(f'{path}, line {number}: expected an object such as {{"text": "..."}}.')
    return record
