"""How fast each format is found, hashed and read on one core, in CPU time, against Parquet in the same run.

python benchmarks/readers.py FILE.parquet
"""

import argparse
import csv
import gzip
import json
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from curriculum_pipeline.config import ScoreSettings
from curriculum_pipeline.corpus import formats
from curriculum_pipeline.corpus.files import discover
from curriculum_pipeline.stages.tools import Tools

DOCUMENTS = 20_000


def write_formats(folder: Path, table: pa.Table) -> None:
    records = table.to_pylist()
    pq.write_table(table, folder / "a.parquet", row_group_size=1000)
    with pa.ipc.new_stream(str(folder / "a.arrow"), table.schema) as writer:
        writer.write_table(table, 1000)
    (folder / "a.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    (folder / "a.json").write_text(json.dumps(records))
    with (folder / "a.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([["text"], *(record.values() for record in records)])
    (folder / "files").mkdir()
    with (folder / "a.wet.gz").open("wb") as file:
        for row, text in enumerate(record["text"].encode() for record in records):
            head = f"WARC/1.0\r\nWARC-Type: conversion\r\nContent-Length: {len(text)}\r\n\r\n"
            file.write(gzip.compress(head.encode() + text + b"\r\n\r\n", 1))
            (folder / "files" / f"{row}.md").write_bytes(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    table = pa.table(next(pq.ParquetFile(parser.parse_args().corpus).iter_batches(DOCUMENTS, columns=["text"])))
    reading, rates = Tools(ScoreSettings(inputs=".", out=".")).reading, {}
    with TemporaryDirectory() as folder:
        write_formats(Path(folder), table)
        for path in Path(folder).iterdir():
            started, size = time.process_time(), 0
            for source in discover([path], lambda _: False)[0]:
                for piece in formats.reader(source).pieces(source, reading):
                    list(map(xxhash.xxh3_128_digest, formats.reader(source).content(piece, reading)))
                    size += sum(len(batch.texts.values) for batch in formats.read(piece, reading))
            rates[path.name] = size / 1e6 / (time.process_time() - started)
    for name, rate in sorted(rates.items(), key=lambda item: -item[1]):
        print(f"{name:<10}{rate:6.0f} MB/s{rate / rates['a.parquet']:6.2f}")


if __name__ == "__main__":
    main()
