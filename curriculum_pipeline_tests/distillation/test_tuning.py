import numpy as np
import pytest

from curriculum_pipeline.classifier.intervals import detailed_agreement
from curriculum_pipeline.classifier.labels import Labels
from curriculum_pipeline.classifier.rubric import Rubric
from curriculum_pipeline.distillation import tuning
from curriculum_pipeline_tests.distillation.world import text, truth


def labelled(numbers):
    return Labels([text(n) for n in numbers], np.array([truth(n) for n in numbers], float))


def test_the_budget_sets_the_number_of_fits():
    assert [tuning.planned_fits(500_000, 600, minutes) for minutes in (0, 10, 1000)] == [1, 1, len(tuning.RECIPES)]
    assert tuning.planned_fits(200_000, 600, 10) > 2 and tuning.planned_fits(1000, 20, 10) == 1


def test_the_best_trial_on_the_validation_documents_is_kept(monkeypatch):
    monkeypatch.setattr(tuning, "RECIPES", tuning.RECIPES[:3])
    training, validation = tuning.join([labelled(range(20)), labelled(range(20, 40))]), labelled(range(100, 200))
    model = tuning.tune(training, validation, Rubric.load(), 42, 10, print)
    tried = [trial["validation"]["spearman"] for trial in model.card["tuning"]["trials"]]
    assert len(set(tried)) == 3 and tuning.judge(model, validation)["spearman"] == max(tried)


def test_intervals_and_confusion_matrices():
    rng = np.random.default_rng(1)
    truths = rng.integers(2, 9, 400).astype(float)
    scores, junk = truths + rng.uniform(0.5, 1.49, 400), np.arange(400) < 10
    flagged = (np.arange(400) >= 2) & (np.arange(400) < 18)
    found = detailed_agreement(Labels([""] * 400, truths, junk), scores, flagged.astype(float), Rubric.load())
    assert np.trace(found["confusion"]["score"], 1) == 400 and found["confusion"]["junk"] == [[382, 8], [2, 8]]
    assert found["intervals"]["junk_recall"] == pytest.approx([0.490, 0.943], abs=1e-3)
    assert found["intervals"]["junk_precision"] == pytest.approx([0.280, 0.720], abs=1e-3)
    errors = scores - truths
    expected = errors.mean() + np.array([-1.96, 1.96]) * errors.std() / 20
    assert found["intervals"]["mean_absolute_error"] == pytest.approx(expected, abs=0.005)
    low, high = found["intervals"]["spearman"]
    assert low < found["spearman"] < high < low + 0.02
