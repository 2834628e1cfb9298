"""From what the user typed to the files that it means."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Self

import xxhash

from curriculum_pipeline.config import SAMPLE
from curriculum_pipeline.corpus.listing import expand
from curriculum_pipeline.errors import UserError, blame
from curriculum_pipeline.storage.files import digest_of, open_binary, read_range, status_of
from curriculum_pipeline.storage.places import Place, Status

FORMATS = {
    "parquet": r"\.(parquet|pq)$",
    # A plain .json in a folder is usually metadata, so it counts only when it is named.
    "jsonl": r"\.(jsonl|ndjson)$|\.(jsonl?|ndjson)\.(gz|zstd?)$",
    "llmc": r"\.bin$",
    # So is a .txt, which counts only if the input itself ends that way.
    "text": r"\.(txt|text)(\.(gz|zstd?))?$",
}
SAMPLE_FILE = Path(__file__).parents[1] / "sample" / "corpus.jsonl"
KNOWN = "Parquet, JSONL (plain, .gz or .zst), llm.c .bin or named .txt"


@dataclass(frozen=True)
class Source:
    """A corpus file."""

    path: Place
    format: str
    status: Status
    tail: bytes = b""  # Of a .bin: the rest of its last document, from the files that follow.
    copy: Place | None = None  # Of a file that cannot be read in small pieces: a Parquet copy that can.

    @classmethod
    def at(cls, path: Place, format: str) -> Self:
        with blame(path, "cannot read it", OSError):
            return cls(path, format, status_of(path))

    @property
    def size(self) -> int:
        return self.status.size

    @property
    def stamp(self) -> tuple[object, ...]:
        """Changes whenever the content may have."""
        return ascii(self.path), self.size, self.status.version, xxhash.xxh3_64_hexdigest(self.tail), bool(self.copy)

    @property
    def is_validation(self) -> bool:
        return bool(re.search(r"(^|[_.-])val(id|idation)?([_-]\d+)?\.bin$", self.path.name.lower()))

    def open(self) -> BinaryIO:
        return open_binary(self.copy) if self.copy else open_binary(self.path, self.status)

    def digest(self) -> str:
        """Of all its content."""
        with blame(self.path, "cannot read it", OSError):
            return xxhash.xxh3_64_hexdigest(digest_of(self.path).encode() + self.tail)

    def require_unchanged(self) -> None:
        if Source.at(self.path, self.format).status.version != self.status.version:
            raise UserError(f"{self.path}: changed while it was being read. Run the command again once it is whole.")

    def fingerprint(self) -> str:
        """Orders files by their content, without reading much of it."""
        with blame(self.path, "cannot read it", OSError):
            starts = (0, self.size // 2, max(0, self.size - (1 << 16)))
            ends = [read_range(self.path, at, min(at + (1 << 16), self.size)) for at in starts]
        return xxhash.xxh3_64_hexdigest(b"".join(ends), self.size)


def format_of(path: Place) -> str | None:
    return next((format for format, pattern in FORMATS.items() if re.search(pattern, path.name.lower())), None)


def dump_of(path: Place | str) -> str | None:
    """The crawl dump that a file's path names."""
    return next(reversed(re.findall(r"CC-MAIN-\d{4}-\d\d(?!\d)", str(path))), None)


def discover(inputs: Iterable[Place], ignore: Callable[[Place], bool]) -> tuple[list[Source], list[Place]]:
    """The corpus files, each once and in the order given, and the files of other kinds that were passed over.

    `ignore` gets the real path of whatever a folder or glob turns up.
    """
    sources: dict[Place, Source] = {}
    others = []
    for given in inputs:
        given = SAMPLE_FILE if str(given) == SAMPLE else given.expanduser() if isinstance(given, Path) else given
        kind, files = expand(given)
        any_found = False
        for path, status in files:
            name, real = path.name.lower(), path.resolve()
            if kind != "file" and ignore(real):
                continue
            format = format_of(path)
            if format == "text" and (kind == "folder" or format_of(given) != "text"):
                format = None
            if format or (name.endswith(".json") and kind != "folder"):
                format = format or "jsonl"
                sources.setdefault(real, Source(path, format, status) if status else Source.at(path, format))
                any_found = True
            else:
                others.append(path)
        if not any_found:
            raise UserError(
                f"{given}: {'not' if kind == 'file' else 'holds no file of'} {KNOWN}, going by the extension."
            )
    return list(sources.values()), others
