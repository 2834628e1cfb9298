"""A shard of a format that holds text, decoded from the model's tokens a block at a time."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import orjson
import pyarrow as pa

from curriculum_pipeline.ragged import Array, Ragged
from curriculum_pipeline.shards.formats import BLOCK, Format
from curriculum_pipeline.tokenizer import Tokenizer

NAMES = ("id", "url", "dump")
# A tokenizer reaches a worker unparsed with each task, and parsing it takes as long as decoding 100 MB.
_parsed: dict[str, Tokenizer] = {}


def write_texts(
    draft: Path, kind: Format, tokenizer: Tokenizer, tokens: Ragged, names: Ragged, signals: pa.Table
) -> dict[str, Array]:
    """`names` has a JSON list for each document. Gives the order's `checksum` and `block`."""
    tokenizer, checksums = _parsed.setdefault(tokenizer.digest, tokenizer), np.empty(len(tokens), np.uint64)
    schema = pa.schema([("text", pa.large_string()), *((name, pa.string()) for name in NAMES), *signals.schema])

    def blocks() -> Iterator[pa.Table]:
        for start in range(0, len(tokens), BLOCK):
            stop = min(start + BLOCK, len(tokens))
            texts, column = _valid(tokenizer.decode(tokens.slice(start, stop)))
            checksums[start:stop] = texts.hashes()
            named = map(list, zip(*map(orjson.loads, names.slice(start, stop).views()), strict=True))
            yield pa.table([column, *named, *signals.slice(start, stop - start).columns], schema=schema)

    addresses = np.array(kind.texts.write(draft, schema, blocks()), np.int64)
    return {"checksum": checksums, "block": addresses[np.arange(len(tokens)) // BLOCK]}


def _valid(texts: Ragged) -> tuple[Ragged, pa.Array]:
    """A document from a file of tokens may stop inside a character."""
    column = pa.LargeStringArray.from_buffers(len(texts), pa.py_buffer(texts.offsets), pa.py_buffer(texts.values))
    try:
        column.validate(full=True)
    except pa.ArrowInvalid:
        return _valid(Ragged.from_texts(texts.texts()))
    return texts, column
