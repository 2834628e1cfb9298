"""The same text in the shapes that corpora come in."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.parquet as pq


def texts(files: list[Path], megabytes: float) -> Iterator[str]:
    left = megabytes * 1e6
    for batch in (batch for file in files for batch in pq.ParquetFile(file).iter_batches(1000, columns=["text"])):
        for text in batch["text"].to_pylist():
            yield text
            if (left := left - len(text.encode())) <= 0:
                return


def write_parquet(folder: Path, documents: list[str], rows: int) -> None:
    table = pa.table({"id": np.arange(len(documents)).astype(str), "text": pa.array(documents, pa.large_string())})
    pq.write_table(table, folder / "text.parquet", row_group_size=rows)


def usual(folder: Path, documents: list[str]) -> None:
    write_parquet(folder, documents, 1000)


def one_row_group(folder: Path, documents: list[str]) -> None:
    write_parquet(folder, documents, len(documents))


def tiny_files(folder: Path, documents: list[str]) -> None:
    for number, rows in enumerate(np.array_split(np.arange(len(documents)), 20_000)):
        lines = b"".join(orjson.dumps({"text": documents[row]}) + b"\n" for row in rows)
        (folder / f"{number:05d}.jsonl").write_bytes(lines)


def one_liners(folder: Path, documents: list[str]) -> None:
    with (folder / "text.jsonl").open("wb") as file:
        for text in documents:
            file.writelines(orjson.dumps({"text": text[at : at + 100]}) + b"\n" for at in range(0, len(text), 100))


def books(folder: Path, documents: list[str]) -> None:
    write_parquet(folder, ["\n\n".join(documents[at : at + 300]) for at in range(0, len(documents), 300)], 4)


# By name: how it is written, and its megabytes of text.
SHAPES = {
    "1 MB": (usual, 1),
    "100 MB": (usual, 100),
    "20,000 files": (tiny_files, 100),
    "one row group": (one_row_group, 1000),
    "one-liners": (one_liners, 200),
    "books": (books, 200),
}


def make(name: str, files: list[Path], folder: Path) -> None:
    write, megabytes = SHAPES[name]
    folder.mkdir()
    write(folder, list(texts(files, megabytes)))
