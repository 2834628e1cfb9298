"""Any format, through one interface."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import Protocol, TypeVar, cast

from curriculum_pipeline.corpus import arrow, delimited, json_array, jsonl, llmc, parquet, text, wet, whole_file
from curriculum_pipeline.corpus.files import Source
from curriculum_pipeline.corpus.pieces import PIECE_BYTES, Batch, Piece, Reading
from curriculum_pipeline.corpus.problems import Problem, located
from curriculum_pipeline.errors import blame
from curriculum_pipeline.storage import Place, Remote, atomic, key_of
from curriculum_pipeline.storage.files import status_of
from curriculum_pipeline.storage.ranged import holding
from curriculum_pipeline.storage.store import Store
from curriculum_pipeline.workers import Workers

Result = TypeVar("Result")
COPY_VERSION = 2
SMALLEST_COPIED, LARGEST_UNCOPIED = 32e6, 400e6


class Format(Protocol):
    def pieces(self, source: Source, reading: Reading) -> list[Piece]:
        """Cut up a file, reading as little of it as possible."""

    def content(self, piece: Piece, reading: Reading) -> Iterator[bytes]:
        """The bytes that decide the piece's documents."""

    def batches(self, piece: Piece, reading: Reading) -> Iterator[Batch]: ...


READERS: dict[str, Format] = {
    "parquet": parquet,
    "jsonl": jsonl,
    "llmc": llmc,
    "text": text,
    "wet": wet,
    "arrow": arrow,
    "csv": delimited,
    "document": whole_file,
}


def reader(source: Source) -> Format:
    if source.copy:
        return parquet
    is_array = source.format == "jsonl" and json_array.holds_one(source.path, source.status.version)
    return json_array if is_array else READERS[source.format]


def read(piece: Piece, reading: Reading) -> Iterator[Batch]:
    row = piece.first_row or 0
    for batch in reader(piece.source).batches(piece, reading):
        if batch.problems is not None and not reading.skip_bad_records:
            at = batch.problems.is_valid().index(True).as_py()
            offset = None if batch.byte_offsets is None else int(batch.byte_offsets[at])
            raise next(located(piece.source, [Problem(batch.problems[at].as_py(), row + at, offset)])).refusal()
        row += len(batch.texts)
        yield batch


def for_each(function: Callable[[Source], Result], sources: Collection[Source]) -> list[Result]:
    """A small request to a remote file is mostly a wait, so those overlap."""
    with ThreadPoolExecutor(16) as threads:
        is_remote = any(isinstance(source.path, Remote) for source in sources)
        return list((threads.map if is_remote else map)(function, sources))


@contextmanager
def fetching(pieces: Iterable[Piece]) -> Iterator[None]:
    """While these pieces are read, a remote file costs one request for each run of them."""
    spans = defaultdict(list)
    for piece in pieces:
        if piece.span and isinstance(piece.source.copy or piece.source.path, Remote):
            spans[piece.source].append(piece.span)

    def hold(source: Source) -> None:
        with blame(path := cast(Remote, source.copy or source.path), "cannot read it", OSError):
            stack.enter_context(holding(path, status_of(path) if source.copy else source.status, spans[source]))

    with ExitStack() as stack:
        large = [source for source in spans if source.size > PIECE_BYTES or source.copy]
        for source in large:  # In turn, so that each knows how much is already held.
            hold(source)
        for_each(hold, spans.keys() - large)
        yield


def cut(sources: list[Source], reading: Reading, workers: Workers, store: Store) -> list[Piece]:
    """The pieces of every file, in order.

    A compressed stream or a row group can only be read from its start. One that is too large a share of the corpus
    to leave to one core, or too large for one worker's memory, is first copied into small row groups.
    """

    def pieces_of(source: Source) -> list[Piece]:
        return reader(source).pieces(source, reading)

    pieces = dict(zip(sources, for_each(pieces_of, sources), strict=True))
    limit = min(
        max(sum(piece.size for found in pieces.values() for piece in found) / 64, SMALLEST_COPIED), LARGEST_UNCOPIED
    )
    copies = {
        source: store.path(
            "copies", f"{key_of(COPY_VERSION, source.stamp, reading.text_field, reading.columns)}.parquet"
        )
        for source, found in pieces.items()
        if source.format != "document" and any(piece.size > limit for piece in found)
    }
    due = [(pieces[source], path) for source, path in copies.items() if not store.has(path)]
    sizes = [sum(piece.size for piece in found) for found, _ in due]
    list(workers.map(partial(_copy, reading), due, sizes, "splitting"))
    for source, path in copies.items():
        pieces[source] = pieces_of(replace(source, copy=path))
    return [piece for found in pieces.values() for piece in found]


def _copy(reading: Reading, task: tuple[list[Piece], Place]) -> None:
    pieces, path = task
    with atomic(path) as draft:
        parquet.write(draft, (batch for piece in pieces for batch in read(piece, reading)), reading)
        pieces[0].source.require_unchanged()
