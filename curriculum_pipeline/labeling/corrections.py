"""A user's corrections, kept apart from the teacher's labels so that they outlive them.

They are filed by text, not by id: a new sample or a moved corpus can neither lose them nor misapply them.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from curriculum_pipeline.classifier.rubric import Rubric
from curriculum_pipeline.errors import UserError, blame
from curriculum_pipeline.labeling.labels import Label, LabelSet
from curriculum_pipeline.labeling.prompts import Document, excerpt
from curriculum_pipeline.labeling.spreadsheet import read_csv, summary
from curriculum_pipeline.storage import key_of


def import_corrections(sheet: Path, documents: Sequence[Document], labels: LabelSet, corrections: Path) -> int:
    """Add the rows whose score or junk the user changed, and return their number. A faulty sheet adds nothing."""
    texts = dict(documents)
    changed: dict[str, Label] = {}
    for row in read_csv(sheet, labels.rubric, texts, labels.has_junk):
        current = labels.by_id.get(row.doc_id)
        # Judged against the export, an old sheet's untouched rows do not overrule a newer teacher.
        if summary(row.label) == (row.exported or summary(current)):
            continue
        if row.label is None:
            raise UserError(f"{row.place}: the score was erased. Write one, or delete the row to leave it as it is.")
        # The teacher's reason argued for another label, and GEPA would be told it.
        label = replace(row.label, reason="") if _has_reason_of(row.label, current) else row.label
        if summary(changed.setdefault(_fingerprint(texts[row.doc_id]), label)) != summary(label):
            raise UserError(f"{row.place}: an earlier row corrects the same document differently. Keep one.")
    with blame(corrections, "cannot write it", OSError), FileLock(f"{corrections}.lock"):
        LabelSet(labels.rubric, "corrections", _load(corrections, labels.rubric) | changed).save(corrections)
    return len(changed)


def apply_corrections(labels: LabelSet, documents: Sequence[Document], corrections: Path) -> LabelSet:
    """Corrections win, and also label what the teacher could not. The file need not exist."""
    known = _load(corrections, labels.rubric)
    winners = {doc_id: known[key] for doc_id, text in documents if (key := _fingerprint(text)) in known}
    unlabelled = {doc_id: cause for doc_id, cause in labels.unlabelled.items() if doc_id not in winners}
    return replace(labels, by_id=labels.by_id | winners, unlabelled=unlabelled)


def _has_reason_of(label: Label, current: Label | None) -> bool:
    return current is not None and current.origin != "corrected" and label.reason.split() == current.reason.split()


def _fingerprint(text: str) -> str:
    return key_of(excerpt(text))


def _load(path: Path, rubric: Rubric) -> dict[str, Label]:
    if not path.exists():
        return {}
    saved = LabelSet.load(path)
    saved.check_scale(rubric, path)
    return saved.by_id
