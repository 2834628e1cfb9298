"""A supervised fastText model from elsewhere. A document's score is the probability of one of its labels."""

import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from curriculum_pipeline.classifier.fasttext_file import PREFIX, labels_in
from curriculum_pipeline.classifier.rubric import Rubric
from curriculum_pipeline.errors import UserError, blame
from curriculum_pipeline.ragged import Array, Ragged
from curriculum_pipeline.tokenizer import Tokenizer

LABELS_SHOWN = 12
# fastText stops reading at the word `</s>`. These are the characters at which it splits words.
END_OF_LINE = re.compile(r"</s>(?<![^ \r\t\v\f\0]</s>)(?![^ \r\t\v\f\0])")


class FastTextModel:
    has_labels = False

    def __init__(self, path: Path, label: str | None, tokenizer: Tokenizer) -> None:
        """`tokenizer` only carries the text, so it must decode to exactly what it encoded."""
        self.path, self.tokenizer = path, tokenizer
        self.label = _find(label, labels_in(path), path)
        self.card = {"fasttext_label": self.label}
        self.rubric = Rubric(
            name="probability",
            low=0,
            high=1,
            easy_end="high",
            junk=False,
            instructions=f"The probability that a fastText model gives to {self.label}.",
        )

    def predict(self, tokens: Ragged, signals: Mapping[str, Array]) -> tuple[Array, None]:
        with blame(self.path, "fastText cannot use this model", RuntimeError, ValueError, MemoryError):
            chances = np.fromiter(map(self._chance, self.tokenizer.decode(tokens).texts()), np.float32, len(tokens))
        return chances.clip(0, 1), None  # fastText adds 1e-5 to each.

    def _chance(self, text: str) -> float:
        line = END_OF_LINE.sub("", text.replace("\n", " "))
        labels, chances = self._model.predict(line, k=-1, on_unicode_error="replace")
        # A hierarchical softmax leaves out the labels that it has ruled out.
        return chances[labels.index(self.label)] if self.label in labels else 0

    @cached_property
    def _model(self) -> Any:
        """Loaded only in the processes that score, since it may take gigabytes."""
        import fasttext

        return fasttext.load_model(str(self.path))


def _find(label: str | None, labels: list[str], path: Path) -> str:
    for spelling in () if label is None else (label, PREFIX + label):
        if spelling in labels:
            return spelling
    known = ", ".join(name.removeprefix(PREFIX) for name in labels[:LABELS_SHOWN])
    known += f" and {len(labels) - LABELS_SHOWN:,} more" * (len(labels) > LABELS_SHOWN)
    problem = "is a fastText model" if label is None else f"has no label `{label}`"
    raise UserError(f"{path}: {problem}. Name the label to score by with --model-label: {known}.")
