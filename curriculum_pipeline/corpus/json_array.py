"""A `.json` file that is not JSON lines: an array of objects, or objects that span lines.

Python's decoder takes one object at a time from a window on the file, so values mean what they do in JSON lines.
"""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import TextIO

from curriculum_pipeline.corpus import limits, records, streams
from curriculum_pipeline.corpus.files import is_json
from curriculum_pipeline.corpus.pieces import Batch, Piece, Reading
from curriculum_pipeline.corpus.records import BadRecord, Numbered
from curriculum_pipeline.errors import UserError, blame
from curriculum_pipeline.storage.places import Place

WINDOW = 1 << 20
LONGEST_LITERAL = len("-Infinity")
VISIBLE = re.compile(r"[^ \t\r\n]")
pieces, content = streams.pieces, streams.content


@lru_cache(maxsize=4096)
def holds_one(path: Place, version: str) -> bool:
    if not is_json(path):
        return False
    with streams.opened_as_text(path) as file:
        return bool(re.match(r"\s*(\[|\{[ \t]*[\r\n])", file.read(4096)))


def batches(piece: Piece, reading: Reading) -> Iterator[Batch]:
    return records.batches(records.documents(read(piece.source.path), reading), reading)


def read(path: Place) -> Numbered:
    for line, value, spelling in items(path):
        try:
            streams.require_utf8(spelling)
            yield line, value if isinstance(value, dict) else BadRecord('expected an object, such as {"text": "..."}.')
        except BadRecord as cause:
            yield line, cause


def items(path: Place) -> Iterator[tuple[int, object, str]]:
    """Each item's first line, its value and its spelling. Past a fault of syntax, no item can be told from the next."""
    with streams.opened_as_text(path) as file:
        window = _Window(path, file)
        while window.next_mark():
            if not window.take("["):
                yield window.value()
            elif not window.take("]"):
                yield window.value()
                while window.take(","):
                    yield window.value()
                if not window.take("]"):
                    raise window.fault("Expecting ',' or ']'" if window.next_mark() else "the file ends early")


class _Window:
    def __init__(self, path: Place, file: TextIO) -> None:
        self._path, self._file, self._decoder = path, file, json.JSONDecoder()
        self._text, self._at, self._line = "", 0, 1

    def next_mark(self) -> str:
        """Pass over white space."""
        while not (found := VISIBLE.search(self._text, self._at)):
            self._move(len(self._text))
            if not self._widen():
                return ""
        self._move(found.start())
        return found[0]

    def take(self, mark: str) -> bool:
        found = self.next_mark() == mark
        self._at += found
        return found

    def value(self) -> tuple[int, object, str]:
        self.next_mark()
        with blame(f"{self._path}, line {self._line}", "not valid JSON", ValueError, RecursionError):
            while True:
                try:
                    value, end = self._decoder.raw_decode(self._text, self._at)
                    if not (self._is_at_edge(end) and self._widen()):
                        break
                except json.JSONDecodeError as error:
                    if not ((self._is_at_edge(error.pos) or "Unterminated" in error.msg) and self._widen()):
                        self._move(error.pos)
                        raise self.fault(error.msg.removesuffix(" at").removesuffix(" starting")) from error
        found = self._line, value, self._text[self._at : end]
        self._move(end)
        return found

    def fault(self, cause: str) -> UserError:
        return UserError(f"{self._path}, line {self._line}: not valid JSON ({cause}). Mend the file there.")

    def _is_at_edge(self, at: int) -> bool:
        return len(self._text) - at <= LONGEST_LITERAL

    def _move(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to

    def _widen(self) -> bool:
        if (held := len(self._text) - self._at) > limits.DOCUMENT_BYTES:
            raise UserError(f"{self._path}, line {self._line}: {limits.too_long()}")
        if more := self._file.read(min(max(held, WINDOW), limits.DOCUMENT_BYTES + 1 - held)):
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)
