"""Labelled documents, and the JSON lines that they come in."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from curriculum_pipeline.classifier.rubric import Rubric
from curriculum_pipeline.corpus.jsonl import read_records
from curriculum_pipeline.errors import UserError
from curriculum_pipeline.ragged import Array

MIN_DOCUMENTS = 20
FLAGS = {"true": True, "1": True, "1.0": True, "false": False, "0": False, "0.0": False}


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


def read_labels(paths: Sequence[Path], rubric: Rubric, text_field: str = "text") -> Labels:
    texts, scores, junk, sources = [], [], [], []
    unflagged = None
    for path in paths:
        for number, record in read_records(path):
            place = f"{path}, line {number}"
            texts.append(_text(record, text_field, place))
            scores.append(_score(record, rubric, place))
            sources.append(None if record.get("source") is None else _well_formed(str(record["source"])))
            if rubric.junk and record.get("junk") is not None:
                junk.append(_flag(record["junk"], place))
            else:
                unflagged = unflagged or place
    if junk and unflagged:
        raise UserError(f"{unflagged}: has no `junk`, though other lines do. Give it on every line or on none.")
    labels = Labels(texts, np.array(scores), np.array(junk) if junk else None, sources if any(sources) else None)
    if problem := labels.shortfall():
        raise UserError(f"{', '.join(map(str, paths))}: {problem}")
    return labels


def _text(record: dict[str, Any], field: str, place: str) -> str:
    if field not in record:
        raise UserError(f"{place}: has no `{field}`, only {list(record)}. Name the text's field with --text-field.")
    if not isinstance(record[field], str):
        raise UserError(f"{place}: `{field}` is {record[field]!r:.40}, not text.")
    return _well_formed(record[field])


def _well_formed(text: str) -> str:
    """JSON can spell half of a surrogate pair, which UTF-8 cannot."""
    return text.encode(errors="replace").decode()


def _score(record: dict[str, Any], rubric: Rubric, place: str) -> float:
    field = rubric.name if rubric.name in record else "label"
    if field not in record:
        raise UserError(f"{place}: has no score. Put it in `{rubric.name}` or `label`.")
    try:
        score = float(str(record[field]).removeprefix("__label__"))
    except ValueError:
        score = math.nan
    if not rubric.low <= score <= rubric.high:
        raise UserError(
            f"{place}: `{field}` is {record[field]!r:.40}, not a number from {rubric.low} to {rubric.high}."
        )
    return score


def _flag(value: object, place: str) -> bool:
    if (flag := FLAGS.get(str(value).lower())) is None:
        raise UserError(f"{place}: `junk` is {value!r:.40}, not true or false.")
    return flag
