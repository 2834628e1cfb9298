"""Drawing the sample. A document's chance and its split come from its text, never from its place."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from curriculum_pipeline.classifier.labels import MIN_DOCUMENTS
from curriculum_pipeline.config import BuildSettings
from curriculum_pipeline.distillation.sample import PARTS, SPLITS, About, Row, Sample
from curriculum_pipeline.distillation.settings import TEACHER_DOCUMENTS, DistillSettings
from curriculum_pipeline.distillation.survey import Found, Survey, fingerprints
from curriculum_pipeline.draws import draw
from curriculum_pipeline.errors import UserError
from curriculum_pipeline.labeling.prompts import Document
from curriculum_pipeline.ragged import Array
from curriculum_pipeline.stages.corpus import Corpus
from curriculum_pipeline.stages.pinned import SHIPPED
from curriculum_pipeline.stages.tools import Tools
from curriculum_pipeline.storage import key_of
from curriculum_pipeline.workers import Workers

# Raise it whenever the same corpus and settings would give another sample.
VERSION = 1
# Validation and test each take one in so many of the teacher's documents.
HELD_BACK = 5
# A part is large enough that one bad reply does not fail it.
SMALLEST_PART = 1000
CORPUS_SETTINGS = {"inputs", "text_field", "input_tokenizer", "end_of_text", "val", "holdout", "seed"}


class Drawing:
    """`supplied` are documents that the user has labelled, which take the place of the teacher's share of the draw."""

    def __init__(self, settings: DistillSettings, supplied: Sequence[Document], folder: Path, workers: Workers) -> None:
        self._settings, self._supplied, self._workers = settings, supplied, workers
        self._labeler_documents = settings.labeler_documents if settings.asks_labeler else 0
        read = BuildSettings(
            **settings.model_dump(include=CORPUS_SETTINGS | {"skip_bad_records"}), out=folder, model=Path(SHIPPED.name)
        )
        self._corpus = Corpus(read, Tools(read), workers)
        self.files = [key_of(source.stamp) for source in self._corpus.training]
        self.key = key_of(
            (VERSION, settings.model_dump(include=CORPUS_SETTINGS - {"inputs", "val"})),
            [source.stamp for source in self._corpus.validation],
            (settings.teacher_documents, self._labeler_documents, [doc_id for doc_id, _ in supplied]),
        )

    def files_added_since(self, sample: Sample) -> int | None:
        """None if anything else has changed."""
        if sample.about.settings != self.key or not set(sample.about.files) <= set(self.files):
            return None
        return len(self.files) - len(sample.about.files)

    def write(self, path: Path) -> None:
        survey = Survey(self._corpus, self._workers)
        taught, taken = self._from_supplied() if self._supplied else self._from_corpus(survey)
        pool = survey.find(len(taken) + self._labeler_documents if self._labeler_documents else 0)
        pool = self._first(pool.take(~np.isin(pool.fingerprints, taken)), self._labeler_documents)
        self._require_enough(taught, len(pool.rows))
        about = About(settings=self.key, files=self.files, share_read=survey.share_read)

        def groups() -> Iterator[list[Row]]:
            yield taught
            parts, done = min(len(PARTS), max(1, len(pool.rows) // SMALLEST_PART)), 0
            for _, source, texts in survey.texts(pool):
                numbers = np.arange(done, done := done + len(texts)) * parts // len(pool.rows)
                yield [Row(key_of(text), PARTS[n], source, text) for n, text in zip(numbers, texts, strict=True)]

        Sample.write(path, about, groups())

    def _from_corpus(self, survey: Survey) -> tuple[list[Row], Array]:
        """These do not depend on the labeler's count, so changing that asks the teacher nothing new."""
        if count := self._settings.teacher_documents:
            found = survey.find(count)
        else:
            found = survey.find(2 * TEACHER_DOCUMENTS)
            count = min(TEACHER_DOCUMENTS, len(found.rows) // (2 if self._labeler_documents else 1))
        chosen = self._first(found, count)
        placed = {
            index: (source, text)
            for indices, source, texts in survey.texts(chosen)
            for index, text in zip(indices, texts, strict=True)
        }
        return _split([placed[index] for index in sorted(placed)], chosen.fingerprints), chosen.fingerprints

    def _from_supplied(self) -> tuple[list[Row], Array]:
        prints, rows = np.unique(fingerprints([text for _, text in self._supplied]), return_index=True)
        chosen = self._first(Found(prints, rows, rows), self._settings.teacher_documents or len(rows))
        return _split(
            [("supplied", self._supplied[row][1]) for row in chosen.rows], chosen.fingerprints
        ), chosen.fingerprints

    def _first(self, found: Found, count: int) -> Found:
        return found.take(draw(found.fingerprints, self._settings.seed, "distil").argsort()[:count])

    def _require_enough(self, taught: list[Row], pool: int) -> None:
        to_train_on = sum(row.split == "train" for row in taught) + pool
        if len(taught) < HELD_BACK or (to_train_on < MIN_DOCUMENTS and not self._settings.labeler_labels):
            raise UserError(
                f"{', '.join(map(str, self._settings.inputs))}: the sample has {len(taught)} different documents for "
                f"the teacher and leaves {to_train_on} to train on, where {HELD_BACK} and {MIN_DOCUMENTS} are the "
                "least. Give more text, or raise --teacher-documents."
            )


def _split(documents: list[tuple[str, str]], prints: Array) -> list[Row]:
    """The seed has no say, so a text that one distillation trained on is seldom another's validation document."""
    ranks, held = draw(prints, 0, "split").argsort().argsort(), len(prints) // HELD_BACK
    splits = np.digitize(ranks, [len(prints) - 2 * held, len(prints) - held])
    return [Row(key_of(text), SPLITS[n], source, text) for (source, text), n in zip(documents, splits, strict=True)]
