"""Labels as CSV, out to a spreadsheet and back in the forms that spreadsheets save."""

import csv
import io
import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import charset_normalizer

from curriculum_pipeline.cells import defused, restored
from curriculum_pipeline.classifier.rubric import Rubric
from curriculum_pipeline.errors import UserError, blame
from curriculum_pipeline.labeling.labels import Label, LabelSet
from curriculum_pipeline.labeling.prompts import Document, excerpt
from curriculum_pipeline.storage import atomic

# A spreadsheet would turn the id 007 into 7, and 12e345 into a number.
ID_PREFIX = "doc:"
YES = {"true", "yes", "y", "t", "1", "1.0", "x", "junk", "wahr", "vrai", "verdadero", "vero", "waar", "verdadeiro"}
NO = {"false", "no", "n", "f", "0", "0.0", "not junk", "falsch", "faux", "falso", "onwaar"}


@dataclass(frozen=True)
class Row:
    place: str
    doc_id: str
    label: Label | None
    exported: str | None
    """The label that the row had when it was exported, if that column is still there."""


def export_csv(path: Path, documents: Sequence[Document], labels: LabelSet) -> None:
    """Show each document as the model saw it. Unlabelled ones are listed too, for the user to fill in."""
    rubric = labels.rubric
    columns = ["id", rubric.name, *(["junk"] if rubric.junk else []), "reason", "text", "as_exported"]
    with (
        blame(path, "cannot write it", OSError),
        atomic(path) as draft,
        draft.open("w", encoding="utf-8-sig", newline="") as file,
    ):
        writer = csv.DictWriter(file, columns, extrasaction="ignore")
        writer.writeheader()
        for doc_id, text in documents:
            label = labels.by_id.get(doc_id)
            row = {"id": ID_PREFIX + doc_id, "text": excerpt(text), "as_exported": summary(label)}
            if label:
                row |= {rubric.name: f"{label.score:g}", "reason": label.reason}
                if label.junk is not None:
                    row["junk"] = "yes" if label.is_junk else "no"
            writer.writerow({name: defused(cell.replace("\0", "")) for name, cell in row.items()})


def summary(label: Label | None) -> str:
    return str(label) if label else "unlabelled"


def read_csv(path: Path, rubric: Rubric, ids: Container[str], has_junk: bool) -> Iterator[Row]:
    """A row with neither score nor junk has no label."""
    for place, cells in _rows(path, ["id", rubric.name, *(["junk"] if has_junk else [])]):
        doc_id, label = cells["id"].removeprefix(ID_PREFIX), None
        if doc_id not in ids:
            raise UserError(f"{place}: no document has the id {doc_id[:80]!r}. Export the current sample.")
        if cells[rubric.name] or cells.get("junk"):
            junk = _junk(cells["junk"], place) if has_junk else None
            label = Label(_score(cells[rubric.name], rubric, place), junk, cells.get("reason", ""), "corrected")
        yield Row(place, doc_id, label, cells.get("as_exported"))


def _rows(path: Path, needed: list[str]) -> Iterator[tuple[str, dict[str, str]]]:
    """The header is the first row that, cut at some delimiter, has the needed columns; titles may come above it."""
    with blame(path, "cannot read it", OSError):
        content = path.read_bytes()
    # Web text is messy enough to fail the library's default test of a plausible decoding.
    decoded = charset_normalizer.from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=100).best()
    lines = io.StringIO(str(decoded or "").removeprefix("\ufeff"), newline="").readlines()
    for start, line in enumerate(lines[:20]):
        for delimiter in ",;\t|":
            header = [name.strip(' "\r\n\xa0').lower().replace(" ", "_") for name in line.split(delimiter)]
            if set(needed) <= set(header):
                yield from _body(path, lines[start + 1 :], start + 2, header, needed, delimiter)
                return
    raise UserError(f"{path}: found no header with the columns {', '.join(needed)}. Keep them, and save as CSV UTF-8.")


def _body(
    path: Path, lines: list[str], first: int, header: list[str], needed: list[str], delimiter: str
) -> Iterator[tuple[str, dict[str, str]]]:
    if twice := [name for name in needed if header.count(name) > 1]:
        raise UserError(f"{path}: two columns are named `{twice[0]}`. Rename or remove one.")
    with blame(path, "not valid CSV; look for an unclosed quotation mark", csv.Error):
        rows = list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    for number, row in enumerate(rows, first):
        cells = [restored(cell).strip() for cell in row]
        place = f"{path}, row {number}"
        if any(cells[len(header) :]):
            raise UserError(f"{place}: has more cells than the header. Put text with `{delimiter}` in quotation marks.")
        named = dict(zip(header, cells + [""] * len(header), strict=False))
        if any(named[name] for name in needed):
            yield place, named


def _score(cell: str, rubric: Rubric, place: str) -> float:
    number = cell.removeprefix("'").replace(",", ".")
    if not re.fullmatch(r"\+?\d+(\.\d*)?([eE][+-]?\d+)?", number) or not rubric.low <= float(number) <= rubric.high:
        raise UserError(f"{place}: `{rubric.name}` is {cell[:40]!r}. Write a number, {rubric.low} to {rubric.high}.")
    return float(number)


def _junk(cell: str, place: str) -> float:
    if cell.lower() not in YES | NO:
        raise UserError(f"{place}: `junk` is {cell[:40]!r}. Write yes or no.")
    return float(cell.lower() in YES)
