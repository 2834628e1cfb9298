"""A `.txt`, `.md` or `.py` file as one document. Its lines end in LF, however it was saved."""

import io
import tokenize
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from curriculum_pipeline.corpus import limits, records, streams
from curriculum_pipeline.corpus.files import Source
from curriculum_pipeline.corpus.pieces import Batch, Piece, Reading
from curriculum_pipeline.corpus.records import BadRecord
from curriculum_pipeline.errors import blame
from curriculum_pipeline.ragged import Ragged

content = streams.content


def pieces(source: Source, reading: Reading) -> list[Piece]:
    size = min(source.size, limits.DOCUMENT_BYTES)
    return [Piece(source, 0, source.size, size, 0, (0, size))]


def batches(piece: Piece, reading: Reading) -> Iterator[Batch]:
    try:
        text = _text(piece.source)
        yield Batch(Ragged(np.frombuffer(text, np.uint8), np.array([0, len(text)], np.int64)))
    except BadRecord as cause:
        yield from records.batches([records.damaged(cause, reading)], reading)


def _text(source: Source) -> bytes:
    if source.size > limits.DOCUMENT_BYTES:
        raise BadRecord(f"{limits.too_long()} A .txt file of one document a line must be named, as in 'FOLDER/*.txt'.")
    with blame(source.path, "cannot read it", OSError), source.open() as file:
        raw = file.read(source.size)
    encoding = "UTF-16" if raw.startswith(streams.UTF16_MARKS) else "UTF-8"
    if source.path.suffix.lower() == ".py" and not raw.isascii():
        with suppress(SyntaxError, LookupError):
            b"a".decode(declared := tokenize.detect_encoding(io.BytesIO(raw).readline)[0], "replace")
            encoding = declared
    text = records.decoded(raw, encoding).removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    return b"" if text.isspace() else records.encoded(text)
