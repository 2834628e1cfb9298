"""However a file is saved or cut into pieces, it gives the same documents."""

import gzip
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from curriculum_pipeline.corpus import llmc
from curriculum_pipeline.corpus.files import discover
from curriculum_pipeline.corpus.parts import pack, sampling_ranks
from curriculum_pipeline_tests import corpora
from curriculum_pipeline_tests.corpus.reading import READING, batches, pieces, sources, texts

TEXTS = ["One.", "Zwei\u2028drei\nvier \U0001f600", "nul \0 here"]
LINES = "".join(json.dumps({"text": text}, ensure_ascii=False) + "\n" for text in TEXTS).encode()


@pytest.mark.parametrize(
    ("name", "content"),
    {
        "plain.jsonl": LINES,
        "windows.JSONL": b"\xef\xbb\xbf" + LINES.replace(b"\n", b"\r\n"),
        "gaps.ndjson": b"\n" + LINES.replace(b"\n", b"\n \n").rstrip(),
        "members.json.gz": gzip.compress(LINES[:9], mtime=0) + gzip.compress(LINES[9:], mtime=0),
        "frames.jsonl.zst": zstandard.compress(LINES[:9]) + zstandard.compress(LINES[9:]),
        "from-pandas.json": LINES.replace(b"}", b', "score": NaN}'),
    }.items(),
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_jsonl_as_it_is_saved(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert texts(tmp_path / name) == TEXTS


def test_half_a_surrogate_pair_is_replaced(tmp_path):
    assert texts(corpora.write_jsonl(tmp_path / "a.jsonl", ["a \ud83d b"])) == ["a \ufffd b"]


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string(), pa.string_view(), pa.binary(), "dictionary"], ids=str)
def test_parquet_with_any_kind_of_string(tmp_path, kind):
    column = pa.array([*TEXTS, None])
    column = column.dictionary_encode() if kind == "dictionary" else column.cast(kind)
    pq.write_table(pa.table({"meta": [{"a": 1, "text": "no"}] * 4, "id": range(4), "text": column}), tmp_path / "a.pq")
    assert texts(tmp_path) == [*TEXTS, ""]
    assert batches(tmp_path)[0].names["doc_id"].to_pylist() == ["0", "1", "2", "3"]


@given(documents=st.lists(st.text(max_size=30), max_size=12), piece_bytes=st.integers(1, 80))
def test_jsonl_pieces_own_each_line_once(tmp_path, monkeypatch, documents, piece_bytes):
    monkeypatch.setattr("curriculum_pipeline.corpus.lines.PIECE_BYTES", piece_bytes)
    assert texts(corpora.write_jsonl(tmp_path / "a.jsonl", documents)) == documents


@given(
    documents=st.lists(st.lists(st.integers(0, 50255), max_size=12), min_size=1, max_size=8),
    fragment=st.integers(0, 5),
    cuts=st.lists(st.floats(0, 1), max_size=5),
    piece_bytes=st.integers(5, 60),
)
def test_documents_that_straddle_bin_files_stay_whole(
    tmp_path_factory, monkeypatch, documents, fragment, cuts, piece_bytes
):
    monkeypatch.setattr(llmc, "PIECE_BYTES", piece_bytes)
    folder = tmp_path_factory.mktemp("bin")
    stream = np.array([7] * fragment + [token for document in documents for token in (corpora.EOT, *document)])
    for number, tokens in enumerate(np.split(stream, sorted(int(cut * len(stream)) for cut in cuts)), 8):
        corpora.write_bin(folder / f"train_{number:06d}.bin", tokens)
    assert [tokens.tolist() for batch in batches(folder) for tokens in batch.tokens] == documents
    assert sum(llmc.join(sources(folder), READING.tokenizer)[1].values()) == fragment


def test_bin_files_with_a_gap_in_their_numbers_are_not_joined(tmp_path):
    corpora.write_bin(tmp_path / "train_1.bin", [corpora.EOT, 1, 2])
    later = corpora.write_bin(tmp_path / "train_3.bin", [3, 4, corpora.EOT, 5])
    assert [tokens.tolist() for batch in batches(tmp_path) for tokens in batch.tokens] == [[1, 2], [5]]
    assert llmc.join(sources(tmp_path), READING.tokenizer)[1] == {later: 2}


@pytest.mark.parametrize("name", ["one.jsonl", "one.jsonl.zst", "one-row-group.parquet"])
def test_one_large_file_becomes_several_parts(tmp_path, name):
    documents = [f"{np.random.default_rng(row).bytes(20_000).hex()} {row}" for row in range(900)]
    if name.endswith("parquet"):
        corpora.write_parquet(tmp_path / name, documents)
    else:
        plain = corpora.write_jsonl(tmp_path / name, documents).read_bytes()
        (tmp_path / name).write_bytes(zstandard.compress(plain, 1) if name.endswith("zst") else plain)
    assert len(pack(pieces(tmp_path))) == 3
    assert texts(tmp_path) == documents


def test_a_sample_is_spread_over_the_files_whatever_their_names(tmp_path, monkeypatch):
    monkeypatch.setattr("curriculum_pipeline.corpus.lines.PIECE_BYTES", 1000)
    for seed in range(5):
        corpora.write_jsonl(tmp_path / "a" / f"{seed}.jsonl", corpora.texts(200, seed))
        corpora.write_jsonl(tmp_path / "b" / f"{9 - seed}.jsonl", corpora.texts(200, seed))

    def sample(folder, seed):
        every = pieces(tmp_path / folder)
        chosen = np.flatnonzero(sampling_ranks(every, seed) < 0.1)
        return sorted((every[index].source.size, every[index].start) for index in chosen)

    assert sample("a", 1) == sample("b", 1) != sample("a", 2)
    _, per_file = np.unique([size for size, _ in sample("a", 1)], return_counts=True)
    assert len(per_file) == 5
    assert np.ptp(per_file) <= 3


def test_folders_globs_and_repeats_name_each_file_once(tmp_path):
    folder = tmp_path / "my [2024] données"
    first, second = (corpora.write_jsonl(folder / name, ["x"]) for name in ("a.jsonl", "deep/b.jsonl"))
    for name in ("README.md", "_SUCCESS", "dataset_info.json", "._a.jsonl"):
        (folder / name).write_text("{")
    (folder / "deep" / "loop").symlink_to(folder)
    found, others = discover([folder, first, tmp_path / "*" / "deep" / "*.jsonl"], lambda _: False)
    assert [source.path for source in found] == [first, second]
    assert {path.name for path in others} == {"README.md", "_SUCCESS", "dataset_info.json"}
