import numpy as np
import pytest

from curriculum_pipeline.classifier import pretrained
from curriculum_pipeline.classifier.exponential import sigmoid
from curriculum_pipeline.classifier.folding import PREFIX, FastText
from curriculum_pipeline.classifier.labels import Labels, read_labels
from curriculum_pipeline.classifier.pooling import WIDTH, distinct_tokens, excerpt
from curriculum_pipeline.classifier.rows import JUNK_LOG_ODDS, LEVEL_LOGITS, LEVELS, fasttext_outputs, sums_of
from curriculum_pipeline.ragged import Ragged


@pytest.fixture(params=["invented", "real"])
def labels(request, invent, rubric):
    if request.param == "real":
        path = request.getfixturevalue("shared") / "learnability" / "labels.jsonl.gz"
        return read_labels([path], rubric).take(np.arange(800))
    made = invent(400)
    # No document has level 7, and the last two hold nothing and fastText's own markers.
    scores = np.where(np.rint(made.scores) == 7, 8, made.scores)
    return Labels([*made.texts[:-2], "", "a </s> __label__3\nb"], scores, made.junk)


def test_folded_probabilities_are_fasttexts_own(labels, tmp_path):
    tokens = pretrained.tokenizer().encode(Ragged.from_texts(labels.texts))
    words = distinct_tokens(excerpt(tokens), tokens).near
    fasttext, seen = FastText(words, tmp_path), np.arange(len(labels) - 100)
    of_levels = fasttext.train(seen, np.rint(labels.scores).astype(int), 1)
    of_junk = fasttext.train(seen, labels.junk.astype(int), 1)
    rows = np.zeros((pretrained.tokenizer().size + 1, WIDTH), np.float32)
    rows[:, LEVEL_LOGITS] = fasttext.fold(of_levels, LEVELS)
    rows[:, JUNK_LOG_ODDS] = np.diff(fasttext.fold(of_junk, 2))[:, 0]

    def own(model, classes):
        answers = (dict(zip(*model.predict(fasttext.line(row), k=-1), strict=True)) for row in range(len(labels)))
        return np.array([[answer.get(f"{PREFIX}{name}", 0) for name in range(classes)] for answer in answers])

    levels, junk = fasttext_outputs(*sums_of(rows, words))
    assert levels.std(1).max() > 0.05, "a model that learned nothing would prove nothing"
    assert np.abs(levels.T - own(of_levels, LEVELS)).max() < 1e-4
    assert np.abs(sigmoid(junk) - own(of_junk, 2)[:, 1]).max() < 1e-4
