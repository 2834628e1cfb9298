"""Parquet with a `text` column, as nanochat and Hugging Face `datasets` read it. An address is a row group's number."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from curriculum_pipeline.shards.manifest import TABLE_METADATA
from curriculum_pipeline.shards.reading import open_table
from curriculum_pipeline.storage import Place

OPTIONS = {
    "compression": "zstd",
    "compression_level": 1,
    "use_dictionary": ["dump", "step", "curriculum_stage"],
    "write_statistics": False,
    "store_schema": False,  # So that readers see plain strings.
}


def write(draft: Path, schema: pa.Schema, blocks: Iterable[pa.Table]) -> list[int]:
    addresses = []
    with pq.ParquetWriter(draft, schema, **OPTIONS) as writer:
        for number, block in enumerate(blocks):
            writer.write_table(block)
            addresses.append(number)
        writer.add_key_value_metadata(TABLE_METADATA)
    return addresses


def read(path: Place, addresses: Iterable[int]) -> Iterator[pa.ChunkedArray]:
    with open_table(path) as file:
        for address in addresses:
            yield file.read_row_group(address, ["text"], use_threads=False)["text"]


def count(path: Place) -> int:
    with open_table(path) as file:
        return file.metadata.num_rows


def is_sound(path: Place) -> bool:
    with suppress(pa.ArrowException):
        return count(path) > 0
    return False
