"""The labeler's prompt, evolved towards the teacher and then tested on documents that the search never saw."""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel

from curriculum_pipeline.classifier.rubric import Rubric
from curriculum_pipeline.errors import UserError, blame
from curriculum_pipeline.labeling.agreement import compare
from curriculum_pipeline.labeling.budget import Budget
from curriculum_pipeline.labeling.client import connect
from curriculum_pipeline.labeling.endpoint import Labeler, Teacher
from curriculum_pipeline.labeling.judge import Judge
from curriculum_pipeline.labeling.labels import LabelSet
from curriculum_pipeline.labeling.limits import SearchSettings
from curriculum_pipeline.labeling.prompts import Document, excerpt, starting_prompt, tidy
from curriculum_pipeline.labeling.search import Candidate, Search
from curriculum_pipeline.labeling.store import AnswerStore
from curriculum_pipeline.storage.files import write_bytes
from curriculum_pipeline.storage.records import read_record


class Evolution(BaseModel):
    version: Literal[1] = 1
    prompt: str
    """The best on the validation split. The test split has no say in the choice."""
    rubric: Rubric
    labeler: str
    candidates: list[Candidate]
    before: dict[str, Any]
    after: dict[str, Any]
    """Agreement with the teacher on the test split, as `compare` gives it."""

    def __str__(self) -> str:
        kept = "the starting prompt" if self.prompt == self.candidates[0].prompt else "an evolved prompt"
        return f"{kept} of {len(self.prompt):,} characters; rewrites tried: {len(self.candidates) - 1}"

    def save(self, path: Path) -> None:
        with blame(path, "cannot write it", OSError):
            write_bytes(path, self.model_dump_json(indent=2).encode())

    @classmethod
    def load(cls, path: Path) -> Self:
        return read_record(cls, path, "cannot read it as an evolved prompt of format 1")


def evolve_prompt(
    train: Sequence[Document],
    validation: Sequence[Document],
    test: Sequence[Document],
    teacher_labels: LabelSet,
    labeler: Labeler,
    reflection: Teacher,
    store: AnswerStore,
    budget: Budget,
    settings: SearchSettings,
    start: str | None = None,
) -> Evolution:
    """With `settings.rounds` at 0, only test the starting prompt: `start`, or else the rubric."""
    rubric = teacher_labels.rubric
    start = first_prompt(start, rubric, settings)
    test = _labelled("test", test, teacher_labels)
    # A prompt that GEPA starts from may fail often, as long as the one it ends with does not.
    lenient = labeler.model_copy(update={"max_failed": 1.0})
    with connect(labeler, store, budget) as client, connect(reflection, store, budget) as reflector:
        before = Judge(lenient, rubric, start).label(client, test)
        prompt = start
        candidates = [Candidate(prompt=start, parent=None, outcome="start", train_score=None, validation_score=None)]
        if settings.rounds:
            train = _labelled("train", train, teacher_labels, held_out=[*test, *validation])
            validation = _labelled("validation", validation, teacher_labels, held_out=test)
            validation = random.Random(settings.seed).sample(validation, min(len(validation), settings.max_validation))
            search = Search(client, reflector, rubric, settings)
            prompt, candidates = search.run(start, teacher_labels.pair(train), teacher_labels.pair(validation))
        after = Judge(labeler, rubric, prompt).label(client, test)
    return Evolution(
        prompt=prompt,
        rubric=rubric,
        labeler=labeler.model,
        candidates=candidates,
        before=compare(before, teacher_labels, test),
        after=compare(after, teacher_labels, test),
    )


def first_prompt(given: str | None, rubric: Rubric, settings: SearchSettings) -> str:
    prompt = tidy(given or "") or starting_prompt(rubric)
    if len(prompt) > settings.max_prompt_chars:
        raise UserError(
            f"The starting prompt has {len(prompt):,} characters, and the cap is {settings.max_prompt_chars:,}. "
            "Shorten the rubric or the prompt, or raise --max-prompt-chars."
        )
    return prompt


def _labelled(
    split: str, documents: Sequence[Document], labels: LabelSet, held_out: Sequence[Document] = ()
) -> list[Document]:
    """Two documents with one excerpt are the same to a model, so such a twin of a held-out one is dropped."""
    hidden = {excerpt(text) for _, text in held_out}
    kept = [(doc_id, text) for doc_id, text in documents if doc_id in labels.by_id and excerpt(text) not in hidden]
    if not kept:
        raise UserError(f"The {split} split has no labelled document of its own. Label a larger sample.")
    return kept
