"""Labelled documents, and the fields that they come in."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from curriculum_pipeline.classifier.label_files import EDUCATIONAL, PUBLISHED, number_in, records
from curriculum_pipeline.classifier.rubric import Rubric
from curriculum_pipeline.corpus.records import encoded
from curriculum_pipeline.errors import UserError
from curriculum_pipeline.ragged import Array
from curriculum_pipeline.storage import Place

MIN_DOCUMENTS = 20
FLAGS = dict.fromkeys(["true", "yes", "1", "1.0"], True) | dict.fromkeys(["false", "no", "0", "0.0"], False)


@dataclass(frozen=True, eq=False)
class Labels:
    texts: Sequence[str]
    scores: Array
    junk: Array | None = None
    sources: Sequence[str | None] | None = None

    def __len__(self) -> int:
        return len(self.texts)

    def take(self, rows: Array) -> Self:
        """The rows with these indices."""
        return type(self)(
            [self.texts[row] for row in rows],
            self.scores[rows],
            None if self.junk is None else self.junk[rows],
            None if self.sources is None else [self.sources[row] for row in rows],
        )

    def shortfall(self) -> str | None:
        """Why no model can be trained on these, if so."""
        if (count := len(set(map(hash, self.texts)))) < MIN_DOCUMENTS:
            return f"training needs at least {MIN_DOCUMENTS} different labelled texts, and there are {count}."
        if self.scores.min() == self.scores.max():
            return f"every document has the score {self.scores[0]:g}. Training needs at least two different scores."
        return None


def read_labels(
    paths: Sequence[Place], rubric: Rubric, text_field: str = "text", most: int | None = None, seed: int = 42
) -> Labels:
    """Of more than `most` documents, a seeded uniform sample is kept, and only it is ever in memory."""
    rows: list[tuple[Any, ...]] = []
    rng, flagged, unflagged = random.Random(seed), False, None
    for seen, (place, record) in enumerate(records(paths, rubric.name, text_field)):
        text, score = _text(record, text_field, place), _score(record, rubric, place)
        flag = _flag(record["junk"], place) if rubric.junk and record.get("junk") is not None else None
        flagged, unflagged = flagged or flag is not None, unflagged or (place if flag is None else None)
        row = (text, score, flag, None if record.get("source") is None else encoded(str(record["source"])).decode())
        if most is None or seen < most:
            rows.append(row)
        elif (slot := rng.randrange(seen + 1)) < most:
            rows[slot] = row
    if flagged and unflagged:
        raise UserError(f"{unflagged}: has no `junk`, though other lines do. Give it on every line or on none.")
    texts, scores, junk, sources = ([row[column] for row in rows] for column in range(4))
    labels = Labels(texts, np.array(scores), np.array(junk) if flagged else None, sources if any(sources) else None)
    if problem := labels.shortfall():
        raise UserError(f"{', '.join(map(str, paths))}: {problem}")
    return labels


def _text(record: dict[str, Any], field: str, place: str) -> str:
    if field not in record:
        raise UserError(f"{place}: has no `{field}`, only {list(record)}. Name the text's field with --text-field.")
    if not isinstance(record[field], str):
        raise UserError(f"{place}: `{field}` is {record[field]!r:.40}, not text.")
    return encoded(record[field]).decode()


def _score(record: dict[str, Any], rubric: Rubric, place: str) -> float:
    fields = [rubric.name, "label", *(PUBLISHED if rubric.name == EDUCATIONAL else ())]
    if not (field := next((name for name in fields if name in record), None)):
        raise UserError(f"{place}: has no score, only {list(record)}. Put it in `label`, or name its field's --rubric.")
    score = number_in(record[field])
    if field == PUBLISHED[0] and rubric.low - 1 < score < rubric.high + 1:
        score = min(max(score, rubric.low), rubric.high)
    if not rubric.low <= score <= rubric.high:
        raise UserError(
            f"{place}: `{field}` is {record[field]!r:.40}, not a number from {rubric.low} to {rubric.high}."
        )
    return score


def _flag(value: object, place: str) -> bool:
    if (flag := FLAGS.get(str(value).strip().lower())) is None:
        raise UserError(f"{place}: `junk` is {value!r:.40}, not true or false.")
    return flag
