"""This machine's copies of remote results. Those are named by their causes, so a copy is never out of date."""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from curriculum_pipeline.storage.files import atomic, files_below, remove, write_bytes
from curriculum_pipeline.storage.names import home, key_of
from curriculum_pipeline.storage.places import Place

MOST_BYTES, SHARE_OF_FREE = 20e9, 0.25
IN_USE_SECONDS, TRIM_SECONDS = 20, 2
_trimmed = 0.0


def copy_of(path: Place) -> Path:
    return path if isinstance(path, Path) else home() / "cache" / key_of(str(path))


def fetched(path: Place) -> Path:
    """A local file with its content."""
    if (copy := copy_of(path)) != path and not copy.exists():
        _trim()
        write_bytes(copy, path.read_bytes())
    return copy


@contextmanager
def storing(path: Place) -> Iterator[Path]:
    """`atomic`, for a result that this machine may soon read."""
    if not isinstance(path, Path):
        _trim()
    with atomic(path, keep_as=copy_of(path)) as draft:
        yield draft


def discard(*paths: Place) -> None:
    remove({*paths, *map(copy_of, paths)})


def _trim() -> None:
    """The oldest go first."""
    global _trimmed
    if (now := time.time()) < _trimmed + TRIM_SECONDS:
        return
    _trimmed, folder = now, home() / "cache"
    with suppress(FileNotFoundError):
        files = sorted(files_below(folder), key=lambda file: file[1].modified)
        held = sum(status.size for _, status in files)
        excess = held - min(MOST_BYTES, SHARE_OF_FREE * (held + shutil.disk_usage(folder).free))
        for path, status in files:
            # A draft that is still being uploaded looks old sooner than a finished file.
            if excess > 0 and now - status.modified > (3600 if path.name.startswith(".") else IN_USE_SECONDS):
                remove([path])
                excess -= status.size
