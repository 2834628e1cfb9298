"""From what the user typed to the files that it means."""

import glob
import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import xxhash

from curriculum_pipeline.config import SAMPLE
from curriculum_pipeline.errors import UserError, blame
from curriculum_pipeline.storage import LEDGER, digest_of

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

    path: Path
    format: str
    size: int
    touched: tuple[int, int]
    tail: bytes = b""  # Of a .bin: the rest of its last document, from the files that follow.
    copy: Path | None = None  # Of a file that cannot be read in small pieces: a Parquet copy that can.

    @classmethod
    def at(cls, path: Path, format: str) -> Self:
        with blame(path, "cannot read it", OSError):
            status = path.stat()
        return cls(path, format, status.st_size, (status.st_mtime_ns, status.st_ctime_ns))

    @property
    def stamp(self) -> tuple[object, ...]:
        """Changes whenever the content may have."""
        return ascii(self.path), self.size, self.touched, xxhash.xxh3_64_hexdigest(self.tail), bool(self.copy)

    @property
    def is_validation(self) -> bool:
        return bool(re.search(r"(^|[_.-])val(id|idation)?([_-]\d+)?\.bin$", self.path.name.lower()))

    def digest(self) -> str:
        """Of all its content."""
        with blame(self.path, "cannot read it", OSError):
            return xxhash.xxh3_64_hexdigest(digest_of(self.path).encode() + self.tail)

    def require_unchanged(self) -> None:
        if Source.at(self.path, self.format).touched != self.touched:
            raise UserError(f"{self.path}: changed while it was being read. Run the command again once it is whole.")

    def fingerprint(self) -> str:
        """Orders files by their content, without reading much of it."""
        with blame(self.path, "cannot read it", OSError), self.path.open("rb") as file:
            ends = [os.pread(file.fileno(), 1 << 16, at) for at in (0, self.size // 2, max(0, self.size - (1 << 16)))]
        return xxhash.xxh3_64_hexdigest(b"".join(ends), self.size)


def format_of(path: Path) -> str | None:
    return next((format for format, pattern in FORMATS.items() if re.search(pattern, path.name.lower())), None)


def discover(inputs: Iterable[Path], ignore: Callable[[Path], bool]) -> tuple[list[Source], list[Path]]:
    """The corpus files, each once and in the order given, and the files of other kinds that were passed over.

    `ignore` gets the real path of whatever a folder or glob turns up.
    """
    sources: dict[Path, Source] = {}
    others = []
    for given in inputs:
        given = SAMPLE_FILE if str(given) == SAMPLE else given.expanduser()
        matches = [given] if given.exists() else sorted(map(Path, glob.glob(str(given), recursive=True)))  # noqa: PTH207
        if not matches:
            raise UserError(f"{given}: no such file or folder, and no match as a glob.")
        named, any_found = given.is_file(), False
        for path in (path for match in matches for path in _walk(Path(os.path.abspath(match)))):  # noqa: PTH100
            name, real = path.name.lower(), path.resolve()
            if not named and ignore(real):
                continue
            format = format_of(path)
            if format == "text" and (given.is_dir() or format_of(given) != "text"):
                format = None
            if format or (name.endswith(".json") and not given.is_dir()):
                sources.setdefault(real, Source.at(path, format or "jsonl"))
                any_found = True
            else:
                others.append(path)
        if not any_found:
            raise UserError(f"{given}: {'not' if named else 'holds no file of'} {KNOWN}, going by the extension.")
    return list(sources.values()), others


def _walk(path: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    if not path.is_dir():
        yield path
    elif (real := path.resolve()) not in above:
        with blame(path, "cannot list it", OSError):
            children = sorted(path.iterdir())
        # A build's tables are never input. Its shards are only if its own folder is named.
        built = (path / LEDGER).exists()
        skipped = r"\." + r"|(scores|order)$" * built + r"|curr_\w+\.bin$" * (built and bool(above))
        for child in children:
            if not re.match(skipped, child.name):
                yield from _walk(child, (*above, real))
