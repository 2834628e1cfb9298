"""Every format holds the default's documents in the default's order, going by readers that share no code with it."""

import hashlib
import io
import json
import os
import shutil
import struct
import subprocess
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import zstandard

from curriculum_pipeline import UserError, build, explain, verify
from curriculum_pipeline.shards import reading, texts
from curriculum_pipeline.shards.manifest import Manifest
from curriculum_pipeline.shards.writer import Writer
from curriculum_pipeline.storage.files import files_below
from curriculum_pipeline_tests import corpora
from curriculum_pipeline_tests.shards.direct import build_directly
from curriculum_pipeline_tests.test_tokenizer import trained

SUFFIXES = {"parquet": ".parquet", "jsonl": ".jsonl.zst", "megatron": ".bin", "nanotron": ".ds"}
ODD = ["Nul \0, CR \r\n, NEL \x85, LS \u2028, 🙂 and <|endoftext|> stay.", "  Two  Spaces\tand ＷＩＤＥ letters </s> "]
TEXTS = [*(text[:70] + text[-12:] for text in corpora.texts(3600)), *ODD]
SETTINGS = {"steps": 3, "holdout": 0.02, "batch_tokens": 512, "workers": 1}
each_format = pytest.mark.parametrize("kind", SUFFIXES)


def records(path):
    if path.suffix == ".parquet":
        return pl.read_parquet(path).to_dicts()
    stream = zstandard.ZstdDecompressor().stream_reader(path.read_bytes(), read_across_frames=True)
    return [json.loads(line) for line in io.TextIOWrapper(stream, "utf-8")]


def token_lists(path):
    if path.suffix == ".bin":
        index = path.with_suffix(".idx").read_bytes()
        magic, version, code, count, documents = struct.unpack_from("<9sQBQQ", index)
        assert (magic, version, documents, len(index)) == (b"MMIDIDX\0\0", 1, count + 1, 34 + 20 * count + 8)
        lengths, starts = np.frombuffer(index, "<i4", count, 34), np.frombuffer(index, "<i8", count, 34 + 4 * count)
        content, dtype = path.read_bytes(), {8: "<u2", 4: "<i4"}[code]
        return [np.frombuffer(content, dtype, *span).tolist() for span in zip(lengths, starts, strict=True)]
    head, count = Path(f"{path}.metadata").read_text().split()
    tokens = np.fromfile(path, f"<u{head.split('|')[1]}")
    assert len(tokens) == int(count)
    return [piece.tolist() for piece in np.split(tokens, np.fromfile(f"{path}.index", "<i8"))[:-1]]


def held(folder, kind, role="train"):
    """Texts, or tokens that end in an end of text."""
    paths = sorted(folder.rglob(f"curr_{role}_*{SUFFIXES[kind]}"))
    if kind in ("parquet", "jsonl"):
        return [record["text"] for path in paths for record in records(path)]
    return [tokens for path in paths for tokens in token_lists(path)]


def expected(default, kind, role="train"):
    if kind in ("parquet", "jsonl"):
        return corpora.decoded(default, role)
    end = Manifest.load(default).tokenizer.end_of_text
    return [[*tokens, end] for tokens in corpora.split(corpora.stream(default, role), end)]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    path = tmp_path_factory.mktemp("CC-MAIN") / "a.parquet"
    rows = range(len(TEXTS))
    urls = [f"https://a.org/{row}" if row % 5 else None for row in rows]
    pl.DataFrame({"text": TEXTS, "id": [f"d{row}" for row in rows], "url": urls, "dump": "CC-1"}).write_parquet(path)
    return path


@pytest.fixture(scope="module")
def outs(corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("outs")
    return {kind: build(corpus, folder / kind, format=kind, **SETTINGS).folder for kind in ("llmc", *SUFFIXES)}


@each_format
def test_it_holds_the_same_documents_in_the_same_order(outs, kind):
    out, manifest = outs[kind], Manifest.load(outs[kind])
    assert min(shard.documents for shard in manifest.shards) > texts.BLOCK
    for role in ("train", "val"):
        assert held(out, kind, role) == expected(outs["llmc"], kind, role)
    assert [shard.tokens for shard in manifest.shards] == [step.tokens for step in manifest.steps]
    assert verify(out).passed
    assert list(reading.texts(out, manifest, manifest.validation)) == corpora.decoded(outs["llmc"], "val")
    arrays = reading.token_arrays(out, manifest, manifest.validation)
    assert [array.tolist() for array in arrays] == corpora.split(corpora.stream(outs["llmc"], "val"))


@pytest.mark.parametrize("kind", ["parquet", "jsonl"])
def test_ids_urls_and_scores_stand_beside_the_text(outs, kind):
    table = {row["doc_id"]: row for row in pl.read_parquet(outs[kind] / "scores").to_dicts()}
    for record in records(outs[kind] / f"curr_train_000002{SUFFIXES[kind]}"):
        row = table[record["id"]]
        assert (record["text"], record["curriculum_stage"]) == (TEXTS[row["row"]], "plain")
        assert all(record[name] == row[name] for name in ("url", "dump", "step", "tokens"))
        assert all(np.float32(record[name]) == row[name] for name in ("learnability", "junk"))


@each_format
def test_explain_finds_the_same_documents(outs, kind):
    last = Manifest.load(outs[kind]).shards[1]
    (found,) = explain(outs[kind], shard=1, token=last.tokens - 1).documents
    (default,) = explain(outs["llmc"], doc=found.doc_id).documents
    assert (found.text, found.why, found.step, found.intact) == (default.text, default.why, 1, True)
    assert explain(outs[kind], doc=found.doc_id).documents[0].offset + found.tokens + 1 == last.tokens
    answer = explain(outs[kind], batch=0)
    assert answer.documents[0].text == corpora.decoded(outs["llmc"])[0] and answer.notes


@each_format
def test_verify_finds_another_steps_documents_behind_fitting_checksums(outs, kind, tmp_path):
    manifest = Manifest.load(outs[kind])
    for number, name in enumerate(file.file for file in (manifest.shards[1], *manifest.shards[1].beside)):
        out = shutil.copytree(outs[kind], tmp_path / str(number))
        old, new = (hashlib.sha256((out / file).read_bytes()).hexdigest() for file in (name, name.replace("1.", "2.")))
        shutil.copy(out / name.replace("1.", "2."), out / name)
        (out / "manifest.json").write_text((out / "manifest.json").read_text().replace(old, new))
        assert name in verify(out).problems[0]


@each_format
def test_a_stopped_build_resumes_and_a_cut_file_is_mended(outs, corpus, kind, tmp_path, monkeypatch):
    write, written = Writer._write, []

    def stop_once(self, cut, *grouped):
        written.append(cut.step)
        if written == [0, 1, 2, None]:
            raise UserError("stopped")
        return write(self, cut, *grouped)

    monkeypatch.setattr(Writer, "_write", stop_once)
    with pytest.raises(UserError, match="stopped"):
        build_directly(corpus, tmp_path, format=kind, **SETTINGS)
    manifest = Manifest.load(build_directly(corpus, tmp_path, format=kind, **SETTINGS))
    assert written == [0, 1, 2, None, None] and manifest == Manifest.load(outs[kind])

    shard = tmp_path / manifest.shards[0].file
    shard.write_bytes(shard.read_bytes()[:-20])
    build_directly(corpus, tmp_path, format=kind, **SETTINGS)
    assert verify(tmp_path).passed
    for source, target in zip(manifest.shards[0].files, manifest.validation.files, strict=True):
        shutil.copy(tmp_path / source.file, tmp_path / target.file)
    with pytest.raises(UserError, match="swapped"):
        build_directly(corpus, tmp_path, format=kind, **SETTINGS)


def test_another_format_needs_overwrite_and_leaves_no_file_of_the_last(outs, corpus, tmp_path):
    out = shutil.copytree(outs["nanotron"], tmp_path / "out")
    with pytest.raises(UserError, match="different format"):
        build_directly(corpus, out, format="megatron", **SETTINGS)
    build_directly(corpus, out, format="megatron", overwrite=True, **SETTINGS)
    assert corpora.contents(out).keys() == corpora.contents(outs["megatron"]).keys()


@pytest.mark.parametrize(
    ("kind", "name"),
    [("parquet", "curr_val_1.parquet"), ("megatron", "curr_train_000000.idx"), ("nanotron", "curr_train_a.ds")],
)
def test_someone_elses_file_is_never_replaced(tmp_path, kind, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(UserError, match=name):
        build_directly("sample:", tmp_path, format=kind, overwrite=True)


def test_what_the_trainers_need_of_the_folder(outs):
    assert max(outs["parquet"].glob("*.parquet")).name == "curr_val_000000.parquet"
    assert all("train" in path.name for path in outs["nanotron"].glob("*.ds"))
    prefixes, ends = zip(*map(str.split, (outs["megatron"] / "curr_phases.txt").read_text().splitlines()), strict=True)
    sizes = [(outs["megatron"] / f"{prefix}.bin").stat().st_size // 2 for prefix in prefixes]
    assert np.diff([0, *map(int, ends)]).tolist() == [(size - 1) // 512 for size in sizes] and len(sizes) == 3


@pytest.mark.parametrize("kind", ["jsonl", "nanotron"])
def test_s3_gets_the_same_bytes(outs, corpus, bucket, kind):
    manifest = Manifest.load(build_directly(corpus, bucket / "out", format=kind, **SETTINGS))
    assert manifest == Manifest.load(outs[kind]) and verify(bucket / "out").passed
    assert not [path for path, _ in files_below(bucket) if "staging" in str(path)]
    assert explain(bucket / "out", batch=70).documents[0].text == explain(outs[kind], batch=70).documents[0].text


def test_a_wide_lossy_tokenizer_a_budget_and_empty_steps(tmp_path):
    tokenizer = json.loads(trained("unigram").to_str())
    tokenizer["model"]["vocab"][2:2] = [[f"\ue000{number}", -99.0] for number in range(70_000)]
    (tmp_path / "wide.json").write_text(json.dumps(tokenizer))
    originals = [*corpora.SAMPLE[:8], *ODD]
    corpus = corpora.write_jsonl(tmp_path / "a.jsonl", originals)
    more = {"tokenizer": str(tmp_path / "wide.json"), "tokens": 5000, "steps": 20, "holdout": 0, "schedule": "sorted"}
    outs = {kind: build_directly(corpus, tmp_path / kind, format=kind, **more) for kind in ("llmc", *SUFFIXES)}
    assert all(verify(out).passed for out in outs.values())
    assert corpora.stream(outs["llmc"]).max() > 65_535
    assert 0 in [shard.documents for shard in Manifest.load(outs["jsonl"]).shards]
    for kind in ("megatron", "nanotron"):
        assert held(outs[kind], kind) == expected(outs["llmc"], kind)
    rows = pl.read_parquet(outs["llmc"] / "order")["index"]
    assert held(outs["parquet"], "parquet") == held(outs["jsonl"], "jsonl") == [originals[row] for row in rows]


def test_a_document_that_stops_inside_a_character_becomes_valid_text(tmp_path):
    corpus = corpora.write_bin(tmp_path / "a.bin", [*corpora.stream_of([*corpora.SAMPLE[:20], "Smile"]), 127])
    out = build_directly(corpus, tmp_path / "out", format="parquet", holdout=0, steps=1)
    assert any(text.startswith("Smile") and text.endswith("\ufffd") for text in held(out, "parquet"))
    assert verify(out).passed


def test_an_output_of_text_is_an_input_again(outs, tmp_path):
    out = build_directly(outs["jsonl"], tmp_path, format="parquet", steps=1)
    assert sorted(held(out, "parquet")) == sorted(held(outs["jsonl"], "jsonl"))
    assert held(out, "parquet", "val") == held(outs["jsonl"], "jsonl", "val")


def test_an_output_in_format_2_still_opens():
    folder = Path(__file__).with_name("format-2")
    assert verify(folder).passed
    assert sorted(held(folder, "jsonl") + held(folder, "jsonl", "val")) == sorted(corpora.SAMPLE[:14])
    answer = explain(folder, doc="sample-0005")
    assert (answer.documents[0].text, answer.runs.publish, answer.notes) == (corpora.SAMPLE[4], "a-run", [])


@pytest.mark.skipif("CURRICULUM_READERS" not in os.environ, reason="needs the trainers' libraries: docs/trainers.md")
def test_the_owners_readers_give_the_same(outs, tmp_path):
    script = Path(__file__).with_name("owners_readers.py")
    environment = os.environ | {"HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1"}
    subprocess.run([os.environ["CURRICULUM_READERS"], script, outs["llmc"].parent], check=True, env=environment)
    found = json.loads((outs["llmc"].parent / "read.json").read_text())
    tokens = expected(outs["llmc"], "megatron")
    for name in ("datasets parquet", "datasets json", "streamed parquet", "streamed json", "datatrove jsonl"):
        assert found[name] == corpora.decoded(outs["llmc"]), name
    assert found["megatron"] == found["datatrove index"] == tokens
    steps = [np.fromfile(path, "<u2") for path in sorted(outs["nanotron"].glob("*.ds"))]
    assert found["datatrove samples"] == [token for step in steps for token in step[: len(step) // 65 * 65].tolist()]
