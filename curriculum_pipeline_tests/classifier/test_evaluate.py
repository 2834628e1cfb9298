import numpy as np
import pytest

from curriculum_pipeline.classifier.describing import table
from curriculum_pipeline.classifier.evaluate import agreement, breakdown
from curriculum_pipeline.classifier.labels import Labels


def test_figures_match_a_worked_example():
    labels = Labels(list("abcd"), np.array([1, 2, 3, 4]), np.array([True, True, False, False]))
    assert agreement(labels, np.array([1, 3, 2, 6]), np.array([0.9, 0.6, 0.7, 0.1])) == pytest.approx(
        {
            "documents": 4,
            "spearman": 0.8,
            "mean_absolute_error": 1,
            "junk_average_precision": (1 + 2 / 3) / 2,
            "junk_precision": 2 / 3,
            "junk_recall": 1,
        }
    )


def test_undefined_figures_are_none_and_print_as_a_dash():
    labels = Labels(list("ab"), np.array([2, 2]), np.array([False, False]))
    figures = breakdown(labels, np.array([1, 3]), np.array([0.1, 0.2]))
    assert table(figures).splitlines()[1].split() == ["all", "2", "-", "1.000", "-", "-", "-"]


def test_each_sizeable_source_gets_its_own_figures():
    scores = np.arange(85.0)
    labels = Labels([""] * 85, scores, sources=["good"] * 40 + ["bad"] * 40 + ["rare"] * 5)
    sources = breakdown(labels, np.where(scores < 40, scores, -scores), None)["sources"]
    assert {name: figures["spearman"] for name, figures in sources.items()} == pytest.approx({"good": 1, "bad": -1})
