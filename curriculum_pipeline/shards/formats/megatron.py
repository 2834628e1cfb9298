"""Megatron's indexed dataset: bare tokens in `.bin`, and where each document is in `.idx`."""

import itertools
import struct

import numpy as np

from curriculum_pipeline.ragged import Array, offsets_of
from curriculum_pipeline.shards.manifest import Shard, TokenizerUsed
from curriculum_pipeline.storage import Place
from curriculum_pipeline.storage.files import status_of

MAGIC, VERSION = b"MMIDIDX\0\0", 1
HEAD = struct.Struct("<9sQBQQ")
# It has no uint32, but int32 spells every id below 2**31 the same way.
CODES = {"uint16": 8, "uint32": 4}


def header(tokens: int, tokenizer: TokenizerUsed) -> bytes:
    return b""


def beside(lengths: Array, tokenizer: TokenizerUsed) -> list[bytes]:
    count, starts = len(lengths), offsets_of(lengths)[:-1] * np.dtype(tokenizer.dtype).itemsize
    columns = lengths.astype("<i4"), starts.astype("<i8"), np.arange(count + 1, dtype="<i8")
    head = HEAD.pack(MAGIC, VERSION, CODES[tokenizer.dtype], count, count + 1)
    return [head + b"".join(column.tobytes() for column in columns)]


def is_sound(path: Place) -> bool:
    index = path.with_suffix(".idx").read_bytes()
    magic, _, code, count, _ = HEAD.unpack(index[: HEAD.size].ljust(HEAD.size))
    if magic != MAGIC or len(index) < HEAD.size + 4 * count:
        return False
    width = 2 if code == CODES["uint16"] else 4
    return int(np.frombuffer(index, "<i4", count, HEAD.size).sum()) * width == status_of(path).size


def phases(shards: list[Shard]) -> bytes:
    """Megatron shuffles each dataset, so each is a phase. A line has its prefix and the iteration at which it ends."""
    used = [shard for shard in shards if shard.batches]
    ends = itertools.accumulate(shard.batches for shard in used)
    return "".join(f"{shard.file.removesuffix('.bin')} {end}\n" for shard, end in zip(used, ends, strict=True)).encode()
