"""Labels, and their file: JSON lines, of which the first says what the rest are."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self

import numpy as np
import orjson

from curriculum_pipeline.classifier.labels import Labels
from curriculum_pipeline.classifier.rubric import JUNK_THRESHOLD, Rubric
from curriculum_pipeline.config import validated
from curriculum_pipeline.corpus.jsonl import read_records
from curriculum_pipeline.errors import UserError, blame
from curriculum_pipeline.labeling.prompts import Document
from curriculum_pipeline.storage import atomic

FORMAT, VERSION = "curriculum-labels", 1


def tally(causes: Iterable[str]) -> str:
    """Such as "3 refused, 1 cut off"."""
    return ", ".join(f"{count} {cause}" for cause, count in Counter(causes).most_common())


@dataclass(frozen=True, slots=True)
class Label:
    score: float
    junk: float | None = None
    """The chance that the document is junk; None if that was not judged."""
    reason: str = ""
    origin: Literal["model", "supplied", "corrected"] = "model"

    @property
    def is_junk(self) -> bool:
        return (self.junk or 0) >= JUNK_THRESHOLD

    def __str__(self) -> str:
        return f"score {self.score:g}" + ("" if self.junk is None else ", junk" if self.is_junk else ", not junk")


@dataclass(frozen=True)
class LabelSet:
    rubric: Rubric
    source: str
    """The model or the file that gave them."""
    by_id: dict[str, Label]
    unlabelled: dict[str, str] = field(default_factory=dict)
    """Why each remaining document has no label."""

    def __str__(self) -> str:
        corrected = f", {self.corrected:,} of them corrected" * bool(self.corrected)
        unlabelled = f"; unlabelled: {tally(self.unlabelled.values())}" * bool(self.unlabelled)
        return f"{len(self.by_id):,} labels from {self.source}{corrected}{unlabelled}"

    @property
    def corrected(self) -> int:
        return sum(label.origin == "corrected" for label in self.by_id.values())

    def pair(self, documents: Iterable[Document]) -> list[tuple[str, Label]]:
        """The text and the label of each document that has one."""
        return [(text, self.by_id[doc_id]) for doc_id, text in documents if doc_id in self.by_id]

    def for_training(self, documents: Iterable[Document]) -> Labels:
        """The labelled documents, in the form that the classifier is trained and evaluated on."""
        pairs = self.pair(documents)
        junk = np.array([label.is_junk for _, label in pairs], bool) if self.has_junk else None
        return Labels([text for text, _ in pairs], np.array([label.score for _, label in pairs]), junk)

    @property
    def has_junk(self) -> bool:
        return self.rubric.junk and all(label.junk is not None for label in self.by_id.values())

    def check_scale(self, rubric: Rubric, place: object) -> None:
        """Labels outlive a rewording of their rubric, but not a change of its scale."""
        ours, theirs = (one.model_dump(exclude={"instructions"}) for one in (self.rubric, rubric))
        if ours != theirs:
            raise UserError(f"{place}: made for the rubric {ours}, not {theirs}. Use that rubric, or another file.")

    def save(self, path: Path) -> None:
        header = {"format": FORMAT, "version": VERSION, "rubric": self.rubric.model_dump(), "source": self.source}
        with blame(path, "cannot write it", OSError), atomic(path) as draft, draft.open("wb") as file:
            file.write(orjson.dumps(header) + b"\n")
            for doc_id, label in self.by_id.items():
                file.write(orjson.dumps({"id": doc_id, "label": label}) + b"\n")
            for doc_id, cause in self.unlabelled.items():
                file.write(orjson.dumps({"id": doc_id, "unlabelled": cause}) + b"\n")

    @classmethod
    def load(cls, path: Path) -> Self:
        records = read_records(path)
        _, header = next(records, (0, {}))
        if header.get("format") != FORMAT:
            raise UserError(f"{path}: not a file of labels that this program wrote.")
        if header.get("version") != VERSION:
            raise UserError(f"{path}: has format {header.get('version')}, not {VERSION}. Upgrade, or label again.")
        labels = cls(validated(Rubric, header.get("rubric", {}), path), header.get("source", ""), {})
        for number, record in records:
            with blame(f"{path}, line {number}", "not a label", KeyError, TypeError):
                if "unlabelled" in record:
                    labels.unlabelled[record["id"]] = record["unlabelled"]
                else:
                    labels.by_id[record["id"]] = Label(**record["label"])
        return labels
