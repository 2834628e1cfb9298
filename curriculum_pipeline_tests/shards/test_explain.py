"""`curriculum explain`, held to a reader of shards that shares no code with it."""

import itertools
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import tokenizers
from hypothesis import given, settings
from hypothesis import strategies as st

from curriculum_pipeline import UserError, explain
from curriculum_pipeline.config import BuildSettings
from curriculum_pipeline.shards import reading, rows, vocabulary
from curriculum_pipeline.shards.lineage import Runs
from curriculum_pipeline.shards.manifest import Manifest
from curriculum_pipeline.stages.build import Build
from curriculum_pipeline.stages.lineage import write_lineage
from curriculum_pipeline.storage.files import write_bytes
from curriculum_pipeline_tests import corpora
from curriculum_pipeline_tests.distillation.world import write_corpus
from curriculum_pipeline_tests.shards.direct import build_directly
from curriculum_pipeline_tests.test_tokenizer import trained

HOSTILE = "\x1b[2J\x1b]0;title\x07\x9b31m\r\x08\x7f\u202e\u2028\nBehind it"
TEXTS = [*corpora.texts(300), f"Look {HOSTILE} at this.", " ".join(corpora.texts(120, seed=1)), ""]
IDS = [f"doc-{row}" for row in range(len(TEXTS))]
IDS[300] = f"odd{HOSTILE}"
SETTINGS = {"holdout": 0.05, "steps": 10, "batch_tokens": 1000, "keep_near_copies": True}
FORMAT_1 = Path(__file__).with_name("format-1")


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    path = tmp_path_factory.mktemp("corpus") / "a.jsonl"
    each = zip(TEXTS, IDS, strict=True)
    records = ({"text": text, "id": name, "url": f"https://a.org/{name}", "dump": "CC-1"} for text, name in each)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


@pytest.fixture(scope="module")
def out(corpus, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rows, "ROW_GROUP", 16)
        return build_directly(corpus, tmp_path_factory.mktemp("out"), **SETTINGS)


def with_lineage(inputs, folder, runs, **more):
    with Build.open(BuildSettings(inputs=inputs, out=folder, **more)) as stages:
        write_lineage(stages, Manifest.load(folder), runs)
        shutil.copy(stages.staging / "curr_lineage.json", folder)


def test_every_batch_names_the_documents_that_a_trainer_reads_in_it(out):
    stream, texts, start, batches = corpora.stream(out), corpora.decoded(out), 0, []
    owners = np.cumsum(stream == corpora.EOT) - 1
    for path in sorted(out.glob("curr_train_*.bin")):
        size = len(corpora.read_bin(path))
        batches += [start + at for at in range(0, size - 1000, 1000)]
        start += size
    assert max(map(len, corpora.split(stream))) > len(stream) / 10, "A document must span a whole shard."
    for number, start in list(enumerate(batches))[::3]:
        found = explain(out, batch=number).documents
        assert [document.text for document in found] == texts[owners[start] : owners[start + 1000] + 1]
        assert all(TEXTS[document.row] == document.text and document.intact for document in found)
        assert all(document.batch == number for document in found[1:-1])
    with pytest.raises(UserError, match=f"batches 0 to {len(batches) - 1}"):
        explain(out, batch=len(batches))


@settings(max_examples=15)
@given(st.integers(0, 9), st.floats(0, 1))
def test_a_token_leads_to_its_document_and_the_document_back(out, corpus, number, share):
    shard = Manifest.load(out).shards[number]
    offset = round(share * (shard.tokens - 1))
    *earlier, before = corpora.split(corpora.stream(out)[: shard.start + offset + 1])
    (found,) = explain(out, shard=number, token=offset).documents
    assert found.text == corpora.decoded(out)[len(earlier)]
    assert found.character == len(corpora.gpt2().decode(before[:-1]))
    name = IDS[TEXTS.index(found.text)]
    assert (found.doc_id, found.url, found.dump, found.source) == (name, f"https://a.org/{name}", "CC-1", str(corpus))
    assert explain(out, doc=name).documents == [found.model_copy(update={"character": None})]


def test_scores_are_the_tables_and_chances_follow_the_schedule(out):
    table = pl.read_parquet(out / "scores").sort("row")
    first, last = (explain(out, shard=number, limit=0).documents for number in (0, 9))
    assert all(document.scores["learnability"] == table["learnability"][document.row] for document in first)
    by_ease = sorted((document for document in first if document.step == 0), key=lambda d: d.scores["learnability"])
    assert by_ease[0].chance < 0.1 < by_ease[-1].chance
    assert "favours easy text" in by_ease[0].why
    assert {round(document.chance, 5) for document in last if document.step == 9} == {0.1}


def test_a_limit_keeps_a_batchs_longest(out):
    whole = max((explain(out, batch=number) for number in range(5)), key=lambda answer: answer.found)
    number = int(whole.subject.split()[1].rstrip(":"))
    few = explain(out, batch=number, limit=2)
    assert few.found == whole.found > 2
    assert sorted(d.tokens for d in few.documents) == sorted(d.tokens for d in whole.documents)[-2:]


def test_documents_outside_the_run_say_why(out):
    held = explain(out, shard="val", limit=0).documents
    assert [document.text for document in held] == corpora.decoded(out, "val")
    assert explain(out, doc=held[0].doc_id).documents == held[:1]
    assert "empty" in explain(out, doc=IDS[-1]).documents[0].why


def test_copies_the_cut_document_a_leak_and_the_users_validation_set(tmp_path):
    own = corpora.write_jsonl(tmp_path / "own.jsonl", corpora.SAMPLE[:2])
    folder = build_directly("sample:", tmp_path / "out", val=own, tokens=80_000)
    found = explain(folder, doc="sample-0100").documents
    assert len(found) == found[0].copies == corpora.decoded(folder).count(corpora.SAMPLE[99]) > 1
    assert "repeats own.jsonl:0" in explain(folder, doc="sample-0001").documents[0].why
    assert [document.text for document in explain(folder, shard="val").documents] == corpora.SAMPLE[:2]
    last = Manifest.load(folder).shards[-1]
    assert "meets the budget" in explain(folder, shard=last.file, token=last.tokens - 1).documents[0].why


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_text_cannot_drive_the_terminal(out, curriculum, flags):
    status, printed, _ = curriculum("explain", out, "--doc", IDS[300], *flags)
    assert status == 0 and printed.replace("\n", "").isprintable()
    if flags:
        assert json.loads(printed)["documents"][0]["text"] == TEXTS[300]
    else:
        assert r"Look \x1b[2J" in printed and printed.count("\nBehind it") == 1


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "Give one of"),
        ("--shard 1 --batch 1", "Give one of"),
        ("--batch 1 --token 1", "--shard too"),
        ("--shard 10", "shards 0 to 9"),
        ("--shard 1 --token -1", "counted from 0"),
        ("--batch -1", "batches 0 to"),
        ("--batch 1 --limit -1", "--limit"),
        ("--doc nobody", "no document has the id 'nobody'"),
    ],
)
def test_a_question_without_an_answer_says_so(out, curriculum, flags, message):
    status, _, error = curriculum("explain", out, *flags.split())
    assert (status, message in error) == (1, True)


def test_damage_is_shown_and_hides_nothing_else(out, tmp_path):
    copy = shutil.copytree(out, tmp_path / "copy")
    shard = copy / "curr_train_000000.bin"
    tokens = corpora.read_bin(shard).copy()
    tokens[1] += 1
    corpora.write_bin(shard, tokens)
    assert [document.intact for document in explain(copy, batch=0).documents][:2] == [False, True]
    with pytest.raises(UserError, match=r"000000\.bin: damaged"):
        list(reading.texts(copy, manifest := Manifest.load(copy), manifest.shards[0]))
    shard.unlink()
    answer = explain(copy, batch=0)
    assert answer.documents[0].url and not answer.documents[0].text and shard.name in answer.notes[-1]
    (copy / "scores/part-000000.parquet").write_text("?")
    with pytest.raises(UserError, match=r"part-000000\.parquet: missing or damaged"):
        explain(copy, batch=0)


def test_a_copy_needs_no_working_state_no_tokenizer_file_and_no_heavy_import(tmp_path):
    tokenizer = trained("bytes")
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    tokenizer.save(str(path := tmp_path / "mine.json"))
    copy = build_directly("sample:", tmp_path / "out", tokenizer=str(path)).rename(tmp_path / "copy")
    kept = path.rename(tmp_path / "moved.json")
    script = (
        "import sys; from curriculum_pipeline.cli.main import main\n"
        "main(['explain', 'copy', '--doc', 'sample-0008', '--json'])\n"
        "assert not {'numba', 'polars', 'pandas', 'dagster', 'huggingface_hub'} & set(sys.modules)"
    )
    environment = {"PYTHONPATH": str(Path(__file__).parents[2])}
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment)
    assert json.loads(printed)["documents"][0]["text"] == corpora.SAMPLE[7]
    assert not (tmp_path / ".curriculum").exists()

    (copy / "curr_tokenizer.json").unlink()
    assert "--tokenizer" in explain(copy, doc="sample-0008").notes[-1]
    assert explain(copy, doc="sample-0008", tokenizer=kept).documents[0].text == corpora.SAMPLE[7]


@pytest.mark.parametrize("kind", ["bytes", "unigram", "wordpiece"])
def test_tokens_become_the_text_that_hugging_face_makes_of_them(kind):
    tokenizer = trained(kind)
    tokenizer.add_tokens(["the cat"])
    if kind != "wordpiece":
        tokenizer.decoder = tokenizers.decoders.ByteLevel() if kind == "bytes" else tokenizers.decoders.Metaspace()
    decode = vocabulary.decoder(tokenizer.to_str().encode())
    for ids in np.random.default_rng(0).integers(0, tokenizer.get_vocab_size(), (50, 100)).tolist():
        assert decode(ids) == tokenizer.decode(ids, skip_special_tokens=False)


def test_format_1_is_explained_and_says_what_it_lacks():
    answer = explain(FORMAT_1, doc="sample-0005")
    assert (answer.documents[0].text, answer.documents[0].url) == (corpora.SAMPLE[4], None)
    assert ["format 1" in note for note in answer.notes] == [True]


def test_runs_are_those_behind_the_document(out, corpus, tmp_path, curriculum):
    copy = shutil.copytree(out, tmp_path / "copy")
    runs = Runs(publish="run-p", schedule="run-s", steps={0: "run-0", 9: "run-9"}, parts={0: "run-a", 1: "run-b"})
    with_lineage(corpus, copy, runs, **SETTINGS)
    printed = curriculum("explain", copy, "--batch", 0)[1]
    assert [name for name in "ps09ab" if f"run-{name}" in printed] == list("ps0a")
    lineage = json.loads((copy / "curr_lineage.json").read_text())
    (copy / "curr_lineage.json").write_text(json.dumps(lineage | {"key": "other"}))
    assert "another build" in explain(copy, batch=0).notes[0]


def test_a_distilled_classifier_brings_its_labels(tmp_path, home, curriculum):
    write_corpus(labels := tmp_path / "labels" / "a.jsonl", range(80), lambda number: number % 11)
    distill = "distill", labels, "--teacher-labels", labels, "--no-labeler", "--out", tmp_path / "model", "--workers", 1
    assert curriculum(*distill)[0] == 0
    folder = build_directly("sample:", tmp_path / "out")
    with_lineage("sample:", folder, Runs())
    classifier = explain(folder, batch=0).classifier
    assert (classifier.origin, classifier.labels.teacher) == ("distilled", labels.name)
    assert (Path(classifier.labels.folder) / "teacher_labels.jsonl").is_file()


def test_s3_gives_the_same_answers(out, bucket):
    for name, content in corpora.contents(out).items():
        write_bytes(bucket / name, content)
    for question in ({"batch": 7}, {"doc": "doc-3"}, {"shard": "val"}):
        assert explain(bucket, **question).documents == explain(out, **question).documents


def test_the_shards_documents_are_the_stream(out):
    manifest = Manifest.load(out)
    arrays = itertools.chain(*(reading.token_arrays(out, manifest, shard) for shard in manifest.shards))
    assert [array.tolist() for array in arrays] == corpora.split(corpora.stream(out))
    assert list(reading.texts(out, manifest, manifest.validation)) == corpora.decoded(out, "val")
