"""Whole builds, read back without the product's help."""

import json
import shutil
from collections import Counter

import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest

from curriculum_pipeline import build, verify, workers
from curriculum_pipeline.corpus import parts
from curriculum_pipeline.schedule import layout
from curriculum_pipeline.stages import documents, scores
from curriculum_pipeline_tests import corpora

TRICKY = ["Before <|endoftext|> after.", "</s> __label__3 still here", "😀😀", "只有中文", "nul\0", " "]
TEXTS = corpora.texts(3000) + TRICKY


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    corpora.write_parquet(folder / "a.parquet", [*TEXTS[:1500], None, ""], row_group_size=100)
    corpora.write_jsonl(folder / "b.jsonl", [None, *TEXTS[1500:]])
    return folder


@pytest.fixture(scope="module")
def built(corpus, tmp_path_factory):
    return build(corpus, tmp_path_factory.mktemp("out"))


def table(folder):
    return pl.read_parquet(folder / "scores")


def test_every_document_is_in_training_or_validation_exactly_once(built):
    held = corpora.decoded(built.folder, "val")
    assert sorted(corpora.decoded(built.folder) + held) == sorted(TEXTS)
    assert 5 <= len(held) <= 30
    assert built.manifest.corpus["empty"].documents == 3
    assert verify(built.folder).passed


def test_a_loader_that_drops_each_files_tail_loses_less_than_a_batch(built):
    size, lengths = (
        built.manifest.batch_tokens,
        [len(corpora.read_bin(p)) for p in sorted(built.folder.glob("*train*"))],
    )
    assert all(length % size == 1 and length > size for length in lengths[:-1])
    assert sum((length - 1) // size for length in lengths) == built.manifest.batches


def test_the_scores_say_where_each_document_came_from_and_went(built, corpus):
    by_place = {(str(corpus / "a.parquet"), row): text for row, text in enumerate(TEXTS[:1500])}
    by_place |= {(str(corpus / "b.jsonl"), row): text for row, text in enumerate(TEXTS[1500:], 1)}
    training = table(built.folder).filter(split="train")
    claimed = {by_place[source, row]: step for source, row, step in training["source", "row", "step"].rows()}
    steps = [step.step for step in built.manifest.steps for _ in range(step.documents)]
    assert claimed == dict(zip(corpora.decoded(built.folder), steps, strict=True))
    assert table(built.folder)["doc_id"].gather([0, 1503]).to_list() == ["a-0", "b.jsonl:1"]
    assert table(built.folder).filter(split="empty")["learnability"].to_list() == [None] * 3


def test_the_run_starts_easy_and_ends_plain(built):
    training = table(built.folder).filter(split="train")
    last = training["step"].max()
    first, end = training.filter(pl.col("step") == 0), training.filter(pl.col("step") > 0.9 * last)
    assert first["learnability"].mean() > training["learnability"].mean() + 1
    assert first["junk"].mean() < training["junk"].mean() / 3
    assert end["learnability"].mean() == pytest.approx(training["learnability"].mean(), abs=0.4)


def test_the_sidecar_has_the_builds_scores_in_input_order(built, corpus, tmp_path, curriculum):
    status, said, _ = curriculum("score", corpus, "--out", tmp_path / "scores.jsonl")
    rows = [json.loads(line, parse_constant=pytest.fail) for line in (tmp_path / "scores.jsonl").open()]
    assert (status, "3 texts are null or empty" in said) == (0, True)
    assert [row["score"] for row in rows] == [row["learnability"] for row in rows]
    stored = table(built.folder)
    assert [row["doc_id"] for row in rows] == stored["doc_id"].to_list()
    for name in ("row", "tokens", "learnability", "junk", "flesch_reading_ease", "mtld", "compression_ratio"):
        np.testing.assert_allclose(np.array([row[name] for row in rows], float), stored[name].to_numpy(), rtol=1e-6)


def test_one_and_two_workers_give_the_same_bytes(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "SMALLEST", 100_000)
    monkeypatch.setattr(workers, "WORTH_PROCESSES", 0)
    for count in (1, 2):
        monkeypatch.setenv("CURRICULUM_HOME", str(tmp_path / f"home{count}"))
        build(corpus, tmp_path / f"out{count}", workers=count)
    assert corpora.contents(tmp_path / "out1") == corpora.contents(tmp_path / "out2")


def test_the_shards_do_not_depend_on_names_formats_or_parts(built, tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "SMALLEST", 100_000)
    monkeypatch.setattr("curriculum_pipeline.corpus.lines.PIECE_BYTES", 50_000)
    corpora.write_jsonl(tmp_path / "in" / "z.jsonl", [*TEXTS[:1500], None, ""])
    corpora.write_parquet(tmp_path / "in" / "y.parquet", [None, *TEXTS[1500:]])
    build(tmp_path / "in", tmp_path / "out")
    assert corpora.contents(tmp_path / "out", "*.bin") == corpora.contents(built.folder, "*.bin")


def test_another_seed_gives_another_order(built, corpus, tmp_path):
    build(corpus, tmp_path, seed=1)
    assert corpora.decoded(tmp_path)[:5] != corpora.decoded(built.folder)[:5]


@pytest.mark.parametrize(("budget", "most"), [("100K", 1), ("0.9M", 3)])
def test_a_budget_is_met_with_whole_documents(corpus, tmp_path, budget, most):
    manifest = build(corpus, tmp_path, tokens=budget, holdout=0).manifest
    *whole, _ = corpora.decoded(tmp_path)
    assert 0 <= len(corpora.stream(tmp_path)) - manifest.settings.tokens <= len(manifest.shards)
    assert set(whole) <= set(TEXTS)
    assert set(Counter(whole).values()) == {most - 1, most} - {0}
    assert manifest.validation is None
    assert verify(tmp_path).passed


@pytest.mark.parametrize("padding", [0, 2500], ids=["as estimated", "fewer tokens than its bytes suggest"])
def test_a_budget_far_below_the_corpus_reads_a_sample(tmp_path, monkeypatch, padding):
    monkeypatch.setattr("curriculum_pipeline.corpus.lines.PIECE_BYTES", 3000)
    for seed in range(4):
        corpora.write_jsonl(tmp_path / "in" / f"{seed}.jsonl", corpora.texts(700, seed), html="x" * padding)
    manifest = build(tmp_path / "in", tmp_path / "out", tokens="50K").manifest
    assert all(50 < item.documents_read < 200 for item in manifest.inputs)
    assert manifest.corpus["train"].tokens >= manifest.tokens >= 50_000
    assert max(Counter(corpora.decoded(tmp_path / "out")).values()) == 1
    assert table(tmp_path / "out")["doc_id"].n_unique() == len(table(tmp_path / "out"))
    assert verify(tmp_path / "out").passed


def test_a_large_step_is_cut_into_several_shards(built, corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "SHARD_TOKENS", 30_000)
    manifest = build(corpus, tmp_path, steps=5, batch_tokens=1000).manifest
    assert [shard.step for shard in manifest.shards] == np.repeat(range(5), 3).tolist()
    assert sorted(corpora.decoded(tmp_path)) == sorted(corpora.decoded(built.folder))
    assert verify(tmp_path).passed


@pytest.mark.parametrize(
    "texts",
    [["One.", "Two.", "Three."], ["The same."] * 50, ["A word. " * 20_000, *TEXTS[:30]], ["x"]],
    ids=["three documents", "all alike", "one longer than a shard", "one token"],
)
def test_odd_corpora(tmp_path, texts):
    build(corpora.write_jsonl(tmp_path / "a.jsonl", texts), tmp_path / "out", holdout=0)
    assert sorted(corpora.decoded(tmp_path / "out")) == sorted(texts)
    assert verify(tmp_path / "out").passed


def test_copies_fall_on_one_side_and_not_next_to_each_other(tmp_path):
    for name in "ab":
        corpora.write_jsonl(tmp_path / "in" / f"{name}.jsonl", TEXTS[:400])
    build(tmp_path / "in", tmp_path / "out", holdout=0.2)
    training, held = corpora.decoded(tmp_path / "out"), corpora.decoded(tmp_path / "out", "val")
    assert sorted(training + held) == sorted(TEXTS[:400] * 2)
    assert not set(training) & set(held)
    assert sum(map(str.__eq__, training, training[1:])) < 5


def test_the_users_validation_set_is_kept_out_of_training(corpus, tmp_path):
    own = [*TEXTS[1400:1600], "Only in validation."]
    build(
        corpus,
        tmp_path / "out",
        val=corpora.write_bin(tmp_path / "mine.bin", corpora.stream_of(own)),
        keep_near_copies=True,
    )
    assert corpora.decoded(tmp_path / "out", "val") == own
    assert sorted(corpora.decoded(tmp_path / "out")) == sorted(set(TEXTS) - set(own))
    assert verify(tmp_path / "out").passed


def test_fineweb_bin_files(tmp_path, curriculum):
    unusual = [corpora.EOT, 71, 68, 75, 75, 78, 158]  # Letter by letter, and then half a character.
    stream = np.array([*corpora.stream_of(TEXTS[:500]), *unusual])
    names = ["fineweb_val_000000", "fineweb_train_000001", "fineweb_train_000002"]
    for name, tokens in zip(names, np.split(stream, [5000, 30_000]), strict=True):
        corpora.write_bin(tmp_path / "in" / f"{name}.bin", tokens)
    _, said, _ = curriculum("build", tmp_path / "in", "--out", tmp_path / "out")
    fragment = int(np.argmax(stream[5000:] == corpora.EOT))
    assert "fineweb_val_000000.bin is the validation set" in said
    assert f"Left out {fragment} leading tokens" in said
    assert sorted(corpora.split(corpora.stream(tmp_path / "out"))) == sorted(corpora.split(stream[5000 + fragment :]))
    assert (tmp_path / "out/curr_val_000000.bin").read_bytes() == (tmp_path / f"in/{names[0]}.bin").read_bytes()


def test_only_what_changed_is_redone(tmp_path, home, monkeypatch):
    calls = Counter()
    for module, name in ((documents, "analyse"), (scores, "predict")):
        real = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *given, real=real, name=name: calls.update([name]) or real(*given))
    for name in "ab":
        corpora.write_jsonl(tmp_path / "in" / name / "x.jsonl", corpora.texts(100, ord(name)))
    out = tmp_path / "out"
    assert not build(tmp_path / "in", out).up_to_date
    assert build(tmp_path / "in", out).up_to_date
    build(tmp_path / "in", out, alpha=1, overwrite=True)
    shutil.move(tmp_path / "in", tmp_path / "moved")
    build(tmp_path / "moved", out, alpha=1)
    assert calls == {"analyse": 2, "predict": 2}

    changed = tmp_path / "moved" / "a" / "x.jsonl"
    changed.write_text(changed.read_text().replace("(97.0)", "(xx.0)"))
    build(tmp_path / "moved", out, overwrite=True, holdout=0)
    assert calls == {"analyse": 3, "predict": 3}
    assert any("(xx.0)" in text for text in corpora.decoded(out))


def test_real_fineweb(shared, tmp_path):
    manifest = build(shared / "fineweb", tmp_path).manifest
    texts = [text for path in (shared / "fineweb").iterdir() for text in pq.read_table(path)["text"].to_pylist()]
    assert Counter(corpora.decoded(tmp_path) + corpora.decoded(tmp_path, "val")) == Counter(texts)
    assert len(manifest.shards) == 50
    assert verify(tmp_path).passed
