"""JSON lines in zstd. Each block is a frame, so that one can be read alone, and its address is its first byte."""

import io
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import orjson
import pyarrow as pa
import zstandard

from curriculum_pipeline.storage import Place
from curriculum_pipeline.storage.files import open_binary

READ_BYTES = 1 << 20


def write(draft: Path, schema: pa.Schema, blocks: Iterable[pa.Table]) -> list[int]:
    import polars as pl  # Readers do without it.

    # Without a stated size, a reader that takes only one frame fails, and does not stop short in silence.
    compressor, addresses = zstandard.ZstdCompressor(1, write_content_size=False), []
    with draft.open("wb") as file:
        for block in blocks:
            addresses.append(file.tell())
            pl.DataFrame(block).write_ndjson(lines := io.BytesIO())
            file.write(compressor.compress(lines.getbuffer()))
        if not addresses:
            file.write(compressor.compress(b""))
    return addresses


def read(path: Place, addresses: Iterable[int]) -> Iterator[pa.ChunkedArray]:
    with open_binary(path) as file:
        for address in addresses:
            file.seek(address)
            frame, pieces = zstandard.ZstdDecompressor().decompressobj(), []
            try:
                while not frame.eof and (content := file.read(READ_BYTES)):
                    pieces.append(frame.decompress(content))
            except zstandard.ZstdError as error:
                raise ValueError(error) from error
            texts = [orjson.loads(line)["text"] for line in b"".join(pieces).splitlines()]
            yield pa.chunked_array([texts], pa.large_string())


def count(path: Place) -> int:
    # Unlike zstandard's stream, Arrow's notices a file that is cut short.
    with open_binary(path) as file, pa.CompressedInputStream(file, "zstd") as stream:
        return sum(content.count(b"\n") for content in iter(lambda: stream.read(READ_BYTES), b""))


def is_sound(path: Place) -> bool:
    with suppress(OSError):
        return count(path) > 0
    return False
