"""Awkward documents, ids and paths, all in one build."""

import json

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

import curriculum_pipeline as cp
from curriculum_pipeline_tests import corpora

ODD = ["nul \0 here", "half \ud83d a pair", "\U0001f600" * 9, "只有中文的文档", "no sentence end", "a" * 10_000_000]


def test_every_document_arrives_once_with_a_score_and_a_name(tmp_path):
    folder = tmp_path / "my [2024] données"
    corpora.write_jsonl(folder / "a b.JSONL", ODD)
    (folder / "b.jsonl").write_text('{"id": 7, "text": "B1."}\n{"id": 7, "text": "B2."}\n{"id": null, "text": "B3."}')
    pq.write_table(pa.table({"text": ["C1.", "C2."], "id": [1, None], "extra": [[1], []]}), folder / "c.PARQUET")
    pq.write_table(pa.table({"extra": ["x"], "text": pa.array(["D1."], pa.large_string())}), folder / "d.parquet")
    for name in ("README.md", "_SUCCESS", ".hidden.jsonl"):
        (folder / name).write_text("{")
    inputs = [folder, folder / "b.jsonl"]
    texts = [*(text.replace("\ud83d", "\ufffd") for text in ODD), "B1.", "B2.", "B3.", "C1.", "C2.", "D1."]
    ids = [*(f"a b.JSONL:{row}" for row in range(6)), "7", "7", "b.jsonl:2", "1", "c.PARQUET:1", "d.parquet:0"]

    cp.build(inputs, folder / "out", holdout=0)
    assert sorted(corpora.decoded(folder / "out")) == sorted(texts)
    scores = pl.read_parquet(sorted((folder / "out" / "scores").iterdir()), glob=False)
    assert scores["doc_id"].to_list() == ids

    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    cp.score(inputs, tmp_path / "s.jsonl")
    rows = [json.loads(line, parse_constant=refuse) for line in (tmp_path / "s.jsonl").read_bytes().splitlines()]
    assert [(row["doc_id"], row["tokens"]) for row in rows] == list(zip(ids, scores["tokens"], strict=True))
    assert all(0 <= row["score"] <= 10 and 0 <= row["junk"] <= 1 for row in rows)
