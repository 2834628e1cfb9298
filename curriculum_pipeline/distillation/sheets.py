"""`curriculum labels`: the teacher's labels, out to a spreadsheet and back as corrections."""

from pathlib import Path

from curriculum_pipeline.distillation.folder import Folder
from curriculum_pipeline.distillation.sample import SPLITS
from curriculum_pipeline.errors import UserError
from curriculum_pipeline.labeling.corrections import apply_corrections, import_corrections
from curriculum_pipeline.labeling.labels import LabelSet
from curriculum_pipeline.labeling.prompts import Document
from curriculum_pipeline.labeling.spreadsheet import export_csv


def export_sheet(model: Path, sheet: Path) -> int:
    if sheet.exists():
        raise UserError(f"{sheet}: exists, and may hold corrections. Choose another name, or delete it.")
    documents, labels, _ = _current(model)
    export_csv(sheet, documents, labels)
    return len(documents)


def import_sheet(model: Path, sheet: Path) -> int:
    if changed := import_corrections(sheet, *_current(model)):
        Folder(model).finished_path.unlink(missing_ok=True)
    return changed


def _current(model: Path) -> tuple[list[Document], LabelSet, Path]:
    folder = Folder(model)
    labels, documents = folder.teacher_labels(), folder.sample().documents(*SPLITS)
    corrections = folder.corrections(labels.rubric)
    return documents, apply_corrections(labels, documents, corrections), corrections
