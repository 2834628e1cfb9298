"""The files that a user gives in place of a hop. They are read at once, so that a faulty one costs nothing."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from curriculum_pipeline.classifier.labels import Labels, read_labels
from curriculum_pipeline.classifier.rubric import Rubric
from curriculum_pipeline.distillation.gate import rivals
from curriculum_pipeline.distillation.settings import DistillSettings
from curriculum_pipeline.distillation.survey import fingerprints
from curriculum_pipeline.errors import UserError, blame
from curriculum_pipeline.labeling.evolve import Evolution, first_prompt
from curriculum_pipeline.labeling.labels import LabelSet
from curriculum_pipeline.labeling.prompts import Document
from curriculum_pipeline.labeling.supplied import brings_texts, read_supplied
from curriculum_pipeline.stages.training import require_replaceable


class Given:
    def __init__(self, settings: DistillSettings, rubric: Rubric) -> None:
        self._settings, self._rubric = settings, rubric
        _require_writable(settings.out)
        rivals(rubric, settings.out)
        self.prompt = None
        if settings.asks_labeler:
            self.prompt = first_prompt(
                _read_prompt(settings.prompt) if settings.prompt else None, rubric, settings.search
            )
        self.teacher_documents: list[Document] = []
        self._teacher_labels: LabelSet | None = None
        if (path := settings.teacher_labels) and brings_texts(path):
            self.teacher_documents, self._teacher_labels = read_supplied(path, rubric, (), settings.text_field)
        self._labeler_labels = None
        if settings.labeler_labels:
            self._labeler_labels = read_labels(settings.labeler_labels, rubric, settings.text_field)

    def teacher_labels(self, sample: Sequence[Document]) -> LabelSet | None:
        if not (path := self._settings.teacher_labels):
            return None
        labels = self._teacher_labels or read_supplied(path, self._rubric, sample)[1]
        by_id = {doc_id: labels.by_id[doc_id] for doc_id, _ in sample if doc_id in labels.by_id}
        if not by_id:
            raise UserError(f"{path}: labels no document of the sample. Leave --sample and --keep-sample out.")
        unlabelled = {doc_id: "not supplied" for doc_id, _ in sample if doc_id not in by_id}
        return replace(labels, by_id=by_id, unlabelled=unlabelled)

    def labeler_labels(self, taught: Sequence[Document]) -> Labels | None:
        """Less the teacher's documents: its own label wins, and those that judge the classifier must stay unseen."""
        if not (labels := self._labeler_labels):
            return None
        known = np.isin(fingerprints(labels.texts), fingerprints([text for _, text in taught]))
        return labels.take(np.flatnonzero(~known))


def _require_writable(out: Path) -> None:
    require_replaceable(out)
    folder = next(parent for parent in out.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise UserError(f"{out}: cannot write in {folder}. Choose another --out.")


def _read_prompt(path: Path) -> str:
    if path.suffix.lower() == ".json":
        return Evolution.load(path).prompt
    with blame(path, "cannot read it as a prompt in UTF-8", OSError, UnicodeError):
        prompt = path.read_text(encoding="utf-8-sig")
    if not prompt.strip():
        raise UserError(f"{path}: is empty. Write a prompt in it, or leave --prompt out.")
    return prompt
