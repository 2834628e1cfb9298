"""Where a distillation keeps its hops. A model file has one folder, and so one pinned sample."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from curriculum_pipeline.classifier.rubric import Rubric
from curriculum_pipeline.distillation.sample import Sample
from curriculum_pipeline.errors import UserError, blame
from curriculum_pipeline.labeling.labels import LabelSet
from curriculum_pipeline.storage import home, key_of
from curriculum_pipeline.storage.names import slug


class Folder:
    def __init__(self, model: Path) -> None:
        self._model = model
        name = f"{slug(model.stem)}-{key_of(ascii(model.resolve()))[:6]}"
        self.path = home() / "distill" / name
        self.sample_path = self.path / "sample.parquet"
        self.teacher_path = self.path / "teacher_labels.jsonl"
        self.card_path = self.path / "card.txt"
        self.finished_path = self.path / ".finished"  # A classifier has been trained on the labels as they are.

    def sample(self) -> Sample:
        return Sample(self.made(self.sample_path, "sample"))

    def teacher_labels(self) -> LabelSet:
        return LabelSet.load(self.made(self.teacher_path, "teacher_labels"))

    def keyed(self, hop: str, suffix: str, *causes: object) -> Path:
        return self.path / hop / f"{key_of(*causes)}{suffix}"

    def corrections(self, rubric: Rubric) -> Path:
        """They serve every distillation with this rubric."""
        return home() / "corrections" / f"{rubric.name}-{rubric.low}-{rubric.high}.jsonl"

    def made(self, path: Path, hop: str) -> Path:
        if not path.exists():
            raise UserError(
                f"{self._model}: has no `{hop}` yet in {home()}, or only for other settings. "
                f"Run `curriculum distill INPUT --out {self._model} --until {hop}`, or materialize it in the UI."
            )
        return path

    @contextmanager
    def locked(self) -> Iterator[None]:
        with blame(self.path, "cannot keep working state there. Set CURRICULUM_HOME", OSError):
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                held = filelock.FileLock(self.path / ".lock").acquire(blocking=False)
            except filelock.Timeout as error:
                raise UserError(f"{self._model}: another command is distilling it. Wait for it to end.") from error
        with held:
            yield
