"""Training within a time budget.

A clock would make the model depend on the machine and its load. So the budget is turned into a number of fits
beforehand, from the number of documents alone, and the same labels always give the same bytes.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, overload

import numpy as np
import pyarrow as pa

from curriculum_pipeline.classifier.evaluate import agreement
from curriculum_pipeline.classifier.labels import Labels
from curriculum_pipeline.classifier.model import Classifier
from curriculum_pipeline.classifier.rubric import Rubric
from curriculum_pipeline.classifier.train import CHUNK, USUAL, Recipe, fit, predict_texts

# Raise it whenever the same labels would give another model.
VERSION = 1
# The first is that of `curriculum train`. Noisier labels want a stronger penalty and a lower rate.
RECIPES = (USUAL, Recipe(0.2, 4), Recipe(0.5, 0.4), Recipe(0.1, 12), Recipe(0.2, 1.2))
# Allowances for one fit on one core, with documents of 4 KB. On 500,000 an AMD EPYC takes 70% of this.
FIT_SECONDS, SECONDS_PER_DOCUMENT = 30, 0.0006
# A choice made on fewer validation documents would be chance.
FEWEST_TO_CHOOSE = 100


class PackedTexts(Sequence[str]):
    """Texts as UTF-8. A Python string takes two or four bytes a letter as soon as it holds one curly quote."""

    def __init__(self, chunks: list[pa.Array]) -> None:
        self._texts = pa.chunked_array(chunks, pa.large_string())

    def __len__(self) -> int:
        return len(self._texts)

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> list[str]: ...
    def __getitem__(self, index: int | slice) -> str | list[str]:
        return self._texts[index].to_pylist() if isinstance(index, slice) else self._texts[index].as_py()

    def __iter__(self) -> Iterator[str]:
        for start in range(0, len(self), CHUNK):
            yield from self[start : start + CHUNK]


def join(parts: Iterable[Labels]) -> Labels:
    texts, scores, junk = [], [], []
    for part in parts:
        texts.append(pa.array(part.texts, pa.large_string()))
        scores.append(part.scores)
        junk.append(part.junk)
    known = [flags for flags in junk if flags is not None]
    return Labels(
        PackedTexts(texts), np.concatenate(scores), np.concatenate(known) if len(known) == len(junk) else None
    )


def planned_fits(documents: int, validation: int, minutes: float) -> int:
    affordable = int(60 * minutes / (FIT_SECONDS + SECONDS_PER_DOCUMENT * documents))
    return max(1, min(affordable, len(RECIPES))) if validation >= FEWEST_TO_CHOOSE else 1


def judge(model: Classifier, labels: Labels) -> dict[str, Any]:
    return agreement(labels, *predict_texts(model, labels.texts))


def merit(figures: dict[str, Any]) -> tuple[float, float]:
    """An order needs ranks, so Spearman decides. Where it is equal or undefined, the mean error does."""
    return -np.inf if figures["spearman"] is None else figures["spearman"], -figures["mean_absolute_error"]


def tune(
    labels: Labels, validation: Labels, rubric: Rubric, seed: int, minutes: float, say: Callable[[str], object]
) -> Classifier:
    """The best on the validation documents, with every trial in its card."""
    recipes = RECIPES[: planned_fits(len(labels), len(validation), minutes)]
    models, figures = [], []
    for number, recipe in enumerate(recipes, 1):
        say(f"classifier: fit {number} of {len(recipes)}, on {len(labels):,} documents")
        models.append(fit(labels, rubric, seed, recipe))
        figures.append(judge(models[-1], validation))
    best = max(range(len(recipes)), key=lambda number: merit(figures[number]))
    trials = [{"recipe": recipe._asdict(), "validation": found} for recipe, found in zip(recipes, figures, strict=True)]
    return replace(models[best], card=models[best].card | {"tuning": {"chosen": best, "trials": trials}})
