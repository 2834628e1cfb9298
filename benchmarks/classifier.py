"""Measure the classifier: `accuracy` by cross-validation, with the whole fit inside each fold; that of a --model on
`unseen` labels; or its `speed`.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from curriculum_pipeline.classifier.describing import class_table, table
from curriculum_pipeline.classifier.evaluate import breakdown, class_agreement
from curriculum_pipeline.classifier.labels import Labels, read_labels
from curriculum_pipeline.classifier.model import BUNDLED, Classifier
from curriculum_pipeline.classifier.rubric import Rubric
from curriculum_pipeline.classifier.train import fit, fit_graded, folds, predict_texts
from curriculum_pipeline.ragged import Ragged
from curriculum_pipeline.signals import measure

FOLDS = 5
SEED = 42


def accuracy(labels: Labels, rubric: Rubric, ngrams: bool) -> None:
    fold_of = folds(labels.texts, FOLDS, SEED)
    scores, junk = np.zeros((2, len(labels)))
    for fold in range(FOLDS):
        held = np.flatnonzero(fold_of == fold)
        seen = labels.take(np.flatnonzero(fold_of != fold))
        model = fit_graded(seen, rubric, SEED, ngrams) if rubric.graded else fit(seen, rubric, SEED)
        scores[held], chances = predict_texts(model, labels.take(held).texts)
        junk[held] = 0 if chances is None else chances
    report(labels, rubric, scores, junk)


def report(labels: Labels, rubric: Rubric, scores: np.ndarray, junk: np.ndarray | None) -> None:
    print(table(breakdown(labels, scores, junk)))
    if rubric.graded:
        print(class_table(class_agreement(labels.scores, scores, rubric)))


def speed(labels: Labels, path: Path) -> None:
    print(f"load: {1e3 * median_seconds(lambda: Classifier.load(path)):.1f} ms")
    model = Classifier.load(path)
    texts = Ragged.from_texts(labels.texts)
    tokens, signals = model.tokenizer.encode(texts), measure(texts)
    seconds, size = median_seconds(lambda: model.predict(tokens, signals)), len(texts.values)
    print(
        f"predict: {size / seconds / 1e6:,.0f} MB/s, {1e6 * seconds / len(texts):.2f} us a document"
        f" ({len(texts):,} documents of {size / len(texts) / 1e3:.1f} KB)"
    )


def median_seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(51):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["accuracy", "unseen", "speed"])
    parser.add_argument("labels", nargs="+", type=Path)
    parser.add_argument("--rubric", default="learnability")
    parser.add_argument("--char-ngrams", action="store_true")
    parser.add_argument("--model", type=Path, default=BUNDLED)
    arguments = parser.parse_args()
    model = Classifier.load(arguments.model)
    rubric = Rubric.load(arguments.rubric) if arguments.what == "accuracy" else model.rubric
    labels = read_labels(arguments.labels, rubric)
    if arguments.what == "accuracy":
        accuracy(labels, rubric, arguments.char_ngrams)
    elif arguments.what == "unseen":
        report(labels, rubric, *predict_texts(model, labels.texts))
    else:
        speed(labels, arguments.model)


if __name__ == "__main__":
    main()
