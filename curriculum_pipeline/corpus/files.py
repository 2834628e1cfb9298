"""From what the user typed to the files that it means."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Self

import xxhash

from curriculum_pipeline.config import SAMPLE
from curriculum_pipeline.corpus.listing import Kind, expand, real_paths
from curriculum_pipeline.errors import UserError, blame
from curriculum_pipeline.storage.files import digest_of, open_binary, read_range, status_of
from curriculum_pipeline.storage.places import Place, Status

COMPRESSED = r"(\.(gz|zstd?))?$"
FORMATS = {
    "parquet": r"\.(parquet|pq)$",
    "jsonl": r"\.(jsonl|ndjson)" + COMPRESSED + r"|\.json\.(gz|zstd?)$",
    "llmc": r"\.bin$",
    "text": r"\.(txt|text)" + COMPRESSED,
    "wet": r"\.wet" + COMPRESSED,
    "arrow": r"\.(arrows?|feather|ipc)$",
    "csv": r"\.[ct]sv" + COMPRESSED,
    "document": r"\.(md|markdown|py)$",
}
PATTERN = re.compile("|".join(f"(?P<{format}>{pattern})" for format, pattern in FORMATS.items()))
# Of a folder's formats, only those of the first rank that it has are its corpus. In the last, the most bytes win.
RANKS = (("parquet", "jsonl", "llmc", "text"), ("wet", "arrow"))
WITH_COLUMNS = ("parquet", "jsonl", "arrow", "csv")
ABOUT_A_CORPUS = re.compile(
    r"(readme|licen[cs]e|notice|copying)([._-]\w+)?\.(txt|text|md|markdown)$|cache-\w+\.arrow$"
    r"|(metadata|manifest|stats|state|dataset_infos?|dataset_dict)\.(json|[ct]sv)$"
)
SAMPLE_FILE = Path(__file__).parents[1] / "sample" / "corpus.jsonl"
KNOWN = "Parquet, JSONL, JSON, llm.c .bin, WET, Arrow, CSV, TSV, .txt, .md or .py"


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
        stamp = ascii(self.path), self.size, self.status.version, xxhash.xxh3_64_hexdigest(self.tail), bool(self.copy)
        return (*stamp, self.format) if self.format == "document" else stamp  # The same .txt can be read as lines.

    @property
    def is_validation(self) -> bool:
        return bool(re.search(r"(^|[_.-])val(id|idation)?([_-]\d+)?\.bin$|^curr_val_\d+\.", self.path.name.lower()))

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
    """A plain `.json` has none, since in a folder it is usually metadata."""
    return found.lastgroup if (found := PATTERN.search(path.name.lower())) else None


def is_json(path: Place) -> bool:
    return bool(re.search(r"\.json" + COMPRESSED, path.name.lower()))


def may_hold_documents(path: Place) -> bool:
    """By its name it is data, and not a note or a script."""
    is_data = is_json(path) or format_of(path) not in (None, "document")
    return is_data and not ABOUT_A_CORPUS.match(path.name.lower())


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
        statuses = dict(files)
        pairs = zip(statuses, real_paths(statuses), strict=True)
        listed = {path: real for path, real in pairs if kind == "file" or not ignore(real)}
        if not (chosen := _choose(given, kind, {path: statuses[path] for path in listed})):
            raise UserError(
                f"{given}: {'not' if kind == 'file' else 'holds no file of'} {KNOWN}, going by the extension."
            )
        for path, real in listed.items():
            if source := chosen.get(path):
                sources.setdefault(real, source)
            else:
                others.append(path)
    return list(sources.values()), others


def discover_whole(inputs: Iterable[Place], ignore: Callable[[Place], bool], flag: str) -> list[Source]:
    """For text that must stay out of training, where a file that was passed over would be a leak."""
    sources, others = discover(inputs, ignore)
    taken = {source.path for source in sources}
    if left := [path for path in others if path not in taken and may_hold_documents(path)]:
        raise UserError(
            f"{left[0]}: is in another format than the files beside it. "
            f"Name it in a {flag} of its own, or give a glob that leaves it out."
        )
    return sources


def _choose(given: Place, kind: Kind, files: dict[Place, Status | None]) -> dict[Place, Source]:
    """Which of the files that one input turned up are the corpus, and not notes or statistics beside it."""
    named = None if kind == "folder" else format_of(given) or ("json" if is_json(given) else None)
    found: dict[str, list[Place]] = defaultdict(list)
    notes = []
    for path in files:
        format = format_of(path) or ("json" if is_json(path) else "")
        if format == "text" and named != "text":
            format = "" if path.suffix.lower() not in (".txt", ".text") else "document"
        if format != named and ABOUT_A_CORPUS.match(path.name.lower()):
            notes += [path] * (format == "document")
        elif format:
            found["jsonl" if format == "json" and kind != "folder" else format].append(path)

    def sources(paths: list[Place], format: str) -> dict[Place, Source]:
        format = "jsonl" if format == "json" else format
        return {path: Source(path, format, at) if (at := files[path]) else Source.at(path, format) for path in paths}

    for rank in RANKS:
        if chosen := {path: source for name in rank for path, source in sources(found.pop(name, []), name).items()}:
            return chosen
    rivals = [sources(paths, format) for format, paths in sorted(found.items())]
    chosen = max(rivals, key=lambda rival: sum(source.size for source in rival.values()), default={})
    if any(source.format == "document" for source in chosen.values()):
        top = min(len(path.parts) for path in chosen)
        chosen |= sources([path for path in notes if len(path.parts) > top], "document")
    return chosen
