"""The documents of a finished output, in any format. It needs nothing but the folder, and does without numba."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from curriculum_pipeline.errors import UserError, blame
from curriculum_pipeline.shards import vocabulary
from curriculum_pipeline.shards.formats import BLOCK
from curriculum_pipeline.shards.manifest import Manifest, Shard
from curriculum_pipeline.storage import Place
from curriculum_pipeline.storage.files import for_arrow, read_range

if TYPE_CHECKING:
    from curriculum_pipeline.ragged import Array

RUN_TOKENS = 1 << 22
UNREADABLE = "missing or damaged. `curriculum verify` checks the whole build"
FAULTS = (OSError, ValueError, LookupError, TypeError, pa.ArrowException)


class Stored(NamedTuple):
    content: "Array | str"  # Tokens without the end of text, or text.
    intact: bool  # It has the checksum that the build gave it.


def token_arrays(folder: Place, manifest: Manifest, shard: Shard) -> Iterator["Array"]:
    """Each document that starts in the shard, whole and without its end of text. A damaged one is an error."""
    reader = Reader(folder, manifest)
    return (reader.encode(item) if isinstance(item, str) else item for item in reader.checked(shard))


def texts(folder: Place, manifest: Manifest, shard: Shard) -> Iterator[str]:
    """The same documents. From tokens, the text is the original only if the tokenizer loses nothing."""
    reader = Reader(folder, manifest)
    return (item if isinstance(item, str) else reader.decode(item.tolist()) for item in reader.checked(shard))


def open_table(path: Place) -> pq.ParquetFile:
    """To read some of it. A remote one's neighbouring columns come in one request."""
    return pq.ParquetFile(for_arrow(path), pre_buffer=not isinstance(path, Path))


def values_of(column: pa.ChunkedArray) -> "Array":
    """Of a column without nulls. Arrow's own conversion imports pandas, which takes a third of a second."""
    return np.from_dlpack(column.combine_chunks()) if len(column) else np.zeros(0, np.int64)


class Reader:
    def __init__(self, folder: Place, manifest: Manifest, tokenizer: Path | None = None) -> None:
        self.folder, self.manifest, self._given = folder, manifest, tokenizer
        self._dtype = np.dtype(manifest.tokenizer.dtype)

    @cached_property
    def definition(self) -> bytes:
        return vocabulary.definition_of(self.folder, self.manifest, self._given)

    @cached_property
    def decode(self) -> Callable[[Sequence[int]], str]:
        return vocabulary.decoder(self.definition)

    @cached_property
    def encode(self) -> Callable[[str], "Array"]:
        from curriculum_pipeline.ragged import Ragged
        from curriculum_pipeline.tokenizer import Tokenizer

        tokenizer = Tokenizer(self.manifest.tokenizer.name, self.definition.decode())
        return lambda text: tokenizer.encode(Ragged.from_texts([text])).values

    def order(self, shard: Shard, columns: list[str] | None = None) -> pa.Table:
        with blame(path := self.folder / shard.order.file, UNREADABLE, *FAULTS), open_table(path) as file:
            return file.read(columns, use_threads=False)

    def checked(self, shard: Shard) -> Iterator["Array | str"]:
        order = self.order(shard)
        for row, (content, intact) in enumerate(self.stored(shard, order, np.arange(len(order)))):
            if not intact:
                raise UserError(f"{self.folder / shard.file}: damaged: document {row:,} is not the one that was built.")
            yield content

    def stored(self, shard: Shard, order: pa.Table, rows: "Array") -> Iterator[Stored]:
        """These rows of the shard's order, which must be rising."""
        holds_text = self.manifest.kind.holds_text
        contents: Iterator[Array | str] = (self._texts if holds_text else self._tokens)(shard, order, rows)
        with blame(self.folder / shard.file, UNREADABLE, *FAULTS):
            checksums = values_of(order["checksum"])[rows].tolist()
            for content, checksum in zip(contents, checksums, strict=True):
                raw = content.encode() if isinstance(content, str) else content.data
                yield Stored(content, xxhash.xxh3_64_intdigest(raw) == checksum)

    def _texts(self, shard: Shard, order: pa.Table, rows: "Array") -> Iterator[str]:
        blocks = {block: list(own) for block, own in itertools.groupby(rows.tolist(), lambda row: row // BLOCK)}
        addresses = values_of(order["block"])[[block * BLOCK for block in blocks]].tolist()
        read = self.manifest.kind.texts.read(self.folder / shard.file, addresses)
        for own, column in zip(blocks.values(), read, strict=True):
            yield from (column[row % BLOCK].as_py() for row in own)

    def _tokens(self, shard: Shard, order: pa.Table, rows: "Array") -> Iterator["Array"]:
        starts = values_of(order["offset"])[rows] + self.manifest.kind.cut_at_batches
        spans = np.stack([starts, starts + values_of(order["tokens"])[rows]], axis=1).tolist()
        # Neighbours are read together.
        runs = zip((rows - np.arange(len(rows))).tolist(), (starts // RUN_TOKENS).tolist(), strict=True)
        for _, members in itertools.groupby(zip(runs, spans, strict=True), lambda member: member[0]):
            run = [span for _, span in members]
            tokens = self._stream(shard, first := run[0][0], run[-1][1])
            yield from (tokens[start - first : stop - first] for start, stop in run)

    def _stream(self, shard: Shard, start: int, stop: int) -> "Array":
        """Counted from the start of this shard, and running on into later ones."""
        width, header, pieces = self._dtype.itemsize, self.manifest.kind.header_bytes, []
        for other in [shard] if shard.step is None else self.manifest.shards:
            shift = shard.start - other.start
            low, high = max(start + shift, 0), min(stop + shift, other.tokens)
            if low < high:
                with blame(path := self.folder / other.file, UNREADABLE, OSError, ValueError):
                    pieces.append(read_range(path, header + low * width, header + high * width))
                    if len(pieces[-1]) != (high - low) * width:
                        raise ValueError("it is cut short")
        return np.frombuffer(b"".join(pieces), self._dtype)
