"""Any format, through one interface."""

import itertools
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import Protocol

from curriculum_pipeline.corpus import jsonl, llmc, parquet, text
from curriculum_pipeline.corpus.files import Source
from curriculum_pipeline.corpus.pieces import Batch, Piece, Reading
from curriculum_pipeline.errors import blame
from curriculum_pipeline.storage import Place, Remote, atomic, key_of
from curriculum_pipeline.storage.files import status_of
from curriculum_pipeline.storage.ranged import holding
from curriculum_pipeline.storage.store import Store
from curriculum_pipeline.workers import Workers

COPY_VERSION = 2
SMALLEST_COPIED, LARGEST_UNCOPIED = 32e6, 400e6


class Format(Protocol):
    def pieces(self, source: Source, reading: Reading) -> list[Piece]:
        """Cut up a file, reading as little of it as possible."""

    def content(self, piece: Piece, reading: Reading) -> Iterator[bytes]:
        """The bytes that decide the piece's documents."""

    def batches(self, piece: Piece, reading: Reading) -> Iterator[Batch]: ...


READERS: dict[str, Format] = {"parquet": parquet, "jsonl": jsonl, "llmc": llmc, "text": text}


def reader(source: Source) -> Format:
    return parquet if source.copy else READERS[source.format]


def read(piece: Piece, reading: Reading) -> Iterator[Batch]:
    return reader(piece.source).batches(piece, reading)


@contextmanager
def fetching(pieces: Iterable[Piece]) -> Iterator[None]:
    """While these pieces are read, a remote file costs one request for each run of them."""
    with ExitStack() as stack:
        for source, group in itertools.groupby(pieces, lambda piece: piece.source):
            if isinstance(path := source.copy or source.path, Remote):
                with blame(path, "cannot read it", OSError):
                    status = status_of(path) if source.copy else source.status
                    stack.enter_context(holding(path, status, [piece.span for piece in group if piece.span]))
        yield


def cut(sources: list[Source], reading: Reading, workers: Workers, store: Store) -> list[Piece]:
    """The pieces of every file, in order.

    A compressed stream or a row group can only be read from its start. One that is too large a share of the corpus
    to leave to one core, or too large for one worker's memory, is first copied into small row groups.
    """

    def pieces_of(source: Source) -> list[Piece]:
        return reader(source).pieces(source, reading)

    with ThreadPoolExecutor(16) as threads:  # A remote file's index is mostly a wait.
        is_remote = any(isinstance(source.path, Remote) for source in sources)
        pieces = dict(zip(sources, (threads.map if is_remote else map)(pieces_of, sources), strict=True))
    limit = min(
        max(sum(piece.size for found in pieces.values() for piece in found) / 64, SMALLEST_COPIED), LARGEST_UNCOPIED
    )
    copies = {
        source: store.path(
            "copies", f"{key_of(COPY_VERSION, source.stamp, reading.text_field, reading.columns)}.parquet"
        )
        for source, found in pieces.items()
        if any(piece.size > limit for piece in found)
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
