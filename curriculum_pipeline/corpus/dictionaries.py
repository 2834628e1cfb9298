"""How long a Parquet column's repeated values are. The file's index counts each once, however often it is used."""

from collections.abc import Iterator
from typing import BinaryIO

import pyarrow.parquet as pq

from curriculum_pipeline.corpus import columns

MANY_USES, LONG_VALUE = 8, 1 << 14


def longest(file: pq.ParquetFile, raw: BinaryIO, group: int, leaf: int, unless_below: int) -> int:
    """Or 0, where the dictionary is that small, or its values are mostly short and seldom repeated."""
    chunk = file.metadata.row_group(group).column(leaf)
    if chunk.total_uncompressed_size < unless_below or not any("DICTIONARY" in name for name in chunk.encodings):
        return 0
    raw.seek(chunk.dictionary_page_offset or chunk.data_page_offset)
    header = list(_numbers(raw.read(64)))
    size, values = (header[1], header[-2]) if len(header) > 4 else (0, 0)
    if size < unless_below or (chunk.num_values < MANY_USES * values and size < LONG_VALUE * values):
        return 0
    name = chunk.path_in_schema
    encoded = pq.ParquetFile(raw, metadata=file.metadata, read_dictionary=[name], buffer_size=1 << 16, pre_buffer=False)
    for rows in encoded.iter_batches(1, [group], [name], use_threads=False):
        column = columns.at(rows, name)
        return int(columns.lengths(getattr(column, "dictionary", column)).max(initial=0))
    return 0


def _numbers(header: bytes) -> Iterator[int]:
    """A dictionary page's, in Thrift's compact form: its type, two sizes, perhaps a checksum, values and encoding."""
    rest = iter(header)
    for field in rest:
        if field & 15 == 12:  # A nested struct opens.
            continue
        if field & 15 != 5:
            return
        number = 0
        for place, byte in enumerate(rest):
            number |= (byte & 127) << 7 * place
            if byte < 128:
                break
        yield number >> 1
