"""WET, CSV, Arrow, JSON arrays and folders of documents."""

import gzip
import json
import re
from dataclasses import replace

import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import curriculum_pipeline as cp
from curriculum_pipeline.config import ScoreSettings
from curriculum_pipeline.corpus import formats, json_array
from curriculum_pipeline.corpus.parts import pack
from curriculum_pipeline.stages.documents import make
from curriculum_pipeline.stages.tables import read_table
from curriculum_pipeline.stages.tools import Tools
from curriculum_pipeline.storage.files import write_bytes
from curriculum_pipeline_tests import corpora
from curriculum_pipeline_tests.corpus.reading import (
    READING,
    as_csv,
    batches,
    names,
    pieces,
    sources,
    texts,
    warc_record,
    write,
    write_arrow,
)

TEXTS = ['"Well," she said; twice.', "Zwei\u2028drei\n\nvier\t\U0001f600", "nul \0 here", "", " NA"]
NEW = ["a.json", "b.json.gz", "c.csv", "d.tsv.zst", "e.wet", "f.wet.gz", "g.arrow", "h.feather", "folder"]
ROWS = [("id", "text"), *enumerate(TEXTS)]


@pytest.mark.parametrize("name", NEW)
def test_each_format_gives_its_documents_named_or_in_a_folder_or_by_way_of_a_copy(tmp_path, monkeypatch, name):
    path = write(tmp_path / name, TEXTS)
    assert texts(path) == texts(tmp_path) == TEXTS
    monkeypatch.setattr(formats, "LARGEST_UNCOPIED", 1)
    assert texts(path) == TEXTS


def test_s3_gives_the_same(tmp_path, bucket):
    for name in NEW:
        write(tmp_path / name, TEXTS)
    for name, content in corpora.contents(tmp_path).items():
        write_bytes(bucket / name, content)
    cp.score([bucket / name for name in NEW], tmp_path / "remote.jsonl")
    cp.score([tmp_path / name for name in NEW], tmp_path / "local.jsonl")
    remote, local = (pl.read_ndjson(tmp_path / f"{name}.jsonl").drop("source") for name in ("remote", "local"))
    assert len(remote) == len(NEW) * len(TEXTS)
    assert remote.equals(local)


def test_a_folder_of_documents_builds_the_shards_of_the_same_texts_in_files_of_one_line(tmp_path):
    documents = corpora.texts(30)
    for row, text in enumerate(documents):
        corpora.write_jsonl(tmp_path / "lines" / f"{row:05}.jsonl", [text])
    cp.build(tmp_path / "lines", tmp_path / "a")
    cp.build(write(tmp_path / "folder", documents), tmp_path / "b")
    assert corpora.stream(tmp_path / "a").tolist() == corpora.stream(tmp_path / "b").tolist()
    assert pl.read_parquet(tmp_path / "b" / "scores")["doc_id"][:2].to_list() == ["00000.txt", "00001.md"]


def test_the_store_tells_a_file_of_lines_from_the_same_file_as_one_document(tmp_path):
    path = write(tmp_path / "a.txt", ["One.", "Two."])
    tools = Tools(ScoreSettings(inputs=".", out="."))
    assert [len(read_table(make(tools, *pack(pieces(given_as))))) for given_as in (path, tmp_path)] == [2, 1]


@pytest.mark.parametrize(
    "content",
    [
        as_csv(ROWS).encode("utf-8-sig"),
        as_csv(ROWS, delimiter=";").rstrip().encode(),
        as_csv(ROWS, delimiter="\t").encode("utf-16"),
        as_csv(ROWS, lineterminator="\r", quoting=1).encode(),
        f"sep=;\nMy corpus\n\n{as_csv(ROWS, delimiter=';')}\n\n".encode(),
        as_csv([(" ID", "Text ", ""), *((*row, "") for row in ROWS[1:])]).encode(),
    ],
    ids=["marked", "semicolons", "unicode-text", "cr", "titles", "loose-header"],
)
def test_csv_as_it_is_saved(tmp_path, content):
    (path := tmp_path / "A.CSV").write_bytes(content)
    assert (texts(path), names(path, "doc_id")) == (TEXTS, list("01234"))


def test_tsv_without_quoting_and_a_column_of_numbers(tmp_path):
    (path := tmp_path / "a.tsv").write_text('text\tease\n"Well," she said.\t1.5\nA 5" nail\t\n')
    (batch,) = batches(path, reading=replace(READING, columns=("ease",)))
    assert batch.texts.texts() == ['"Well," she said.', 'A 5" nail']
    assert str(batch.numbers["ease"].tolist()) == "[1.5, nan]"


@given(documents=st.lists(st.text('a,;"\t\r\n é'), max_size=6), name=st.sampled_from(["a.csv", "a.tsv"]))
def test_any_text_survives_csv(tmp_path, documents, name):
    assert texts(write(tmp_path / name, documents)) == documents


@given(
    records=st.lists(st.fixed_dictionaries({"n": st.floats() | st.none(), "text": st.text('a"\\],\n\U0001f600')})),
    window=st.integers(1, 40),
    indent=st.sampled_from([None, 2]),
)
def test_a_json_array_is_the_same_through_any_window(tmp_path, monkeypatch, records, window, indent):
    monkeypatch.setattr(json_array, "WINDOW", window)
    (path := tmp_path / "a.json").write_text(json.dumps(records, indent=indent), "utf-8-sig")
    assert [record["text"] for _, record in json_array.read(path)] == [record["text"] for record in records]


def test_json_objects_that_span_lines(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps({"text": "a \ud83d b"}, indent=2), "utf-16")
    assert texts(tmp_path) == ["a \ufffd b"]


def test_wet_keeps_the_url_the_id_and_the_dump(tmp_path):
    records = [warc_record(b"isPartOf: CC-MAIN-2024-10", "warcinfo"), warc_record(b"Hi.", number=7)]
    (path := tmp_path / "a.warc.wet.gz").write_bytes(b"".join(map(gzip.compress, records)))
    found = [names(path, name) for name in ("doc_id", "url", "dump")]
    assert found == [["<urn:uuid:7>"], ["http://example.org/7"], ["CC-MAIN-2024-10"]]


def test_a_real_wet_file(shared):
    path = shared / "commoncrawl" / "sample.warc.wet.gz"
    pages = re.findall(rb"Type: conversion\r\n.*?Length: (\d+)\r\n", gzip.decompress(path.read_bytes()), re.DOTALL)
    assert [len(text.encode()) for text in texts(path)] == list(map(int, pages)) != []
    assert all(url.startswith("http") for url in names(path, "url"))


@pytest.mark.parametrize("name", ["a.arrow", "a.feather"])
@pytest.mark.parametrize("kind", [pa.large_string(), pa.string_view(), pa.binary(), "dictionary"], ids=str)
def test_arrow_with_any_kind_of_string(tmp_path, name, kind):
    column = pa.array([*TEXTS, None])
    column = column.dictionary_encode() if kind == "dictionary" else column.cast(kind)
    table = pa.table({"id": range(6), "metadata": [{"url": "u"}] * 6, "text": column})
    path = write_arrow(tmp_path / name, table, 4, compression="zstd")
    assert (texts(path), names(path, "doc_id"), names(path, "url")) == ([*TEXTS, ""], list("012345"), ["u"] * 6)


def test_arrow_from_polars(tmp_path):
    pl.DataFrame({"text": TEXTS}).write_ipc(tmp_path / "a.ipc", compression="lz4")
    pl.DataFrame({"text": TEXTS}).write_ipc_stream(tmp_path / "b.arrows")
    assert texts(tmp_path) == TEXTS * 2


def test_a_document_is_the_same_however_it_was_saved(tmp_path):
    text = "# coding: latin-1\nname = 'é'\n"
    (tmp_path / "a.TXT").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    (tmp_path / "b.md").write_bytes(text.encode("utf-16"))
    (tmp_path / "c.py").write_bytes(text.encode("latin-1"))
    assert texts(tmp_path) == [text] * 3
    assert texts(tmp_path / "a.TXT") == texts(tmp_path / "*.TXT") == text.splitlines()


NOTES = ["README.md", "LICENSE.txt", "metadata.json", "stats.csv"]


@pytest.mark.parametrize(
    ("corpus", "beside"),
    [
        (["a.parquet", "b.jsonl"], [*NOTES, "load.py", "big.csv", "a.arrow", "a.wet"]),
        (["data-0.arrow"], [*NOTES, "state.json", "dataset_info.json", "cache-3f.arrow", "big.txt"]),
        (["big.csv", "b.tsv"], [*NOTES, "load.py"]),
        (["big.md", "deep/README.md", "deep/b.py", "notes.txt"], [*NOTES, "index.csv"]),
    ],
)
def test_what_lies_beside_a_corpus_is_passed_over(tmp_path, corpus, beside):
    (tmp_path / "deep").mkdir()
    for name in corpus + beside:
        (tmp_path / name).write_text("x" * (100 if "big" in name or name in NOTES else 1))
    for given_as in (tmp_path, tmp_path / "*"):
        assert {source.path for source in sources(given_as)} == {tmp_path / name for name in corpus}


def test_notes_alone_are_no_corpus_unless_they_are_named(tmp_path):
    for name in NOTES:
        (tmp_path / name).write_text("x")
    with pytest.raises(cp.UserError, match="holds no file of"):
        sources(tmp_path)
    assert [len(sources(tmp_path / name)) for name in NOTES] == [1] * 4


def test_a_tree_of_tiny_documents_is_one_part(tmp_path):
    for folder in range(30):
        write(tmp_path / str(folder), ["x"])
    assert len(pack(pieces(tmp_path))) == 1


@pytest.mark.parametrize("name", ["a.json", "a.json.gz", "a.csv", "a.tsv.gz", "a.arrow", "a.feather"])
def test_filter_writes_the_same_format(tmp_path, name):
    path, out, sidecar = write(tmp_path / name, TEXTS + corpora.texts(9)), tmp_path / f"out-{name}", tmp_path / "s"
    cp.score(path, sidecar)
    scores = pl.read_ndjson(sidecar)["score"].fill_null(-1)
    cp.filter(path, out, scores=sidecar, threshold=scores.median())
    assert texts(out) == [text for text, score in zip(texts(path), scores, strict=True) if score >= scores.median()]
    assert name.endswith(".gz") or out.read_bytes()[:1] == path.read_bytes()[:1]


@pytest.mark.parametrize("name", ["a.wet", "folder"])
def test_filter_refuses_what_it_cannot_write(tmp_path, name):
    with pytest.raises(cp.UserError, match="`filter` cannot write"):
        cp.filter(write(tmp_path / name, TEXTS), tmp_path / "out", scores=tmp_path / "s", top=1)
