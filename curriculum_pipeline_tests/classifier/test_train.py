import dataclasses

import numpy as np
import pytest

from curriculum_pipeline.classifier import train as training
from curriculum_pipeline.classifier.describing import describe
from curriculum_pipeline.classifier.evaluate import agreement
from curriculum_pipeline.classifier.labels import Labels
from curriculum_pipeline.classifier.model import Classifier
from curriculum_pipeline.classifier.rubric import Rubric
from curriculum_pipeline.classifier.train import fit, folds, predict_texts, train
from curriculum_pipeline.errors import UserError


def test_a_saved_model_judges_new_documents(invent, rubric, tmp_path):
    train(invent(200), rubric).save(tmp_path / "model")
    model, new = Classifier.load(tmp_path / "model"), invent(200, seed=1)
    figures = agreement(new, *predict_texts(model, new.texts))
    assert figures["spearman"] > 0.9
    assert figures["mean_absolute_error"] < 1
    assert figures["junk_precision"] > 0.95 and figures["junk_recall"] > 0.95
    assert model.card["held_out"]["documents"] == 40
    assert "200 documents, 40 of them junk" in describe(model.card)
    assert "fitted again on all documents" in describe(model.card)


def test_the_reported_accuracy_is_not_flattered_by_copies(rubric):
    rng = np.random.default_rng(0)
    texts = [" ".join(map(str, rng.integers(900, size=12))) for _ in range(200)]
    noise = Labels(texts * 3, np.tile(rng.integers(11, size=200), 3))
    assert train(noise, rubric).card["held_out"]["spearman"] < 0.4


def test_the_seed_decides_the_split_and_copies_stay_together():
    texts = [str(number) for number in range(100)]
    dealt = folds(texts * 2, 5, 1)
    assert np.array_equal(dealt[:100], dealt[100:])
    assert np.bincount(dealt).tolist() == [40] * 5
    assert not np.array_equal(dealt, folds(texts * 2, 5, 2))


def test_the_same_labels_and_seed_give_the_same_bytes(invent, rubric, tmp_path):
    for name in "ab":
        fit(invent(20), rubric, -7).save(tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_another_scale_and_many_labels(invent, monkeypatch):
    monkeypatch.setattr(training, "HEAD_DOCUMENTS", 50)
    monkeypatch.setattr(training, "CHUNK", 64)
    rubric = Rubric(name="density", low=20, high=100, easy_end="low", junk=False, instructions="How dense is it?")
    old, new = invent(300), invent(100, seed=1)
    model = fit(dataclasses.replace(old, scores=100 - 8 * old.scores), rubric)
    scores, junk = predict_texts(model, new.texts)
    assert junk is None
    assert np.abs(scores - (100 - 8 * new.scores)).mean() < 8


@pytest.mark.parametrize("junk", [None, np.zeros(20, bool)])
def test_without_examples_of_junk_the_model_says_that_it_cannot_judge_it(rubric, junk):
    # No text has a word, so Flesch and MTLD are never defined, and one fold holds the only high score.
    labels = Labels(["!" * count for count in range(20)], np.array([9] + [1] * 19), junk)
    model = fit(labels, rubric)
    scores, chances = predict_texts(model, ["A new text.", ""])
    assert np.isfinite(scores).all()
    assert chances is None and not model.rubric.junk
    assert "does not judge junk" in describe(model.card)


def test_labels_made_in_code_are_checked_too(invent, rubric):
    with pytest.raises(UserError, match="at least 20"):
        fit(invent(5), rubric)
    with pytest.raises(UserError, match="from 0 to 10"):
        train(dataclasses.replace(invent(30), scores=np.arange(30)), rubric)
