"""The output folder. A build is made in a hidden folder inside it, and moved into place once it is whole.

A ledger lists every file that a build has put in the folder, and nothing else is ever replaced or deleted.
"""

import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import filelock
from pydantic import BaseModel

from curriculum_pipeline.corpus import llmc
from curriculum_pipeline.errors import UserError, blame
from curriculum_pipeline.shards.manifest import MANIFEST, FileName, Manifest
from curriculum_pipeline.storage import LEDGER, atomic

STAGING = ".curriculum-staging"
# What a trainer's glob, or a reader of the tables, would take for a part of the build.
CLAIMED = (
    "curr_train_*.bin",
    "curr_val_*.bin",
    "scores/part-*.parquet",
    "order/train-*.parquet",
    "order/val-*.parquet",
)


def _holds_other_tokens(path: Path, count: int) -> bool:
    """A sound file of another length is someone's own. A missing or damaged one may be made again."""
    with suppress(UserError):
        return len(llmc.open_tokens(path)) != count
    return False


class Ledger(BaseModel):
    format_version: int = 1
    files: list[FileName]


@dataclass(frozen=True)
class Output:
    folder: Path

    def staging(self, key: str) -> Path:
        return self.folder / STAGING / key

    def manifest(self) -> Manifest | None:
        """That of the finished build here, if there is one and it can be read."""
        with suppress(UserError):
            return Manifest.load(self.folder)
        return None

    def owned(self) -> set[str]:
        names = {entry.file for entry in manifest.files} if (manifest := self.manifest()) else set()
        with suppress(OSError, ValueError):
            names.update(Ledger.model_validate_json((self.folder / LEDGER).read_bytes()).files)
        return names

    def admit(self, overwrite: bool) -> None:
        """Refuse a folder in which the build would replace, or be mixed up with, someone else's files."""
        if self.folder.exists() and not self.folder.is_dir():
            raise UserError(f"{self.folder}: is a file. --out takes a folder.")
        owned = self.owned()
        if (self.folder / MANIFEST).exists() and not (owned and overwrite):
            try:
                Manifest.load(self.folder)
            except UserError as error:
                remedy = "Replace the build with --overwrite" if owned else "Move it away"
                raise UserError(f"{str(error).rstrip('.')}. {remedy}, or choose another --out.") from error
        manifest = None if overwrite else self.manifest()
        for shard in manifest.every_shard if manifest else ():
            if _holds_other_tokens(path := self.folder / shard.file, shard.tokens):
                raise UserError(f"{path}: has been swapped for another token file. Move it away, or give --overwrite.")
        for path in (path for pattern in CLAIMED for path in sorted(self.folder.glob(pattern))):
            if path.relative_to(self.folder).as_posix() not in owned:
                raise UserError(
                    f"{path}: no build in this folder wrote it, but it would be read as part of one. "
                    "Move it away, or choose another --out."
                )

    @contextmanager
    def locked(self) -> Iterator[None]:
        with blame(self.folder, "cannot write there", OSError):
            self.folder.mkdir(parents=True, exist_ok=True)
            lock = filelock.FileLock(self.folder.resolve() / ".curriculum-lock", is_singleton=True)
            try:
                lock.acquire(blocking=False)
            except filelock.Timeout as error:
                raise UserError(f"{self.folder}: another build is writing there. Wait for it to end.") from error
        try:
            yield
        finally:
            lock.release()

    def clear_staging(self) -> None:
        # Freeing a large file's pages takes the kernel a while, so the cores share the work.
        with ThreadPoolExecutor() as threads:
            threads.map(Path.unlink, [path for path in (self.folder / STAGING).rglob("*") if path.is_file()])
        shutil.rmtree(self.folder / STAGING, ignore_errors=True)

    def publish(self, manifest: Manifest) -> None:
        """The old manifest goes first and the new one comes last, so none ever stands over a mix of two builds."""
        old, new = self.owned(), {entry.file for entry in manifest.files}
        self._record(old | new)
        for number, name in enumerate([MANIFEST, *sorted(old)]):
            with suppress(FileNotFoundError):
                (self.folder / name).replace(self.staging(f"replaced-{number}"))
        for name in sorted(new):
            (self.folder / name).parent.mkdir(exist_ok=True)
            (self.staging(manifest.key) / name).replace(self.folder / name)
        self._record(new)
        manifest.save(self.folder)
        self.clear_staging()

    def _record(self, names: set[str]) -> None:
        with atomic(self.folder / LEDGER) as draft:
            draft.write_text(Ledger(files=sorted(names)).model_dump_json())
