"""Files in each format, and what the readers make of them."""

import csv
import gzip
import io
import json
from dataclasses import replace

import pyarrow as pa
import zstandard

from curriculum_pipeline.config import ScoreSettings
from curriculum_pipeline.corpus import formats, llmc
from curriculum_pipeline.corpus.files import discover
from curriculum_pipeline.stages.tools import Tools
from curriculum_pipeline.storage.store import Store
from curriculum_pipeline.workers import Workers
from curriculum_pipeline_tests import corpora

READING = Tools(ScoreSettings(inputs=".", out=".")).reading
SKIPPING = replace(READING, skip_bad_records=True)


def sources(*paths):
    return discover(paths, lambda _: False)[0]


def pieces(*paths, reading=READING):
    return formats.cut(llmc.join(sources(*paths), reading.tokenizer)[0], reading, Workers(1), Store())


def batches(*paths, reading=READING):
    return [batch for piece in pieces(*paths, reading=reading) for batch in formats.read(piece, reading)]


def texts(*paths, reading=READING):
    return [text for batch in batches(*paths, reading=reading) for text in batch.texts.texts()]


def names(path, name):
    return [value for batch in batches(path) for value in batch.named(name).to_pylist()]


def as_csv(rows, **dialect):
    csv.writer(out := io.StringIO(), **dialect).writerows(rows)
    return out.getvalue()


def warc_record(content, kind="conversion", number=0):
    head = f"WARC/1.0\r\nWARC-Type: {kind}\r\nWARC-Target-URI: http://example.org/{number}\r\n"
    head += f"WARC-Record-ID: <urn:uuid:{number}>\r\nContent-Length: {len(content)}\r\n\r\n"
    return head.encode() + content + b"\r\n\r\n"


def write_arrow(path, table, rows=None, **options):
    """A `.feather` is in the file format, and an `.arrow` a stream."""
    new = pa.ipc.new_file if path.suffix == ".feather" else pa.ipc.new_stream
    with new(str(path), table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, rows)
    return path


def write(path, documents):
    """In the format that the name says. A name without an extension is a folder of documents."""
    path.parent.mkdir(parents=True, exist_ok=True)
    kind = path.name.removesuffix(".gz").removesuffix(".zst").partition(".")[2]
    if kind == "parquet":
        return corpora.write_parquet(path, documents)
    if kind in ("arrow", "feather"):
        return write_arrow(path, pa.table({"text": pa.array(documents, pa.string())}), 7)
    if kind == "bin":
        return corpora.write_bin(path, corpora.stream_of(documents))
    if not kind:
        path.mkdir()
        for row, text in enumerate(documents):
            (path / f"{row:05}.{('txt', 'md', 'py')[row % 3]}").write_bytes(text.encode())
        return path
    content = {
        "jsonl": lambda: "".join(json.dumps({"text": text}) + "\n" for text in documents).encode(),
        "json": lambda: json.dumps([{"text": text} for text in documents], indent=1).encode(),
        "txt": lambda: "".join(f"{text}\n" for text in documents).encode(),
        "csv": lambda: as_csv([("n", "text"), *enumerate(documents)]).encode(),
        "tsv": lambda: as_csv([("n", "text"), *enumerate(documents)], delimiter="\t").encode(),
        "wet": lambda: b"".join(warc_record(text.encode(), number=row) for row, text in enumerate(documents)),
    }[kind]()
    path.write_bytes({".gz": gzip.compress, ".zst": zstandard.compress}.get(path.suffix, bytes)(content))
    return path
