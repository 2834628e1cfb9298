"""Where results are kept, how they are named, and how they appear."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import orjson
import xxhash

LEDGER = ".curriculum-files.json"  # Marks an output folder, and lists the files that builds put there.


def home() -> Path:
    return Path(os.environ.get("CURRICULUM_HOME") or ".curriculum").expanduser().resolve()


def key_of(*causes: object) -> str:
    """Name a result by everything that made it."""
    return xxhash.xxh3_128_hexdigest(orjson.dumps(causes, option=orjson.OPT_SORT_KEYS))


def digest_of(path: Path) -> str:
    digest = xxhash.xxh3_128()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def remembered_digest(path: Path) -> str:
    """`digest_of`, which is read again only when the file may have changed."""
    status = path.stat()
    memo = home() / "hashes" / key_of(ascii(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    if not memo.exists():
        with atomic(memo) as draft:
            draft.write_text(digest_of(path))
    return memo.read_text()


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden sibling of `path`, which takes its place only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
