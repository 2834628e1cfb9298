"""What can be done with a file, wherever it is."""

import mmap
import os
import shutil
import stat
import uuid
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, cast

import xxhash

from curriculum_pipeline.storage.names import home, key_of
from curriculum_pipeline.storage.places import Place, Remote, Status
from curriculum_pipeline.storage.ranged import RemoteFile

DRAFT_SUFFIX = ".partial"


def status_of(path: Place) -> Status:
    if isinstance(path, Path):
        return _local_status(path.stat())
    if status := path.service.status(path):
        return status
    raise path.missing()


def files_below(folder: Place) -> Iterator[tuple[Place, Status]]:
    """At any depth, hidden ones too. A folder that does not exist has none."""
    if isinstance(folder, Remote):
        yield from folder.service.listing(folder)
        return
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):
            if stat.S_ISREG((status := path.lstat()).st_mode):
                yield path, _local_status(status)


def children(folder: Place) -> list[Place]:
    """Its files and folders, by name. A folder that does not exist has none."""
    found: list[Place] = []
    with suppress(FileNotFoundError, NotADirectoryError):
        found += folder.iterdir()
    return sorted(found, key=lambda path: path.name)


def open_binary(path: Place, status: Status | None = None) -> BinaryIO:
    """To read and seek. A known status spares a request."""
    return path.open("rb") if isinstance(path, Path) else cast(BinaryIO, RemoteFile(path, status))


def for_arrow(path: Place, status: Status | None = None) -> Path | BinaryIO:
    """What pyarrow and Polars read fastest."""
    return path if isinstance(path, Path) else open_binary(path, status)


def read_range(path: Place, start: int, stop: int) -> bytes:
    if isinstance(path, Remote):
        return path.service.read(path, (start, stop)) if start < stop else b""
    with path.open("rb") as file:
        file.seek(start)
        return file.read(stop - start)


def mapped(path: Place, whole: bool = False) -> memoryview:
    """All its bytes, which on a disk are read only when touched. `whole` says that they all will be."""
    if isinstance(path, Remote) or not path.stat().st_size:
        return memoryview(path.read_bytes())
    with path.open("rb") as file:
        flags = mmap.MAP_SHARED | whole * getattr(mmap, "MAP_POPULATE", 0)
        return memoryview(mmap.mmap(file.fileno(), 0, flags, mmap.PROT_READ))


def digest_of(path: Place) -> str:
    digest = xxhash.xxh3_128()
    with open_binary(path) as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def remembered_digest(path: Path) -> str:
    """`digest_of`, which is read again only when the file may have changed."""
    memo = home() / "hashes" / key_of(ascii(path.resolve()), *status_of(path))
    with suppress(OSError, ValueError):
        digest, check = memo.read_text().split()
        if check == key_of(digest):
            return digest
    digest = digest_of(path)
    write_bytes(memo, f"{digest} {key_of(digest)}".encode())
    return digest


@contextmanager
def atomic(path: Place, keep_as: Path | None = None) -> Iterator[Path]:
    """Yield a hidden local draft, which takes the place of `path` only if the block succeeds.

    An uploaded draft is then kept as `keep_as`, if that is given.
    """
    folder = path.parent if isinstance(path, Path) else home() / "cache"
    folder.mkdir(parents=True, exist_ok=True)
    draft = folder / f".{path.name}.{uuid.uuid4().hex[:8]}{DRAFT_SUFFIX}"
    try:
        yield draft
        if isinstance(path, Remote):
            path.service.upload(draft, path)
        if target := path if isinstance(path, Path) else keep_as:
            draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def write_bytes(path: Place, content: bytes) -> None:
    with atomic(path) as draft:
        draft.write_bytes(content)


def duplicate(pairs: Iterable[tuple[Place, Place]]) -> None:
    """Give files second names on their own disk or in their own bucket. Each appears whole, and none may exist yet."""

    def one(source: Place, target: Place) -> None:
        if isinstance(source, Remote):
            return source.service.copy(source, cast(Remote, target))
        cast(Path, target).parent.mkdir(exist_ok=True)
        try:
            os.link(source, str(target))
        except OSError:  # Some file systems have no hard links. The first name is only needed after a crash.
            source.replace(str(target))

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda pair: one(*pair), pairs))


def remove(paths: Iterable[Place]) -> None:
    """Files that may not exist. Remote ones must share their bucket."""
    paths = list(paths)
    if remote := [path for path in paths if isinstance(path, Remote)]:
        remote[0].service.delete(remote)
    # Freeing a large file's pages takes the kernel a while, so the cores share the work.
    with ThreadPoolExecutor() as threads:
        list(threads.map(lambda path: path.unlink(missing_ok=True), [path for path in paths if isinstance(path, Path)]))


def remove_folder(folder: Place) -> None:
    remove(path for path, _ in files_below(folder))
    if isinstance(folder, Path):
        shutil.rmtree(folder, ignore_errors=True)


def _local_status(status: os.stat_result) -> Status:
    return Status(status.st_size, f"{status.st_mtime_ns}-{status.st_ctime_ns}", status.st_mtime)
