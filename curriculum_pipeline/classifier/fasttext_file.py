"""What a fastText file holds, found without loading it.

fastText checks nothing past a file's first eight bytes: one that is cut short hangs it, or scores with stray memory.
"""

import mmap
import re
import struct
from pathlib import Path

from curriculum_pipeline.errors import UserError, blame

PREFIX = "__label__"
MAGIC = struct.pack("<i", 793712314)
VERSIONS = (11, 12)
SUPERVISED = 3
CENTROIDS = 256
# A word, then its count and its kind.
ENTRY = rb"([^\0]*+)\0.{9}"


def is_fasttext(path: Path) -> bool:
    if not path.is_file():
        return False
    with blame(path, "cannot read the model", OSError), path.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def labels_in(path: Path) -> list[str]:
    """The labels of a whole, supervised model."""
    with (
        blame(
            path,
            "a fastText model that is damaged or cut short. Copy or download it again",
            ValueError,
            OverflowError,
            struct.error,
        ),
        path.open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
    ):
        version, dimensions, kind, buckets = _take(content, "4x i i 24x i i 20x")
        if version not in VERSIONS:
            raise ValueError(f"its format is {version}, and fastText reads {VERSIONS[-1]}")
        if kind != SUPERVISED:
            raise UserError(f"{path}: holds fastText word vectors, which predict nothing. Give a supervised model.")
        entries, words, labels, pruned = _take(content, "i i i 8x q")
        if min(words, labels - 1) < 0 or entries != words + labels:
            raise ValueError("its dictionary's counts disagree")
        _match(content, rb"(?:[^\0]*+\0.{9}){%d}+" % words)
        names = [_match(content, ENTRY)[0].decode(errors="replace") for _ in range(labels)]
        _skip(content, 8 * max(pruned, 0))
        (quantized,) = _take(content, "?")
        inputs = _matrix(content, quantized)
        outputs = _matrix(content, _take(content, "?")[0] and quantized)
        if (inputs, outputs) != ((words + (buckets if pruned < 0 else pruned), dimensions), (labels, dimensions)):
            raise ValueError("its matrices do not fit its dictionary")
        return names


def _take(content: mmap.mmap, layout: str) -> tuple[int, ...]:
    return struct.unpack(f"<{layout}", content.read(struct.calcsize(f"<{layout}")))


def _skip(content: mmap.mmap, size: int) -> None:
    if not 0 <= size <= len(content) - content.tell():
        raise ValueError("it ends inside a table")
    content.seek(size, 1)


def _match(content: mmap.mmap, pattern: bytes) -> tuple[bytes, ...]:
    if not (found := re.compile(pattern, re.DOTALL).match(content, content.tell())):
        raise ValueError("it ends inside its dictionary")
    content.seek(found.end())
    return found.groups()


def _matrix(content: mmap.mmap, quantized: int) -> tuple[int, int]:
    """Pass over a matrix, and give its shape."""
    if not quantized:
        rows, columns = _take(content, "q q")
        _skip(content, 4 * rows * columns)
        return rows, columns
    has_norms, rows, columns, codes = _take(content, "? q q i")
    for size in [codes, rows][: 1 + has_norms]:
        _skip(content, size)
        _skip(content, 4 * CENTROIDS * _take(content, "i 12x")[0])
    return rows, columns
