"""A damaged record stops the work with its place, or is listed and passed over."""

import gzip
import json
import re

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import curriculum_pipeline as cp
from curriculum_pipeline.corpus import formats, lines
from curriculum_pipeline_tests import corpora
from curriculum_pipeline_tests.corpus.reading import SKIPPING, texts, warc_record, write, write_arrow

LINES = b'{"text": "One."}\n\n{"text": "cut\n{"text": "Two."}\n'
BYTES = pa.table({"text": pa.array([b"One.", b"caf\xe9", b"Two."]).view(pa.string())})
ONE, TWO = (corpora.stream_of([text]) for text in ("One.", "Two."))
PAGE = warc_record(b"One.")
# Each holds `One.`, a damaged record, and `Two.`
DAMAGED = {
    "a.jsonl": (LINES, "line 3: not one whole"),
    "b.jsonl.gz": (gzip.compress(LINES), "line 3: not one whole"),
    "c.txt": (b"One.\ncaf\xe9\nTwo.", "line 2: not UTF-8"),
    "d.json": (b'[{"text":\n"One."},\n{"text": 3},{"text": "Two."}]', "line 3: has no text"),
    "e.json": (b'[{"text": "One."},\n{"text": "\xe9"},{"text": "Two."}]', "line 2: not UTF-8"),
    "f.csv": (b'n,text\n"1\n",One.\n2,a,b\n3,Two.', "line 4: has 3 cells"),
    "g.csv": (b'n,text\n1,One.\n2,"open\n3,Two.\n', "line 3: has a quotation mark"),
    "h.csv": (b"n,text\n1,One.\n2,caf\xe9\n3,Two.\n", "line 3: not UTF-8"),
    "i.wet": (PAGE + warc_record(b"\xe9") + warc_record(b"Two."), "record 2: not UTF-8"),
    "j.parquet": (lambda path: pq.write_table(BYTES, path, row_group_size=1), "row 1: not UTF-8"),
    "k.arrow": (lambda path: write_arrow(path, BYTES, 1), "row 1: not UTF-8"),
    "l.bin": (lambda path: corpora.write_bin(path, [*ONE, corpora.EOT, 60_000, *TWO]), "token 4: gpt2 has no id"),
}


def save(path, content):
    content(path) if callable(content) else path.write_bytes(content)
    return path


@pytest.mark.parametrize("name", DAMAGED)
def test_it_stops_the_reading_or_leaves_an_empty_document(tmp_path, monkeypatch, name):
    monkeypatch.setattr(lines, "PIECE_BYTES", 7)
    path = save(tmp_path / name, DAMAGED[name][0])
    for _ in range(1 + (not name.endswith((".jsonl", ".txt", ".bin")))):  # And then from a stored copy.
        assert texts(path, reading=SKIPPING) == ["One.", "", "Two."]
        with pytest.raises(cp.UserError, match=f"{name}, {DAMAGED[name][1]}.*--skip-bad-records"):
            texts(path)
        monkeypatch.setattr(formats, "LARGEST_UNCOPIED", 1)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", b'[{"text": "One."},\n{"text": "cut', "line 2: not valid JSON"),
        ("a.json", b'[{"text": "One."}\n', "line 2: .*ends early"),
        ("a.json", b"[" * 100_000, "line 1: not valid JSON"),
        ("a.jsonl", LINES.decode().encode("utf-16"), "is in UTF-16"),
        ("a.jsonl", LINES.replace(b"\n", b"\r"), "CR alone"),
        ("a.csv", b"body,n\nx,1\n", "no header with a column `text`.*body"),
        ("a.csv", b"text,text\nx,y\n", "two columns"),
        ("a.wet", PAGE + PAGE[:-7], "record 2: damaged, cut short"),
        ("a.wet", PAGE + PAGE[:30], "record 2: damaged, cut short"),
        ("a.wet", PAGE.replace(b"Length: 4", b"Length: 2") + PAGE, "record 1: damaged"),
        ("a.wet", b"<html>", "not WET"),
        ("a.wet.gz", gzip.compress(PAGE)[:-9], "cut short"),
        ("a.arrow", lambda path: path.write_bytes(write(path, ["x" * 99]).read_bytes()[:-40]), "cut short"),
        ("a.feather", b"", "not Arrow"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_whose_records_cannot_be_told_apart_always_stops_it(tmp_path, name, content, message):
    with pytest.raises(cp.UserError, match=f"{name}.*{message}"):
        texts(save(tmp_path / name, content), reading=SKIPPING)


def test_a_build_lists_them_also_from_the_store_and_only_with_the_flag(tmp_path, curriculum, home):
    inputs = [save(tmp_path / name, content) for name, (content, _) in DAMAGED.items()]
    inputs.append(save(tmp_path / "m.md", b"caf\xe9"))
    expected = [*(f"{name}, {message}" for name, (_, message) in DAMAGED.items()), "m.md: not UTF-8"]
    for out in ("first", "second"):
        status, said, _ = curriculum("build", *inputs, "--out", tmp_path / out, "--holdout", 0, "--skip-bad-records")
        assert (status, "Skipped 13 damaged records" in said, expected[0] in said) == (0, True, True)
        listed = json.loads((tmp_path / out / "manifest.json").read_text())["skipped"]
        assert all(line.startswith(f"{tmp_path}/{start}") for line, start in zip(listed, expected, strict=True))
    assert sorted(corpora.decoded(tmp_path / "second")) == ["One."] * 12 + ["Two."] * 12
    scores = pl.read_parquet(tmp_path / "second" / "scores")
    assert scores.filter(pl.col("tokens") > 0)["row"].to_list() == [0, 2] * 12
    assert cp.verify(tmp_path / "second").passed
    status, _, error = curriculum("build", *inputs, "--out", tmp_path / "second", "--holdout", 0)
    assert (status, expected[0] in error) == (1, True)


@pytest.mark.parametrize("name", ["a.jsonl", "c.txt", "e.json", "g.csv", "j.parquet", "k.arrow", "l.bin"])
def test_the_sidecar_marks_them_and_filter_drops_them(tmp_path, curriculum, name):
    path, sidecar, out = save(tmp_path / name, DAMAGED[name][0]), tmp_path / "s.jsonl", tmp_path / f"out-{name}"
    _, said, _ = curriculum("score", path, "--out", sidecar, "--skip-bad-records")
    assert re.search(f"Skipped 1 .*\n.*{name}, {DAMAGED[name][1]}", said)
    assert pl.read_ndjson(sidecar)["skipped"].is_null().to_list() == [True, False, True]
    cp.filter(path, out, scores=sidecar, top=1)
    assert texts(out) == ["One.", "Two."]


def test_a_wrong_field_is_not_skipped_over(tmp_path):
    with pytest.raises(cp.UserError, match=r"line 1: .*--text-field: text.*No record is sound"):
        cp.score(write(tmp_path / "a.jsonl", ["x", "y"]), tmp_path / "s", text_field="body", skip_bad_records=True)
