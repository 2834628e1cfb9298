"""A place is a `Path`, or a `Remote` that answers the same questions about a file on a service."""

import errno
import importlib
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple, Protocol, Self

from curriculum_pipeline.errors import UserError

SERVICES = {"s3": "curriculum_pipeline.storage.s3", "hf": "curriculum_pipeline.storage.hub"}
URL = re.compile(r"([a-z][a-z0-9+]+)://(.*?)/*", re.DOTALL | re.IGNORECASE)


class ServiceError(UserError):
    """A service refused or did not answer, so nothing is known about the file."""


class Status(NamedTuple):
    size: int
    version: str  # Changes whenever the content may have.
    modified: float  # In seconds since 1970, or 0 if the service does not say.


class Service(Protocol):
    def status(self, path: "Remote") -> Status | None: ...

    def listing(self, folder: "Remote") -> Iterator[tuple["Remote", Status]]:
        """Every file below the folder."""

    def children(self, folder: "Remote") -> Iterator["Remote"]:
        """The files and folders directly in it."""

    def read(self, path: "Remote", span: tuple[int, int] | None = None, version: str | None = None) -> bytes:
        """With a version, it fails if the file has changed."""

    def upload(self, draft: Path, path: "Remote") -> None: ...

    def copy(self, source: "Remote", target: "Remote") -> None: ...

    def delete(self, paths: Sequence["Remote"]) -> None: ...


@dataclass(frozen=True, order=True)
class Remote:
    scheme: str
    key: str  # All that follows `scheme://`.

    def __str__(self) -> str:
        return f"{self.scheme}://{self.key}"

    def __truediv__(self, name: str) -> Self:
        return type(self)(self.scheme, f"{self.key}/{name}")

    @property
    def service(self) -> Service:
        return importlib.import_module(SERVICES[self.scheme])

    @property
    def parts(self) -> tuple[str, ...]:
        return (f"{self.scheme}:", *self.key.split("/"))

    @property
    def parent(self) -> Self:
        return type(self)(self.scheme, self.key.rpartition("/")[0] or self.key)

    @property
    def name(self) -> str:
        return self.parts[-1]

    @property
    def stem(self) -> str:
        return PurePosixPath(self.name).stem

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix

    def with_name(self, name: str) -> Self:
        return self.parent / name

    def with_suffix(self, suffix: str) -> Self:
        return self.with_name(self.stem + suffix)

    def resolve(self) -> Self:
        return self

    def is_file(self) -> bool:
        return self.service.status(self) is not None

    def is_dir(self) -> bool:
        return any(self.iterdir())

    def exists(self) -> bool:
        return self.is_file() or self.is_dir()

    def iterdir(self) -> Iterator["Remote"]:
        return self.service.children(self)

    def read_bytes(self) -> bytes:
        return self.service.read(self)

    def missing(self) -> FileNotFoundError:
        return FileNotFoundError(errno.ENOENT, "No such file", str(self))


Place = Path | Remote


def place(given: str | Place) -> Place:
    if not isinstance(given, str):
        return given
    if not (url := URL.fullmatch(given)):
        return Path(given)
    if url[1].lower() not in SERVICES or not url[2]:
        raise UserError(f"{url[1]}://: only paths, s3://BUCKET/KEY and hf://datasets/OWNER/NAME can be read.")
    return Remote(url[1].lower(), url[2])


def inside(path: Place, folder: Place) -> str | None:
    """The path's name within the folder, if it lies there."""
    depth = len(folder.parts)
    return "/".join(path.parts[depth:]) if path.parts[:depth] == folder.parts else None


def printable(path: Place | str) -> str:
    """A file's name need not be UTF-8, but JSON, Arrow and Dagster take nothing else."""
    return os.fsencode(str(path)).decode(errors="replace")
