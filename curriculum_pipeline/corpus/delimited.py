"""CSV and TSV, with a header, as programs and spreadsheets save them."""

import csv
import itertools
import re
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TextIO

from curriculum_pipeline.corpus import limits, records, streams
from curriculum_pipeline.corpus.pieces import NAMES, Batch, Piece, Reading
from curriculum_pipeline.corpus.records import BadRecord, Numbered
from curriculum_pipeline.errors import UserError
from curriculum_pipeline.storage.places import Place

DELIMITERS = ",;\t|"
TITLE_LINES, HEADER_BYTES = 20, 1 << 20
QUOTING = "Put such text in quotation marks, and double those inside it."
pieces = streams.pieces


def content(piece: Piece, reading: Reading) -> Iterator[bytes]:
    yield _usual_delimiter(piece.source.path).encode()
    yield from streams.content(piece, reading)


def batches(piece: Piece, reading: Reading) -> Iterator[Batch]:
    path = piece.source.path
    others = [*reading.columns, *itertools.chain(*NAMES.values())]
    with opened(path, [reading.text_field], others) as table:
        for name in reading.columns:
            if name not in table.names:
                raise UserError(f"{path}: has no column `{name}` for --signal, only {', '.join(table.names)}.")
        yield from records.batches(records.documents(table.records(), reading), reading)


@contextmanager
def opened(path: Place, telling: Sequence[str], others: Sequence[str] = ()) -> Iterator["Table"]:
    """The header is the first row with one of the `telling` names. These and the `others` may be in any case."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.DOCUMENT_BYTES))
    with streams.opened_as_text(path) as file:
        yield Table(path, file, telling, others)


class Table:
    def __init__(self, path: Place, file: TextIO, telling: Sequence[str], others: Sequence[str]) -> None:
        self._path, self._file = path, file
        self._again: deque[str] = deque()
        self._row: list[str] = []  # The lines of the row that is being read.
        self._size = 0
        self._line, self.header, self.delimiter, names = self._find_header(telling)
        wanted = {name.lower(): name for name in [*telling, *others] if name not in names}
        self.names = [wanted.get(name.lower(), name) for name in names]
        if twice := [name for name in telling if self.names.count(name) > 1]:
            raise UserError(f"{path}: two columns are named `{twice[0]}`. Rename or remove one.")

    def records(self) -> Numbered:
        """An empty cell is null."""
        for line, cells, spelling in self.rows():
            try:
                streams.require_utf8(spelling)
                if isinstance(cells, BadRecord):
                    raise cells
                yield line, {name: cell or None for name, cell in zip(self.names, cells, strict=False)}
            except BadRecord as cause:
                yield line, cause

    def rows(self) -> Iterator[tuple[int, list[str] | BadRecord, str]]:
        """Each row's first line, its cells and its spelling. A blank line is no row."""
        width, reader = len(self.names), self._reader()
        while True:
            self._line, self._row, self._size = self._line + len(self._row), [], 0
            try:
                if (found := next(reader, None)) is None:
                    return
                cells: list[str] | BadRecord = found
            except csv.Error:
                cells, reader = self._misquoted(), self._reader()
            if not (spelling := "".join(self._row)).strip():
                continue
            if isinstance(cells, list) and (len(cells) < width or any(map(str.strip, cells[width:]))):
                advice = f"A cell may hold a line break or {self.delimiter!r}. {QUOTING}"
                cells = BadRecord(f"has {len(cells)} cells, and the header has {width}. {advice}")
            yield self._line, cells, spelling

    def _reader(self) -> Iterator[list[str]]:
        is_spaced = self.delimiter != "\t" and f"{self.delimiter} " in self.header
        return csv.reader(self._lines(), delimiter=self.delimiter, skipinitialspace=is_spaced, strict=True)

    def _lines(self) -> Iterator[str]:
        while line := self._again.popleft() if self._again else self._file.readline(limits.DOCUMENT_BYTES + 1):
            self._size += len(line)
            if self._size > limits.DOCUMENT_BYTES:
                advice = "Or close its quotation mark."
                raise UserError(f"{self._path}, line {self._line}: {limits.too_long()} {advice}")
            self._row.append(line)
            yield line
        self._row.append("")

    def _misquoted(self) -> list[str] | BadRecord:
        """Only the row's first line is given up, since an unclosed quotation mark swallows sound rows."""
        first, *swallowed = self._row
        self._again.extendleft(filter(None, reversed(swallowed)))
        self._row = [first]
        if self.delimiter == "\t" and not swallowed:  # Much TSV knows no quoting, and a text may open with a quotation.
            return first.rstrip("\r\n").split("\t")
        return BadRecord(f"has a quotation mark that is not closed at the end of a cell. {QUOTING}")

    def _find_header(self, telling: Sequence[str]) -> tuple[int, str, str, list[str]]:
        """With the number of the line after it."""
        first, wanted = "", {name.lower() for name in telling}
        for number in range(2, TITLE_LINES + 2):
            line = self._file.readline(HEADER_BYTES)
            first = first or line.strip()
            for delimiter in _usual_delimiter(self._path) + DELIMITERS:
                with suppress(csv.Error):
                    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
                    names = [cell.strip() for cell in cells]
                    if wanted & set(map(str.lower, names)):
                        last = max(at for at, name in enumerate(names) if name)
                        return number, line, delimiter, names[: last + 1]
        raise UserError(
            f"{self._path}: has no header with a column `{telling[0]}`. "
            f"Add one, or name the column with --text-field. The file starts {first[:200]!r}."
        )


def _usual_delimiter(path: Place) -> str:
    return "\t" if re.search(r"\.tsv(\.\w+)?$", path.name.lower()) else ","
