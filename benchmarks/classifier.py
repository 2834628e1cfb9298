"""Measure the classifier: `accuracy` by cross-validation, with the whole fit inside each fold, or `speed`."""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from curriculum_pipeline.classifier.evaluate import breakdown, table
from curriculum_pipeline.classifier.labels import Labels, read_labels
from curriculum_pipeline.classifier.model import BUNDLED, Classifier
from curriculum_pipeline.classifier.rubric import Rubric
from curriculum_pipeline.classifier.train import fit, folds, predict_texts
from curriculum_pipeline.ragged import Ragged
from curriculum_pipeline.signals import measure

FOLDS = 5
SEED = 42


def accuracy(labels: Labels, rubric: Rubric) -> None:
    fold_of = folds(labels.texts, FOLDS, SEED)
    scores, junk = np.zeros((2, len(labels)))
    for fold in range(FOLDS):
        held = np.flatnonzero(fold_of == fold)
        model = fit(labels.take(np.flatnonzero(fold_of != fold)), rubric, SEED)
        scores[held], chances = predict_texts(model, labels.take(held).texts)
        junk[held] = 0 if chances is None else chances
    print(table(breakdown(labels, scores, junk)))


def speed(labels: Labels) -> None:
    print(f"load: {1e3 * median_seconds(lambda: Classifier.load(BUNDLED)):.1f} ms")
    model = Classifier.load(BUNDLED)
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
    parser.add_argument("what", choices=["accuracy", "speed"])
    parser.add_argument("labels", nargs="+", type=Path)
    arguments = parser.parse_args()
    rubric = Rubric.load()
    labels = read_labels(arguments.labels, rubric)
    if arguments.what == "accuracy":
        accuracy(labels, rubric)
    else:
        speed(labels)


if __name__ == "__main__":
    main()
