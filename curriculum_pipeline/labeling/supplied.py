"""Labels that the user brings in place of a model's."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from curriculum_pipeline.classifier.labels import read_labels
from curriculum_pipeline.classifier.rubric import Rubric
from curriculum_pipeline.corpus.jsonl import read_records
from curriculum_pipeline.corpus.records import encoded
from curriculum_pipeline.errors import UserError
from curriculum_pipeline.labeling.labels import FORMAT, Label, LabelSet
from curriculum_pipeline.labeling.prompts import Document
from curriculum_pipeline.labeling.spreadsheet import read_csv
from curriculum_pipeline.storage import key_of

SHEETS = (".csv", ".tsv")


def brings_texts(path: Path) -> bool:
    if not path.is_file():
        raise UserError(f"{path}: no such file of labels.")
    return path.suffix.lower() not in SHEETS and next(read_records(path), (0, {}))[1].get("format") != FORMAT


def read_supplied(
    path: Path, rubric: Rubric, sample: Sequence[Document] = (), text_field: str = "text"
) -> tuple[list[Document], LabelSet]:
    """The labelled documents, and their labels.

    JSON lines as for training bring their own texts. A saved `LabelSet` or an exported sheet names those of `sample`.
    """
    if brings_texts(path):
        sample, by_id = _with_texts(path, rubric, text_field)
    elif path.suffix.lower() in SHEETS:
        by_id = _from_sheet(path, rubric, sample)
    else:
        saved = LabelSet.load(path)
        saved.check_scale(rubric, path)
        by_id = saved.by_id
    documents = [document for document in sample if document[0] in by_id]
    if not documents:
        raise UserError(f"{path}: labels no document of the sample. Supply JSON lines that hold the texts.")
    return documents, LabelSet(rubric, path.name, {key: replace(by_id[key], origin="supplied") for key, _ in documents})


def _from_sheet(path: Path, rubric: Rubric, sample: Sequence[Document]) -> dict[str, Label]:
    by_id: dict[str, Label] = {}
    for row in read_csv(path, rubric, dict(sample), rubric.junk):
        if row.label and by_id.setdefault(row.doc_id, row.label) != row.label:
            raise UserError(f"{row.place}: an earlier row labels the same document differently. Keep one.")
    return by_id


def _with_texts(path: Path, rubric: Rubric, text_field: str) -> tuple[list[Document], dict[str, Label]]:
    """A text's id is its hash, and its first label stands, so that copies cannot fall into different splits."""
    labels = read_labels([path], rubric, text_field)
    documents, by_id = [], {}
    for row, (_, record) in enumerate(read_records(path)):
        if (doc_id := key_of(labels.texts[row])) not in by_id:
            junk = None if labels.junk is None else float(labels.junk[row])
            reason = encoded(str(record.get("reason") or "")).decode()
            by_id[doc_id] = Label(float(labels.scores[row]), junk, reason)
            documents.append((doc_id, labels.texts[row]))
    return documents, by_id
