"""Train fastText with token ids as its words, and fold its two matrices into one row of logits per token."""

from pathlib import Path
from typing import Any

import fasttext
import numpy as np

from curriculum_pipeline.classifier import pretrained
from curriculum_pipeline.classifier.fasttext_file import PREFIX
from curriculum_pipeline.ragged import Array, Ragged

DIMENSIONS = 32
# Smaller starting vectors leave more for the labels to decide.
VECTOR_SCALE = 0.2
LEARNING_RATE = 0.5
MIN_EPOCHS, MAX_EPOCHS, UPDATES = 2, 12, 300_000
# The logit of a class that no training document has.
ABSENT = -30.0


def epochs_for(documents: int) -> int:
    return min(MAX_EPOCHS, max(MIN_EPOCHS, UPDATES // documents))


class FastText:
    """Trains on chosen documents of one collection. fastText reads only files, which go in `folder`."""

    def __init__(self, words: Ragged, folder: Path, learning_rate: float = LEARNING_RATE) -> None:
        self._words, self._learning_rate = words, learning_rate
        self._examples, self._vectors = folder / "examples.txt", folder / "vectors.txt"
        # The last row is the end of line's. Left out, it would start from whatever fastText's memory held.
        self._start = np.pad(pretrained.vectors()[:, :DIMENSIONS] * VECTOR_SCALE, ((0, 1), (0, 0)))
        self._names = np.array([*map(str, range(len(self._start) - 1)), fasttext.EOS], object)
        # A token that occurs nowhere keeps its starting vector, so fastText is spared reading it.
        occurs = self._names == fasttext.EOS
        occurs[words.values] = True
        np.savetxt(
            self._vectors,
            np.column_stack([self._names[occurs], self._start[occurs]]),
            ["%s"] + ["%.4g"] * DIMENSIONS,
            header=f"{occurs.sum()} {DIMENSIONS}",
            comments="",
        )

    def line(self, document: int) -> str:
        start, stop = self._words.offsets[document : document + 2]
        return " ".join(self._names[self._words.values[start:stop]].tolist())

    def train(self, documents: Array, classes: Array, seed: int) -> Any:
        """`classes` covers the whole collection. Only one thread gives the same model every time."""
        with self._examples.open("w") as examples:
            examples.writelines(f"{PREFIX}{classes[document]} {self.line(document)}\n" for document in documents)
        return fasttext.train_supervised(
            str(self._examples),
            pretrainedVectors=str(self._vectors),
            dim=DIMENSIONS,
            lr=self._learning_rate,
            epoch=epochs_for(len(documents)),
            seed=seed,
            thread=1,
            verbose=0,
        )

    def fold(self, model: Any, classes: int) -> Array:
        """A document's logits are the mean of its tokens' rows and the last row."""
        inputs = self._start.copy()
        inputs[[-1 if word == fasttext.EOS else int(word) for word in model.words]] = model.get_input_matrix()
        logits = np.full((len(inputs), classes), ABSENT, np.float32)
        logits[:, [int(label.removeprefix(PREFIX)) for label in model.labels]] = inputs @ model.get_output_matrix().T
        return logits
