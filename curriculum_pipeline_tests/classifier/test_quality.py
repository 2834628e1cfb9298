import json
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import curriculum_pipeline as cp
from curriculum_pipeline.classifier.bags import BUCKETS, OPENING, bags_of, ngram_bags, ngram_sums
from curriculum_pipeline.classifier.calibration import knots_for
from curriculum_pipeline.classifier.evaluate import agreement, class_agreement
from curriculum_pipeline.classifier.grading import label_of
from curriculum_pipeline.classifier.label_files import choose_rubric
from curriculum_pipeline.classifier.labels import read_labels
from curriculum_pipeline.classifier.rubric import Rubric
from curriculum_pipeline.classifier.train import fit_graded, predict_texts
from curriculum_pipeline.ragged import Ragged, offsets_of
from curriculum_pipeline_tests import corpora

EDU = Rubric.load("educational_value")


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.mark.parametrize("flags", [[], ["--char-ngrams"]])
def test_labels_of_0_to_5_give_scores_and_labels_on_that_scale(invent, tmp_path, curriculum, flags):
    seen, new = invent(200), invent(100, seed=1)
    rows = [{"text": text, "label": round(score / 2)} for text, score in zip(seen.texts, seen.scores, strict=True)]
    status, said, _ = curriculum("train", write(tmp_path / "a.jsonl", rows), "--out", tmp_path / "m", *flags)
    assert status == 0
    for phrase in ("macro-F1", "F1 at label 3 or more", "F1 of label 4", "Spearman", "educational_value, 0 to 5"):
        assert phrase in said
    cp.score(corpora.write_jsonl(tmp_path / "b.jsonl", [*new.texts, ""]), tmp_path / "s.jsonl", model=tmp_path / "m")
    *scored, empty = map(json.loads, (tmp_path / "s.jsonl").read_text().splitlines())
    assert np.mean([abs(row["score"] - score / 2) for row, score in zip(scored, new.scores, strict=True)]) < 0.5
    assert all(row["label"] == int(row["score"] + 0.5) for row in scored)
    assert {row["label"] for row in scored} == set(range(6))
    assert (empty["score"], empty["label"]) == (None, None)


def test_fineweb_edus_parquet_trains_the_same_model_every_time(invent, tmp_path):
    labels = invent(80)
    scores = np.append(labels.scores[:-2] / 2, [5.2, -0.1])
    table = pa.table({"text": labels.texts, "score": scores, "int_score": scores.clip(0, 5).round().astype(int)})
    pq.write_table(table, tmp_path / "a.parquet")
    assert read_labels([tmp_path / "a.parquet"], EDU).scores.tolist() == scores.clip(0, 5).tolist()
    for name in "xy":
        model = cp.train(tmp_path / "a.parquet", tmp_path / name, max_documents=60)
    assert (model.rubric, model.card["data"]["documents"]) == (EDU, 60)
    assert (tmp_path / "x").read_bytes() == (tmp_path / "y").read_bytes()


def test_a_sample_of_the_labels_comes_from_the_whole_file(tmp_path):
    path = write(tmp_path / "a.jsonl", [{"text": str(row), "label": row // 500} for row in range(3000)])
    assert min(np.bincount(read_labels([path], EDU, most=600).scores.astype(int), minlength=6)) > 70


@pytest.mark.parametrize(
    ("fields", "name"),
    [
        ({"label": "__label__5"}, EDU.name),
        ({"int_score": 3}, EDU.name),
        ({"learnability": 2, "label": 1}, "learnability"),
        ({"label": 2, "junk": False}, "learnability"),
    ],
)
def test_the_fields_choose_the_rubric(tmp_path, fields, name):
    assert choose_rubric([write(tmp_path / "a.jsonl", [fields])])[0].name == name


@pytest.mark.parametrize("rows", [[{"learnability": 1, "educational_value": 1}], [{"label": 1}, {"label": 6}]])
def test_a_doubtful_rubric_is_asked_for(tmp_path, rows):
    with pytest.raises(cp.UserError, match=rf"line {len(rows)}: .*--rubric"):
        choose_rubric([write(tmp_path / "a.jsonl", rows)])


def test_f1_is_over_the_labels_present():
    figures = class_agreement(np.array([0, 0, 3, 3]), np.array([0.4, 2.5, 3.4, 5]), EDU)
    assert {label: each["f1"] for label, each in figures["classes"].items()} == {"0": 2 / 3, "3": 1 / 2}
    assert (figures["macro_f1"], figures["high_f1"]) == pytest.approx((7 / 12, 4 / 5))


def test_rare_labels_are_predicted_as_often_as_they_occur_and_absent_ones_never():
    outputs = np.random.default_rng(0).normal(1, 0.2, 100)
    scores = np.interp(outputs, *knots_for(outputs, np.repeat([0, 1, 4], [20, 75, 5]), EDU))
    assert Counter(label_of(scores)) == {0: 20, 1: 75, 4: 5}
    assert (np.diff(scores[np.argsort(outputs)]) > 0).all()


def test_bags_agree_with_plain_counting():
    rng = np.random.default_rng(0)
    tokens = Ragged(rng.integers(300, size=1000).astype(np.uint16), offsets_of([0, 1, 900, 99]))
    table = rng.random((300, 16), np.float32)
    for document, found in zip(tokens, bags_of(tokens).times(table), strict=True):
        roots = np.bincount(document[:OPENING], minlength=300) ** 0.5
        assert found == pytest.approx(roots @ table / max(roots.sum(), 1) ** 0.75, rel=1e-4)

    texts, weights = Ragged.from_texts(["xabcde", "yabcde", "", "é" * 2000]), rng.random(BUCKETS, np.float32)
    bags = ngram_bags(texts)
    first, second, *_ = Ragged(bags.tokens, bags.offsets)
    assert len(set(first) & set(second)) == len(["abc", "bcd", "cde", "abcd", "bcde", "abcde"])
    sums = [terms.sum() for terms in Ragged(bags.weights * weights[bags.tokens], bags.offsets)]
    assert ngram_sums(texts, weights) == pytest.approx(sums, rel=1e-4)


def test_it_learns_real_educational_labels(shared):
    labels = read_labels([shared / "edu-labels" / "train.jsonl.gz"], EDU)
    model, unseen = fit_graded(labels.take(np.arange(700)), EDU), labels.take(np.arange(700, len(labels)))
    scores, _ = predict_texts(model, unseen.texts)
    assert agreement(unseen, scores, None)["spearman"] > 0.58
    assert class_agreement(unseen.scores, scores, EDU)["macro_f1"] > 0.34
    assert predict_texts(model, unseen.texts[5:6])[0] == scores[5]
