import gzip
import json
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zstandard

import curriculum_pipeline as cp
from curriculum_pipeline.corpus import lines, llmc
from curriculum_pipeline.filtering import copies, scores
from curriculum_pipeline.filtering.selection import top_share
from curriculum_pipeline_tests import corpora

TEXTS = [" ".join(text.split()) for text in corpora.texts(120)]
TEXTS[7] = ""
NAMES = ["a.parquet", "a.jsonl", "a.jsonl.gz", "a.jsonl.zst", "a.txt", "a.txt.gz", "a.bin"]


@pytest.fixture(autouse=True)
def _small_blocks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for module, name in [(copies, "BLOCK_BYTES"), (copies, "GROUP_BYTES"), (scores, "BLOCK_BYTES")]:
        monkeypatch.setattr(module, name, 5000)
    for module in (lines, llmc):
        monkeypatch.setattr(module, "PIECE_BYTES", 20_000)
    monkeypatch.setattr(copies, "BATCH_ROWS", 16)


def write(name, texts):
    path = Path(name)
    if ".parquet" in name:
        table = pa.table({"text": texts, "more": [{"sizes": [len(text)]} for text in texts]}, metadata={"by": "me"})
        pq.write_table(table, path, row_group_size=50, compression="zstd")
    elif ".bin" in name:
        corpora.write_bin(path, corpora.stream_of(texts))
    else:
        rows = texts if ".txt" in name else [f'{{"n":  1.50, "text": {json.dumps(text)}}}' for text in texts]
        compress = {".gz": gzip.compress, ".zst": zstandard.compress}.get(path.suffix, bytes)
        path.write_bytes(compress("".join(f"{row}\n" for row in rows).encode()))
    return path


def content(name):
    if ".parquet" in name:
        return pq.read_table(name).to_pylist(), pq.read_schema(name).metadata
    with {".gz": gzip.open, ".zst": zstandard.open}.get(Path(name).suffix, open)(name, "rb") as file:
        return file.read()


def sidecar(name="s.jsonl"):
    return [json.loads(line) for line in Path(name).read_text().splitlines()]


@pytest.mark.parametrize("name", NAMES)
def test_the_output_is_the_input_less_the_documents_below_the_threshold(name):
    cp.score(write(name, TEXTS), "s.jsonl")
    threshold = sorted(row["score"] or 0 for row in sidecar())[70]
    Path(name).rename(f"moved-{name}")
    done = cp.filter(f"moved-{name}", f"out-{name}", scores="s.jsonl", threshold=threshold)
    write(name, [text for text, row in zip(TEXTS, sidecar(), strict=True) if (row["score"] or 0) >= threshold])
    assert content(f"out-{name}") == content(name)
    assert (done.documents, done.kept_documents, done.lowest_kept) == (120, 50, threshold)

    assert cp.filter(f"moved-{name}", f"out-{name}", scores="s.jsonl", threshold=11).kept_documents == 0
    assert content(f"out-{name}") == content(write(name, []).name)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("changed", [TEXTS[::-1], [*TEXTS[:60], TEXTS[60].swapcase(), *TEXTS[61:]]])
def test_a_sidecar_of_other_input_is_refused(name, changed):
    cp.score(write(name, TEXTS), "s.jsonl")
    with pytest.raises(cp.UserError, match="scores of other input"):
        cp.filter(write(name, changed), f"out-{name}", scores="s.jsonl", top="10%")
    assert not list(Path().glob("*out*"))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda rows: rows[:-1], "one line for each document"),
        (lambda rows: rows[1:], "not all there"),
        (lambda rows: rows[::-1], "not in order"),
        (lambda rows: [*rows[:-1], rows[-1][:30]], "damaged"),
        (lambda rows: ['{"text": "a corpus"}\n'], "not a file that `curriculum score` wrote"),
        (lambda rows: [row.replace('"format_version":1', '"format_version":9') for row in rows], "has format 9"),
    ],
)
def test_a_spoiled_sidecar_is_refused(spoil, message):
    cp.score(write("a.jsonl", TEXTS), "s.jsonl")
    Path("s.jsonl").write_text("".join(spoil(Path("s.jsonl").read_text().splitlines(True))))
    with pytest.raises(cp.UserError, match=message):
        cp.filter("a.jsonl", "out.jsonl", scores="s.jsonl", threshold=0)
    assert not Path("out.jsonl").exists()


@pytest.mark.parametrize("name", ["s.jsonl.gz", "s.jsonl.zst"])
def test_a_sidecar_may_be_compressed(name):
    for out in ("s.jsonl", name):
        cp.score(write("a.txt", TEXTS[:5]), out)
    assert content(name) == content("s.jsonl")
    assert cp.filter("a.txt", "out.txt", scores=name, threshold=0).kept_documents == 5


def test_top_counts_tokens_and_breaks_ties_by_order():
    marks, tokens = np.array([1, 5, np.nan, 3, 3, 3]), np.array([600, 100, 0, 100, 100, 100])
    assert np.flatnonzero(top_share(marks, tokens, 0.1)).tolist() == [1]
    assert np.flatnonzero(top_share(marks, tokens, 0.3)).tolist() == [1, 3, 4]
    assert np.flatnonzero(top_share(marks, tokens, 1)).tolist() == [0, 1, 3, 4, 5]


def test_a_corpus_is_ranked_as_a_whole_and_a_file_by_itself(curriculum):
    Path("corpus").mkdir()
    shutil.copy(write("corpus/a.jsonl", TEXTS[:80]), "corpus/c.jsonl")
    write("corpus/b.jsonl", TEXTS[80:])
    cp.score("corpus", "corpus/s.jsonl")
    status, said, _ = curriculum("filter", "corpus", "--scores", "corpus/s.jsonl", "--top", "25%", "--out", "top.jsonl")
    cp.score("top.jsonl", "s.jsonl")
    every, kept = sidecar("corpus/s.jsonl"), sidecar()
    sizes = [row["tokens"] for row in kept]
    assert sum(sizes) - max(sizes) < sum(row["tokens"] for row in every) / 4 <= sum(sizes)
    assert sorted(row["score"] for row in kept) == sorted(row["score"] or 0 for row in every)[-len(kept) :]
    assert (status, f"Kept {len(kept)} of 200 documents" in said) == (0, True)
    assert cp.filter("corpus/c.jsonl", "c.jsonl", scores="corpus/s.jsonl", top=1).kept_documents == 79


def test_a_document_that_runs_into_the_next_bin_file_is_kept_whole():
    stream = corpora.stream_of(TEXTS[10:30])
    files = [corpora.write_bin(Path("t_1.bin"), stream[:1001]), corpora.write_bin(Path("t_2.bin"), stream[1001:])]
    cp.score(files, "s.jsonl")
    cp.filter(files, "out.bin", scores="s.jsonl", threshold=0)
    assert corpora.read_bin("out.bin").tolist() == stream


def test_plain_text_has_a_line_of_scores_for_every_line():
    Path("a.txt").write_bytes("\ufeffOne day.\r\n\r\n\nSame\u2028line\x0c.\nOne day.\n \nNo end".encode())
    cp.score("a.txt", "s.jsonl")
    rows = sidecar()
    assert [(row["row"], row["score"] is None) for row in rows] == [(row, row in (1, 2, 5)) for row in range(7)]
    assert rows[0]["score"] == rows[4]["score"]
    cp.filter("a.txt", "out.txt", scores="s.jsonl", threshold=0)
    assert content("out.txt").decode() == "One day.\r\nSame\u2028line\x0c.\nOne day.\nNo end\n"

    Path("a.txt").write_bytes(b"One.\rTwo.\r")
    with pytest.raises(cp.UserError, match="CR alone"):
        cp.score("a.txt", "s.jsonl")
    Path("a.txt").write_bytes(b"Fine.\ncaf\xe9\n")
    with pytest.raises(cp.UserError, match=r"a\.txt, line 2: not UTF-8"):
        cp.score("a.txt", "s.jsonl")


def test_blank_lines_of_jsonl_and_notes_in_a_folder_are_not_documents():
    Path("c").mkdir()
    Path("c/README.txt").write_text("About this corpus.")
    Path("c/a.jsonl").write_bytes('\ufeff\n{"text": "One."}\n \r\n{"text": null}\n{"text": "Two."}'.encode())
    assert cp.score("c/*", "s.jsonl").documents == 3
    cp.filter("c", "out.jsonl", scores="s.jsonl", threshold=0)
    assert content("out.jsonl") == b'{"text": "One."}\n{"text": "Two."}\n'


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--scores s.jsonl --top 10% --out a.jsonl", "is one of the inputs"),
        ("--scores s.jsonl --top 10% --out link.jsonl", "is one of the inputs"),
        ("--scores s.jsonl --top 10% --out s.jsonl", "is one of the inputs"),
        ("--scores s.jsonl --top 10% --out b.parquet", "end its name in .jsonl"),
        ("--scores s.jsonl --top 10 --out b.jsonl", "such as 10%"),
        ("--scores s.jsonl --top 10% --threshold 3 --out b.jsonl", "either --threshold or --top"),
        ("--scores s.jsonl --out b.jsonl", "either --threshold or --top"),
        ("--top 10% --out b.jsonl", "Give --scores"),
        ("--scores gone --top 10% --out b.jsonl", "no such file of scores"),
    ],
)
def test_a_slip_is_named_and_costs_nothing(curriculum, flags, message):
    cp.score(write("a.jsonl", TEXTS[:5]), "s.jsonl")
    Path("link.jsonl").symlink_to("a.jsonl")
    before = corpora.contents(Path())
    status, _, error = curriculum("filter", "a.jsonl", *flags.split())
    assert (status, message in error, corpora.contents(Path())) == (1, True, before)
