"""Plain text in UTF-8, one document a line. A blank line is an empty document, so rows are line numbers."""

import codecs
from collections.abc import Iterator

from curriculum_pipeline.corpus import lines
from curriculum_pipeline.corpus.pieces import Batch, Piece, Reading
from curriculum_pipeline.errors import UserError

pieces, content = lines.pieces, lines.content


def batches(piece: Piece, reading: Reading) -> Iterator[Batch]:
    def parse(line: bytes, offset: int) -> lines.Parsed:
        text = (line if offset else line.removeprefix(codecs.BOM_UTF8)).removesuffix(b"\n").removesuffix(b"\r")
        try:
            text.decode()
        except UnicodeDecodeError as error:
            cause = f"not UTF-8 ({error.reason} at byte {error.start + 1})"
            raise UserError(
                f"{lines.place(piece.source.path, offset)}: {cause}. Convert the file, as with iconv."
            ) from error
        if not offset and not line.endswith(b"\n") and b"\r" in text:
            raise UserError(f"{piece.source.path}: its lines end in CR alone. Convert them to LF or CRLF.")
        return b"" if text.isspace() else text, [], []

    return lines.batches(piece, parse)
