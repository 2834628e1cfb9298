import gzip
import json
import re
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zstandard

from curriculum_pipeline.config import OrderSettings
from curriculum_pipeline_tests import corpora

GOOD = b'{"text": "Some words."}\n'


def cut(path, keep=-40):
    path.write_bytes(path.read_bytes()[:keep])


BAD_INPUT = {
    "gone.jsonl": (lambda path: None, "no such file"),
    "notes.docx": (lambda path: path.write_text("x"), "going by the extension"),
    "nothing.jsonl": (lambda path: path.write_bytes(b""), "the corpus is empty"),
    "broken.jsonl": (lambda path: path.write_bytes(GOOD * 99 + b'{"text": "cut\n' + GOOD), "line 100: not one whole"),
    "content.jsonl": (lambda path: path.write_bytes(GOOD + b'{"content": "x"}'), "line 2: has no text.*content"),
    "number.jsonl": (lambda path: path.write_bytes(b'{"text": 3}'), "line 1: has no text"),
    "latin.jsonl": (lambda path: path.write_bytes(b'{"text": "caf\xe9"}'), "line 1: not JSON in UTF-8"),
    "array.jsonl": (lambda path: path.write_bytes(b'[{"text": "x"}]'), "one object a line"),
    "cut.jsonl.gz": (lambda path: path.write_bytes(gzip.compress(GOOD * 99)[:-9]), "cut short"),
    "cut.jsonl.zst": (lambda path: path.write_bytes(zstandard.compress(GOOD * 99)[:-4]), "cut short"),
    "cut.parquet": (lambda path: cut(corpora.write_parquet(path, ["x"])), "cut short"),
    "body.parquet": (lambda path: pq.write_table(pa.table({"body": ["x"]}), path), "--text-field: body"),
    "ints.parquet": (lambda path: pq.write_table(pa.table({"text": [1]}), path), "int64, not text"),
    "bytes.parquet": (lambda path: pq.write_table(pa.table({"text": [b"\xff"]}), path), "not UTF-8"),
    "magic.bin": (lambda path: corpora.write_bin(path, [corpora.EOT, 1], magic=7), "magic number 7"),
    "cut.bin": (lambda path: cut(corpora.write_bin(path, [corpora.EOT] * 99)), "promises 99 tokens and it holds 79"),
    "llama.bin": (lambda path: corpora.write_bin(path, [corpora.EOT, 1, 60_000]), "token 2: gpt2 has no id 60000"),
}


@pytest.mark.parametrize("command", ["build", "score"])
@pytest.mark.parametrize("name", BAD_INPUT)
def test_bad_input_gets_one_message_and_no_output(tmp_path, curriculum, monkeypatch, command, name):
    monkeypatch.setattr("curriculum_pipeline.corpus.lines.PIECE_BYTES", 500)
    make, cause = BAD_INPUT[name]
    make(tmp_path / name)
    status, said, error = curriculum(command, tmp_path / name, "--out", tmp_path / "out")
    assert (status, said) == (1, "")
    assert re.search(f"^error: .*{name}.*{cause}.*\n\\Z", error, re.MULTILINE), error
    assert not (tmp_path / "out").is_file()
    assert not (tmp_path / "out" / "manifest.json").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--tokens", "lots"], "not a size"),
        (["--tokens", "2.5B"], "more than 100 passes"),
        (["--steps", "50", "--batch-tokens", "524288"], "cannot fill 50 steps"),
        (["--holdout", "5"], "`holdout`: Input should be less than 1"),
        (["--alpha", "nan"], "`alpha`"),
        (["--end-of-text", "."], "ordinary text makes the token"),
        (["--model", "nowhere"], "no such model"),
        (["--tokenizer", "nowhere.json"], "cannot read the tokenizer"),
        (["--val", "sample:"], "no other input"),
    ],
)
def test_bad_settings(tmp_path, curriculum, flags, message):
    status, _, error = curriculum("build", "sample:", "--out", tmp_path, *flags)
    assert (status, message in error) == (1, True), error


@pytest.mark.parametrize(
    ("text", "size"), [("2.5B", 2_500_000_000), ("100m", 10**8), ("524,288", 524_288), ("1e6", 10**6)]
)
def test_sizes(text, size):
    assert OrderSettings(tokens=text).tokens == size


def test_flags_win_over_the_config_file(tmp_path, curriculum):
    corpus = tmp_path / "a.jsonl"
    corpus.write_text("".join(json.dumps({"body": text}) + "\n" for text in corpora.SAMPLE))
    config = tmp_path / "c.yaml"
    config.write_bytes(f"\ufeffinputs: {corpus}\r\ntext-field: body\r\nsteps: 4\r\nbatch_tokens: 2K\r\n".encode())
    status, said, _ = curriculum("build", "--config", config, "--out", tmp_path / "out", "--steps", 5)
    assert (status, "Built 5 shards" in said, "of 2,000 tokens" in said, "shrank" in said) == (0, True, True, False)

    config.write_text("alpah: 2")
    assert "c.yaml: `alpah` is not a setting. Did you mean `alpha`?" in curriculum("build", "--config", config)[2]


def test_the_readmes_first_command(tmp_path):
    command = [Path(sys.executable).with_name("curriculum"), "build", "sample:", "--out", "out"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    batches = json.loads((tmp_path / "out" / "manifest.json").read_text())["batches"]
    for phrase in ("out/curr_train_*.bin", f"all {batches} batches", "--steps shrank", "--batch-tokens shrank"):
        assert phrase in done.stdout
    assert all("MB/s" in line and "left" in line for line in done.stderr.splitlines() if line)


def test_a_trained_model_serves_a_build(tmp_path, curriculum):
    """Its rubric runs the other way, and has no junk."""
    (tmp_path / "rubric.yaml").write_text(
        "{name: digits, low: 0, high: 3, easy_end: low, junk: no, instructions: Count.}"
    )
    texts = corpora.texts(600)
    rows = [{"text": text, "digits": min(3, int(40 * sum(map(str.isdigit, text)) / len(text)))} for text in texts]
    (tmp_path / "labels.jsonl").write_text("\n".join(map(json.dumps, rows)))
    model = tmp_path / "my.model"
    status, said, _ = curriculum(
        "train", tmp_path / "labels.jsonl", "--out", model, "--rubric", tmp_path / "rubric.yaml"
    )
    assert (status, "Spearman" in said) == (0, True)
    assert curriculum("build", tmp_path / "labels.jsonl", "--out", tmp_path / "out", "--model", model)[0] == 0
    first, *_, last = json.loads((tmp_path / "out" / "manifest.json").read_text())["shards"]
    assert first["mean_signals"]["digits"] < last["mean_signals"]["digits"]
    assert curriculum("verify", tmp_path / "out")[0] == 0


@pytest.mark.parametrize("command", ["score", "train"])
def test_out_never_replaces_the_input(tmp_path, curriculum, command):
    corpus = corpora.write_jsonl(tmp_path / "a.jsonl", ["Keep me."])
    assert curriculum(command, tmp_path, "--out", corpus)[0] == 1
    assert "Keep me." in corpus.read_text()
