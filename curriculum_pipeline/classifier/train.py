"""From labels to a classifier. The same labels and seed give the same bytes."""

import dataclasses
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import xxhash
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from curriculum_pipeline.classifier import pretrained
from curriculum_pipeline.classifier.bags import openings
from curriculum_pipeline.classifier.evaluate import breakdown, class_agreement
from curriculum_pipeline.classifier.folding import DIMENSIONS, LEARNING_RATE, FastText, epochs_for
from curriculum_pipeline.classifier.head import Head
from curriculum_pipeline.classifier.labels import Labels
from curriculum_pipeline.classifier.model import Classifier
from curriculum_pipeline.classifier.pooling import (
    HORIZON,
    MIDDLE,
    OPENING,
    WIDTH,
    DistinctTokens,
    distinct_tokens,
    excerpt,
)
from curriculum_pipeline.classifier.quality import fit_quality
from curriculum_pipeline.classifier.ridge import PENALTY, ridge_weights
from curriculum_pipeline.classifier.rows import (
    JUNK_LOG_ODDS,
    LEVEL_LOGITS,
    LEVELS,
    NEAR_JUNK,
    NEAR_SCORE,
    OPINIONS,
    WIDE_JUNK,
    WIDE_SCORE,
    opinions,
)
from curriculum_pipeline.classifier.rubric import Rubric
from curriculum_pipeline.classifier.surface import STATISTICS, statistics, traits_of
from curriculum_pipeline.errors import UserError
from curriculum_pipeline.ragged import Array, Ragged
from curriculum_pipeline.signals import measure

FOLDS = 5
# The head has few parameters, so with many labels one fold gives it enough.
HEAD_DOCUMENTS = 20_000
EMPHASIS = np.array([1, 1, 2, 2, 1.5, 1.5] + [1] * STATISTICS, np.float32)
CHUNK = 4096


class Recipe(NamedTuple):
    """What a distillation may tune."""

    learning_rate: float = LEARNING_RATE  # Of fastText.
    penalty: float = PENALTY  # Of the ridge regressions.


USUAL = Recipe()


def train(labels: Labels, rubric: Rubric, seed: int = 42, ngrams: bool = False) -> Classifier:
    """Measure a model on a fifth of the labels that it has not seen, then fit the final one on all of them."""
    _check(labels, rubric)
    fit_to = partial(fit_graded, ngrams=ngrams) if rubric.graded else _fit
    held = folds(labels.texts, FOLDS, seed) == 0
    trial = fit_to(labels.take(np.flatnonzero(~held)), rubric, seed)
    unseen = labels.take(np.flatnonzero(held))
    scores, junk = predict_texts(trial, unseen.texts)
    figures = breakdown(unseen, scores, junk) | (
        class_agreement(unseen.scores, scores, rubric) if rubric.graded else {}
    )
    model = fit_to(labels, rubric, seed)
    return dataclasses.replace(model, card=model.card | {"held_out": figures, "refitted": True})


def fit_graded(labels: Labels, rubric: Rubric, seed: int = 42, ngrams: bool = False) -> Classifier:
    """Train a quality model on all of `labels`, with character n-grams too if asked."""
    chunks, surface = [], []
    for texts in _chunks(labels.texts):
        tokens = pretrained.tokenizer().encode(texts)
        chunks.append(openings(tokens))
        surface.append(_look(texts, tokens)[1])
    fold_of = folds(labels.texts, FOLDS, seed + 1)
    with threadpool_limits(1):
        rows, head, grading = fit_quality(chunks, np.vstack(surface), labels.scores, fold_of, rubric, seed, ngrams)
    card = {"data": _data(labels, None), "settings": {"seed": seed, "char_ngrams": ngrams}, "notes": []}
    return Classifier(rubric, pretrained.tokenizer(), card, rows, _traits(), head, grading)


def fit(labels: Labels, rubric: Rubric, seed: int = 42, recipe: Recipe = USUAL) -> Classifier:
    """Train on all of `labels`. Unless they show both junk and other text, the model's rubric has no junk."""
    _check(labels, rubric)
    return _fit(labels, rubric, seed, recipe)


def folds(texts: Sequence[str], count: int, seed: int) -> Array:
    """Deal texts into `count` folds of even size, with all copies of a text in the same one."""
    hashes = np.array([xxhash.xxh3_64_intdigest(text.encode(), seed % (1 << 64)) for text in texts], np.uint64)
    return np.unique(hashes, return_inverse=True)[1] % count


def predict_texts(model: Classifier, texts: Sequence[str]) -> tuple[Array, Array | None]:
    scores, junk = zip(
        *(model.predict(model.tokenizer.encode(chunk), measure(chunk)) for chunk in _chunks(texts)), strict=True
    )
    return np.concatenate(scores), np.concatenate(junk) if model.rubric.junk else None


def _check(labels: Labels, rubric: Rubric) -> None:
    if problem := labels.shortfall():
        raise UserError(f"The labels: {problem}")
    if not rubric.low <= labels.scores.min() <= labels.scores.max() <= rubric.high:
        raise UserError(f"The labels: every score must be a number from {rubric.low} to {rubric.high}.")


def _fit(labels: Labels, rubric: Rubric, seed: int, recipe: Recipe = USUAL) -> Classifier:
    junk = labels.junk.astype(int) if rubric.junk and labels.junk is not None else None
    notes = []
    if rubric.junk and (junk is None or junk.min() == junk.max()):
        junk, rubric = None, rubric.model_copy(update={"junk": False})
        notes.append("The labels do not show both junk and other text, so this model does not judge junk.")
    shares = (labels.scores - rubric.low) / (rubric.high - rubric.low)
    levels = np.rint(shares * (LEVELS - 1)).astype(int)
    words, surface = _read(labels.texts)
    rng = np.random.default_rng(seed % (1 << 64))

    # How a BLAS library splits a sum among its threads changes the rounding.
    with TemporaryDirectory() as folder, threadpool_limits(1):
        fasttext = FastText(words.near, Path(folder), recipe.learning_rate)

        def fit_rows(documents: Array) -> Array:
            documents, draw = rng.permutation(documents), int(rng.integers(1 << 30))
            rows = np.zeros((len(_traits()) + 1, WIDTH), np.float32)
            rows[:, LEVEL_LOGITS] = fasttext.fold(fasttext.train(documents, levels, draw), LEVELS)
            rows[:-1, NEAR_SCORE] = ridge_weights([words.near], documents, shares, recipe.penalty)
            rows[:-1, WIDE_SCORE] = ridge_weights(words, documents, shares, recipe.penalty)
            if junk is not None:
                rows[:, JUNK_LOG_ODDS] = np.diff(fasttext.fold(fasttext.train(documents, junk, draw), 2))[:, 0]
                rows[:-1, NEAR_JUNK] = ridge_weights([words.near], documents, junk, recipe.penalty)
                rows[:-1, WIDE_JUNK] = ridge_weights(words, documents, junk, recipe.penalty)
            return rows

        # The word models are near perfect on their own training documents. The head must learn how far to trust
        # them on others, so each opinion that it sees comes from models that were trained without that document.
        fold_of = folds(labels.texts, FOLDS, seed + 1)
        features = np.hstack([np.zeros((len(labels), OPINIONS), np.float32), surface])
        for fold in range(FOLDS):
            held, judged = fold_of == fold, fold_of <= fold
            features[held, :OPINIONS] = opinions(fit_rows(np.flatnonzero(~held)), words)[held]
            if judged.sum() >= HEAD_DOCUMENTS:
                break
        head = Head.fit(features[judged], EMPHASIS, labels.scores[judged], None if junk is None else junk[judged], rng)
        rows = fit_rows(np.arange(len(labels)))
    card = _card(labels, junk, seed, recipe) | {"notes": notes}
    return Classifier(rubric, pretrained.tokenizer(), card, rows, _traits(), head)


def _read(texts: Sequence[str]) -> tuple[DistinctTokens, Array]:
    """All that training keeps of each text: its distinct tokens and its statistics."""
    looks = (_look(chunk, pretrained.tokenizer().encode(chunk)) for chunk in _chunks(texts))
    pieces, surface = zip(*looks, strict=True)
    return DistinctTokens(*map(Ragged.join, zip(*pieces, strict=True))), np.vstack(surface)


def _look(texts: Ragged, tokens: Ragged) -> tuple[DistinctTokens, Array]:
    excerpts = excerpt(tokens)
    words = distinct_tokens(excerpts, tokens)
    return words, statistics(_traits(), excerpts, words, tokens.lengths, measure(texts))


def _chunks(texts: Sequence[str]) -> Iterator[Ragged]:
    return (Ragged.from_texts(texts[start : start + CHUNK]) for start in range(0, len(texts), CHUNK))


@cache
def _traits() -> Array:
    return traits_of(pretrained.tokenizer())


def _data(labels: Labels, junk: Array | None) -> dict[str, Any]:
    return {
        "documents": len(labels),
        "junk": None if junk is None else int(junk.sum()),
        "scores": {str(score): count for score, count in sorted(Counter(map(round, labels.scores)).items())},
        "sources": dict(Counter(filter(None, labels.sources or ())).most_common(20)),
    }


def _card(labels: Labels, junk: Array | None, seed: int, recipe: Recipe) -> dict[str, Any]:
    return {
        "data": _data(labels, junk),
        "settings": {
            "seed": seed,
            "excerpt_tokens": [OPENING, MIDDLE],
            "horizon_tokens": HORIZON,
            "fasttext": {"dim": DIMENSIONS, "lr": recipe.learning_rate, "epoch": epochs_for(len(labels))},
        },
    }
