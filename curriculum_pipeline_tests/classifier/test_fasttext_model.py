import json
import shutil

import fasttext
import pytest

import curriculum_pipeline as cp
from curriculum_pipeline import workers
from curriculum_pipeline.classifier.fasttext_file import labels_in
from curriculum_pipeline.config import ScoreSettings
from curriculum_pipeline.stages.tools import Tools
from curriculum_pipeline.storage import files
from curriculum_pipeline_tests import corpora

TEXTS = corpora.texts(300)
# Each text, and the line that fastText should be asked about.
TRAPS = {
    "the\nand\r\nof 1999": "the and of 1999",
    "of 2 </s> the and </s>\nto you": "of 2 the and to you",
    "</s> a</s> the </s>b": "a</s> the </s>b",
    "__label__cc the café 日本": "the café 日本",
}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fasttext")
    lines = (f"__label__{'hq' if ' you' in text else 'cc'} {' '.join(text.split())}\n" for text in TEXTS)
    (folder / "lines").write_text("".join(lines))
    common = {"input": str(folder / "lines"), "dim": 8, "thread": 1, "verbose": 0, "bucket": 1000}
    for loss in ("hs", "ova", "softmax"):
        model = fasttext.train_supervised(**common, loss=loss, epoch=20, lr=0.5, wordNgrams=2, minn=3, maxn=4)
        model.save_model(str(folder / f"{loss}.bin"))
    model.quantize(cutoff=300, qnorm=True)
    model.save_model(str(folder / "small.ftz"))
    fasttext.train_unsupervised(**common, epoch=1).save_model(str(folder / "vectors.bin"))
    return folder


@pytest.mark.parametrize("name", ["softmax.bin", "hs.bin", "ova.bin", "small.ftz"])
def test_scores_are_fasttexts_own(models, tmp_path, name):
    corpus = corpora.write_jsonl(tmp_path / "a.jsonl", [*TRAPS, *TEXTS])
    cp.score(corpus, tmp_path / "s.jsonl", model=models / name, model_label="hq")
    oracle = fasttext.load_model(str(models / name))
    lines = [*TRAPS.values(), *(" ".join(text.split("\n")) for text in TEXTS)]
    expected = [dict(zip(*oracle.predict(line, k=-1), strict=True)).get("__label__hq", 0) for line in lines]
    rows = [json.loads(line) for line in (tmp_path / "s.jsonl").read_text().splitlines()]
    assert [row["score"] for row in rows] == pytest.approx(expected, abs=2e-5)
    assert max(expected) - min(expected) > 0.05
    assert "label" not in rows[0]


def test_a_build_puts_the_chosen_label_first(models, tmp_path):
    corpus, means = corpora.write_jsonl(tmp_path / "a.jsonl", TEXTS), []
    for label in ("hq", "__label__cc"):
        built = cp.build(corpus, tmp_path / label, model=models / "softmax.bin", model_label=label, steps=5, holdout=0)
        shards = [shard.mean_signals["probability"] for shard in built.manifest.shards]
        assert shards[0] > shards[2]
        means.append(sum(shards) / len(shards))
    assert sum(means) == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize(
    ("name", "label", "message"),
    [
        ("softmax.bin", None, "--model-label: (cc, hq|hq, cc)"),
        ("small.ftz", "good", "has no label `good`"),
        ("vectors.bin", "hq", "word vectors"),
        ("lines", "hq", "not a model"),
        (None, "hq", "is for a fastText --model"),
    ],
)
def test_a_model_that_cannot_score_says_why(models, tmp_path, name, label, message):
    with pytest.raises(cp.UserError, match=message):
        cp.score("sample:", tmp_path / "s.jsonl", model=name and models / name, model_label=label)


@pytest.mark.parametrize("name", ["softmax.bin", "small.ftz"])
def test_a_model_cut_anywhere_is_refused(models, tmp_path, name):
    whole = (models / name).read_bytes()
    for size in [4, 70, *range(100, len(whole), len(whole) // 40), len(whole) - 1]:
        (tmp_path / name).write_bytes(whole[:size])
        with pytest.raises(cp.UserError, match="damaged or cut short"):
            labels_in(tmp_path / name)


def test_a_model_is_hashed_once_until_it_changes(models, tmp_path, monkeypatch):
    reads, digest_of = [], files.digest_of
    monkeypatch.setattr(files, "digest_of", lambda path: reads.append(path) or digest_of(path))
    settings = ScoreSettings(inputs="a", out="b", model=shutil.copy(models / "hs.bin", tmp_path), model_label="hq")
    first = Tools(settings).classifier_digest
    assert (Tools(settings).classifier_digest, len(reads)) == (first, 1)
    shutil.copy(models / "ova.bin", settings.model)
    assert Tools(settings).classifier_digest != first


def test_a_large_model_lowers_the_default_worker_count(monkeypatch):
    monkeypatch.setattr(workers.os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(workers, "_control_group", lambda _: [])
    monkeypatch.setattr(workers.psutil, "virtual_memory", lambda: type("Memory", (), {"available": 12 * 10**9}))
    assert (workers.Workers().count, workers.Workers(extra_memory=2_400_000_000).count) == (8, 3)
