"""Signals, schedules and removal, through whole builds."""

import csv
import json
from collections import Counter

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from curriculum_pipeline import UserError, build, export_scores, plan, verify, workers
from curriculum_pipeline.corpus import formats, parts
from curriculum_pipeline.schedule.strategies import STRATEGIES
from curriculum_pipeline.stages import documents
from curriculum_pipeline_tests import corpora

TEXTS = corpora.texts(1500, seed=7)
GRADES = {text: None if row < 5 else 1.7e9 + row * 7 % 1500 for row, text in enumerate(TEXTS)}


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    pq.write_table(
        pa.table({"text": TEXTS[:800], "score": [GRADES[text] for text in TEXTS[:800]]}), folder / "a.parquet"
    )
    (folder / "b.jsonl").write_text("\n".join(json.dumps({"text": t, "score": GRADES[t]}) for t in TEXTS[800:]))
    plan(folder)
    return folder


def table(folder):
    return pl.read_parquet(folder / "scores")


@pytest.mark.parametrize("schedule", STRATEGIES)
def test_each_schedule_reuses_the_scores_and_delivers_its_plan(corpus, tmp_path, monkeypatch, schedule):
    monkeypatch.setattr(documents, "analyse", pytest.fail)
    manifest = build(corpus, tmp_path, schedule=schedule, holdout=0, steps=12).manifest
    assert verify(tmp_path).passed
    assert plan(corpus, schedule=schedule, holdout=0, steps=12).steps == manifest.steps
    seen = corpora.decoded(tmp_path)
    if schedule in ("resample", "hybrid"):
        assert manifest.repeats.documents == pytest.approx(len(seen) - len(set(seen)), abs=1)
        assert manifest.misses.documents == pytest.approx(len(set(TEXTS) - set(seen)), abs=1)
        assert manifest.repeats.documents > 300
    else:
        assert sorted(seen) == sorted(TEXTS)
    ends = np.cumsum([stage.tokens for stage in manifest.stages])
    assert [stage.start for stage in manifest.stages] == [0, *ends[:-1]]
    assert (corpora.stream(tmp_path)[ends[:-1]] == corpora.EOT).all()
    assert list(dict.fromkeys(shard.curriculum_stage for shard in manifest.shards)) == [
        stage.curriculum_stage for stage in manifest.stages
    ]


def test_a_column_of_the_input(corpus, tmp_path):
    validation = corpora.write_jsonl(tmp_path / "no-such-column.jsonl", ["Something else."])
    build(corpus, tmp_path / "out", schedule="sorted", signal="score:high", val=validation)
    grades = [GRADES[text] for text in corpora.decoded(tmp_path / "out")]
    assert grades == [*sorted(filter(None, GRADES.values()), reverse=True), *[None] * 5]
    assert table(tmp_path / "out")["score"].to_list() == list(GRADES.values())


def test_a_column_survives_the_copy_of_a_file_that_cannot_be_split(corpus, tmp_path, home, monkeypatch):
    monkeypatch.setattr(formats, "SMALLEST_COPIED", 1000)
    build(corpus, tmp_path / "out", signal="score:low")
    assert list((home / "copies").iterdir())
    assert table(tmp_path / "out")["score"].to_list() == list(GRADES.values())


def test_a_function_of_the_users_own_in_two_workers(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "WORTH_PROCESSES", 0)
    monkeypatch.setattr(parts, "SMALLEST", 100_000)
    file = tmp_path / "mine.py"
    for mark in ",.":
        file.write_text(f"def marks(text):\n    return text.count('{mark}')\n")
        build(corpus, tmp_path / "out", schedule="sorted", signal=f"{file}:marks:low", overwrite=True, workers=2)
        counts = [text.count(mark) for text in corpora.decoded(tmp_path / "out")]
        assert counts == sorted(counts)
    build(corpus, tmp_path / "one", schedule="sorted", signal=f"{file}:marks:low", workers=1)
    assert corpora.contents(tmp_path / "one") == corpora.contents(tmp_path / "out")

    file.write_text("def marks(text):\n    return 1 / 0\n")
    with pytest.raises(UserError, match="failed on the text that starts"):
        plan(corpus, signal=f"{file}:marks:low", workers=1)


def test_code_is_ordered_by_its_complexity_and_prose_comes_last(tmp_path):
    code = [
        "def f(x):\n" + "".join(f"    if x == {n}:\n        return {n}\n" for n in range(size)) for size in range(1, 40)
    ]
    corpus = corpora.write_jsonl(tmp_path / "a.jsonl", ["Just prose.", *reversed(code)])
    build(corpus, tmp_path / "out", schedule="sorted", signal="code_om", holdout=0)
    assert corpora.decoded(tmp_path / "out") == [*code, "Just prose."]
    assert table(tmp_path / "out")["code_cyclomatic"].to_list() == [None, *range(40, 1, -1)]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--signal flesch", "is none of flesch_reading_ease"),
        ("--signal mtld:high", "no order runs from hard to easy"),
        ("--signal grade:high", "no column `grade`"),
        ("--signal text:high", "needs numbers"),
        ("--signal gone.py:f:low", "cannot load the function"),
        ("--schedule backwards", "'anneal'"),
        ("--pacing sqrt", "goes with --schedule pacing"),
        ("--schedule stages --stages 50/50", "takes 3 numbers"),
        ("--schedule stages --stages bands", "any other with --bands"),
        ("--schedule stages --steps 2", "at least 3 steps"),
        ("--top 10", "`top`"),
        ("--min-score 11", "all are below min score"),
    ],
)
def test_bad_settings(corpus, curriculum, flags, message):
    status, _, error = curriculum("plan", corpus, *flags.split())
    assert (status, message in error) == (1, True), error


def test_plan_prints_each_step_and_writes_no_output(corpus, tmp_path, curriculum, monkeypatch):
    monkeypatch.chdir(tmp_path)
    _, said, _ = curriculum("plan", corpus, "--schedule", "stages", "--steps", 10)
    stages = [line.split()[1] for line in said.splitlines()[1:11]]
    assert stages == ["simple"] * 3 + ["medium"] * 4 + ["complex"] * 3
    assert not list(tmp_path.iterdir())


def test_removal_says_what_went_and_leaves_validation_alone(corpus, tmp_path, curriculum):
    again = corpora.write_jsonl(tmp_path / "again.jsonl", TEXTS[:300])
    common = ("build", corpus, again, "--holdout", 0.05, "--out")
    curriculum(*common, tmp_path / "all")
    _, said, _ = curriculum(*common, tmp_path / "out", "--dedupe", "--drop-junk", "--min-score", 3, "--top", "50%")
    rows = table(tmp_path / "out").with_columns(length=pl.col("tokens") + 1)
    kept, below = rows.filter(split="train"), rows.filter(split="below_top")
    assert max(Counter(corpora.decoded(tmp_path / "out")).values()) == 1
    assert len(corpora.stream(tmp_path / "out")) == kept["length"].sum()
    assert kept["length"].sum() == pytest.approx(below["length"].sum(), abs=2 * rows["length"].max())
    assert kept["learnability"].min() >= below["learnability"].max() > below["learnability"].min() >= 3
    assert rows.filter(split="below_min_score")["learnability"].max() < 3
    assert rows.filter(split="junk")["junk"].min() >= 0.5 > kept["junk"].max()
    assert len(rows.filter(split="duplicate")) == len(set(TEXTS[:300]) & set(corpora.decoded(tmp_path / "all")))
    for side in ("duplicate", "junk", "below_min_score", "below_top"):
        assert f"{len(rows.filter(split=side)):,} documents, {rows.filter(split=side)['length'].sum():,} tokens" in said
    assert corpora.contents(tmp_path / "out", "curr_val*") == corpora.contents(tmp_path / "all", "curr_val*")
    assert verify(tmp_path / "out").passed


def test_export_has_every_document_and_keeps_text_as_text(tmp_path):
    ids = ["=1+1", "a;@b", 'é, "c"']
    (tmp_path / "a.jsonl").write_text("\n".join(json.dumps({"id": name, "text": f"Hello {name}."}) for name in ids))
    out = build(tmp_path / "a.jsonl", tmp_path / "out [1]").folder
    assert export_scores(out, tmp_path / "a.parquet") == export_scores(out, tmp_path / "a.csv") == 3
    exported = pl.read_parquet(tmp_path / "a.parquet")
    assert exported["doc_id"].to_list() == ids
    assert {"learnability", "junk", "mtld", "code_om", "step"} < set(exported.columns)
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [row["doc_id"] for row in csv.DictReader(file)] == ["'=1+1", "a;'@b", ids[2]]
    with pytest.raises(UserError, match="--overwrite"):
        export_scores(out, tmp_path / "a.csv")
    with pytest.raises(UserError, match="a file of the build"):
        export_scores(out, out / "scores" / "part-000000.parquet", overwrite=True)
