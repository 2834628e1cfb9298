"""The output folder. A build is made in a hidden folder inside it, and moved into place once it is whole.

A ledger lists every file that a build has put in the folder, and nothing else is ever replaced or deleted.
"""

import fnmatch
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from pydantic import BaseModel

from curriculum_pipeline.errors import UserError
from curriculum_pipeline.shards.formats import LLMC, Format
from curriculum_pipeline.shards.manifest import MANIFEST, PHASES, TOKENIZER, FileName, Manifest, Shard
from curriculum_pipeline.storage import LEDGER, Place, Remote, lock
from curriculum_pipeline.storage.files import (
    children,
    duplicate,
    remove,
    remove_folder,
    status_of,
    write_bytes,
)
from curriculum_pipeline.storage.places import ServiceError

STAGING = ".curriculum-staging"
# They describe a build without being a part of it: the manifest holds no checksum of them.
Companion = Literal["report.html", "curr_lineage.json"]
COMPANIONS: tuple[Companion, ...] = get_args(Companion)


def claimed(kind: Format) -> dict[str, list[str]]:
    """By folder: what a build would replace, or a trainer's glob or a reader of the tables would take for its part."""
    names = {
        "": [kind.train_glob, *kind.names_beside(kind.train_glob), TOKENIZER, PHASES, *COMPANIONS],
        "scores": ["part-*.parquet"],
        "ids": ["part-*.parquet"],
        "order": ["train-*.parquet", "val-*.parquet"],
    }
    validation = f"curr_val_*{kind.suffix}"
    names.setdefault(kind.validation_folder, []).extend([validation, *kind.names_beside(validation)])
    return names


def _is_swapped(path: Place, shard: Shard, manifest: Manifest) -> bool:
    """A sound file of another length is someone's own. A missing or damaged one may be made again."""
    size = shard.bytes or manifest.kind.header_bytes + shard.tokens * np.dtype(manifest.tokenizer.dtype).itemsize
    with suppress(UserError, OSError):
        return status_of(path).size != size and manifest.kind.codec.is_sound(path)
    return False


class Ledger(BaseModel):
    format_version: int = 2
    files: list[FileName | Companion]


@dataclass(frozen=True)
class Output:
    folder: Place

    def staging(self, key: str) -> Place:
        return self.folder.resolve() / STAGING / key

    def manifest(self) -> Manifest | None:
        """That of the finished build here, if there is one and it can be read."""
        try:
            return Manifest.load(self.folder)
        except ServiceError:
            raise
        except UserError:
            return None

    def owned(self) -> set[str]:
        names = {entry.file for entry in manifest.files} if (manifest := self.manifest()) else set()
        with suppress(OSError, ValueError):
            names.update(Ledger.model_validate_json((self.folder / LEDGER).read_bytes()).files)
        return names

    def lacks_companions(self) -> bool:
        return any(not (self.folder / name).is_file() for name in self.owned().intersection(COMPANIONS))

    def admit(self, overwrite: bool, kind: Format = LLMC) -> None:
        """Refuse a folder in which the build would replace, or be mixed up with, someone else's files."""
        if self.folder.is_file():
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
            if manifest and _is_swapped(path := self.folder / shard.file, shard, manifest):
                raise UserError(f"{path}: has been swapped for another file. Move it away, or give --overwrite.")
        for folder, patterns in claimed(kind).items():
            for path in children(self.folder / folder if folder else self.folder):
                is_claimed = any(fnmatch.fnmatchcase(path.name, pattern) for pattern in patterns)
                if is_claimed and f"{folder}/{path.name}".lstrip("/") not in owned:
                    raise UserError(
                        f"{path}: no build in this folder wrote it, but it would be taken for part of one. "
                        "Move it away, or choose another --out."
                    )

    def locked(self) -> AbstractContextManager[None]:
        if isinstance(self.folder, Remote) and self.folder.scheme != "s3":
            raise UserError(f"{self.folder}: can only be read. --out takes a folder or s3://.")
        return lock.locked(self.folder)

    def clear_staging(self, but: str | None = None) -> None:
        for folder in children(self.folder / STAGING) if but else [self.folder / STAGING]:
            if folder.name != but:
                remove_folder(folder)

    def publish(self, manifest: Manifest) -> None:
        """The old manifest goes first and the new one comes last, so none ever stands over a mix of two builds."""
        staging = self.staging(manifest.key)
        old = self.owned()
        new = {entry.file for entry in manifest.files} | {name for name in COMPANIONS if (staging / name).is_file()}
        self._record(old | new)
        remove([self.folder / MANIFEST])
        remove(self.folder / name for name in old)
        duplicate((staging / name, self.folder / name) for name in sorted(new))
        self._record(new)
        with self.locked():
            manifest.save(self.folder)
        self.clear_staging()

    def _record(self, names: set[str]) -> None:
        write_bytes(self.folder / LEDGER, Ledger(files=sorted(names)).model_dump_json().encode())
