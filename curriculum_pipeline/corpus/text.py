"""Plain text in UTF-8, one document a line. A blank line is an empty document, so rows are line numbers."""

import codecs
from collections.abc import Iterator

from curriculum_pipeline.corpus import lines
from curriculum_pipeline.corpus.pieces import Batch, Piece, Reading
from curriculum_pipeline.corpus.records import NAMELESS, Document, decoded

pieces, content = lines.pieces, lines.content


def batches(piece: Piece, reading: Reading) -> Iterator[Batch]:
    def parse(line: bytes, offset: int) -> Document:
        text = (line if offset else line.removeprefix(codecs.BOM_UTF8)).removesuffix(b"\n").removesuffix(b"\r")
        lines.require_line_feeds(piece.source.path, line, offset)
        decoded(text)
        return b"" if text.isspace() else text, NAMELESS, (), offset, None

    return lines.batches(piece, reading, parse)
