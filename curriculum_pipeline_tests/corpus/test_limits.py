"""Documents and files past the limits are refused before they fill the memory."""

import gzip
import json
import os
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zstandard

from curriculum_pipeline.corpus import limits
from curriculum_pipeline.errors import UserError
from curriculum_pipeline_tests import corpora
from curriculum_pipeline_tests.corpus.reading import SKIPPING, texts, warc_record, write, write_arrow

READ = """
import json, re, sys
from pathlib import Path
from curriculum_pipeline_tests.corpus.reading import READING, formats, pieces
found = {}
for path in map(Path, sys.argv[1:]):
    try:
        found[path.name] = sum(len(batch.texts) for piece in pieces(path) for batch in formats.read(piece, READING))
    except Exception as error:
        found[path.name] = repr(error)
print(json.dumps([found, int(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1])]))
"""


@pytest.mark.parametrize("name", ["a.jsonl", "a.jsonl.gz", "a.txt", "a.wet", "a.parquet", "a.arrow", "a.bin", "folder"])
def test_a_document_over_the_limit_is_a_damaged_record(tmp_path, monkeypatch, name):
    monkeypatch.setattr(limits, "DOCUMENT_BYTES", 1000)
    monkeypatch.setattr("curriculum_pipeline.corpus.lines.PIECE_BYTES", 300)
    monkeypatch.setattr("curriculum_pipeline.corpus.llmc.PIECE_BYTES", 300)
    path = write(tmp_path / name, ["word " * 190, "a " * 501, "Two."])
    assert texts(path, reading=SKIPPING) == ["word " * 190, "", "Two."]
    with pytest.raises(UserError, match="over the limit of"):
        texts(path)


def bombs(folder):
    """Each would take 1 to 10 GB."""
    word = b"a" * 10_000_000
    for name, start, block in [
        ("line.jsonl.gz", b'{"text": "', word),
        ("lines.jsonl.zst", b"", b'{"text": "a"}\n' * 700_000),
        ("blank.txt.zst", b"", b"\n" * 10_000_000),
        ("array.json.zst", b'[{"text": "', word),
        ("cell.csv.zst", b'text\n"', word),
        ("header.wet.zst", b"WARC/1.0\r\nWARC-Type: ", word),
        ("page.wet.zst", warc_record(b"").replace(b"Length: 0", b"Length: 9000000000"), word),
    ]:
        compress = gzip.compress if name.endswith(".gz") else zstandard.compress
        (folder / name).write_bytes(compress(start) + compress(block) * 400)
    for name, start in [("plain.jsonl", b""), ("plain.csv", b"text\n"), ("plain.md", b"")]:
        (folder / name).write_bytes(start + b"a" * 100)
        os.truncate(folder / name, 4 << 30)
    header = corpora.write_bin(folder / "endless.bin", [corpora.EOT]).read_bytes()
    (folder / "endless.bin").write_bytes(header[:8] + (10**9).to_bytes(4, "little") + header[12:])
    os.truncate(folder / "endless.bin", 1024 + 2 * 10**9)

    repeated = pa.DictionaryArray.from_arrays(np.zeros(1000, np.int32), pa.array([word.decode()]))
    for name, columns in [("repeats", {"text": repeated}), ("urls", {"text": ["x"] * 1000, "url": repeated})]:
        pq.write_table(pa.table(columns), folder / f"{name}.parquet", compression="zstd", store_schema=False)
        write_arrow(folder / f"{name}.arrow", pa.table(columns), compression="zstd")
    for name, column in [("row", pa.array([word * 25])), ("nulls", pa.nulls(20_000_000))]:
        options = {"use_dictionary": False, "write_statistics": False, "compression": "zstd"}
        pq.write_table(pa.table({"text": column}), folder / f"{name}.parquet", **options)
        write_arrow(folder / f"{name}.feather", pa.table({"text": column}), compression="zstd")
    return sorted(folder.iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_every_format_is_refused_in_bounded_memory(tmp_path):
    done = subprocess.run([sys.executable, "-c", READ, *bombs(tmp_path)], capture_output=True, check=True, timeout=300)
    found, peak_kb = json.loads(done.stdout)
    assert len(found) == 19
    assert not {name: said for name, said in found.items() if "UserError" not in str(said) or "limit" not in said}
    assert peak_kb < 1_000_000
