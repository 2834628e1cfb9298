"""Parts: the units of work, each a run of pieces. Their boundaries depend on the files alone."""

import itertools
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from curriculum_pipeline.corpus.pieces import Piece
from curriculum_pipeline.draws import draw, fraction
from curriculum_pipeline.ragged import Array
from curriculum_pipeline.storage import key_of
from curriculum_pipeline.storage.names import slug

SMALLEST, LARGE, LARGEST = 8_000_000, 128_000_000, 1_024_000_000
MOST_DOCUMENT_FILES = 2000
GOLDEN_RATIO = (5**0.5 - 1) / 2


@dataclass(frozen=True, eq=False)
class Part:
    pieces: tuple[Piece, ...]

    @cached_property
    def size(self) -> int:
        return sum(piece.size for piece in self.pieces)

    @cached_property
    def name(self) -> str:
        """Says where the part is, not what it holds."""
        first = self.pieces[0]
        place = key_of([(ascii(piece.source.path), piece.start, piece.stop) for piece in self.pieces])
        return f"{slug(first.source.path.stem.lstrip('.'))}-{first.start}-{place[:10]}"

    @cached_property
    def stamp(self) -> str:
        return key_of([(piece.source.stamp, piece.start, piece.stop) for piece in self.pieces])


def pack(pieces: list[Piece]) -> list[Part]:
    """Split large files, and join a folder's small ones. The order is kept.

    Small parts keep more cores busy, and each costs Dagster 40 ms. So their size grows with the square root of their
    folder's, in doublings, and a new folder changes no part of another. They pass `LARGE` only where a folder would
    otherwise have over 512 of them.
    """

    def folder_of(piece: Piece) -> object:
        """A tree of documents counts as one, or a part for each of its folders would cost more than the text."""
        return None if piece.source.format == "document" else piece.source.path.parent

    sizes: Counter[object] = Counter()
    for piece in pieces:
        sizes[piece.source.path] += piece.size
        sizes[folder_of(piece)] += piece.size

    def owner(piece: Piece) -> object:
        path = piece.source.path
        return path if sizes[path] >= SMALLEST else folder_of(piece)

    parts = []
    for _, group in itertools.groupby(pieces, owner):
        run = list(group)
        ends = np.cumsum([piece.size + 1 for piece in run])
        folder = sizes[folder_of(run[0])]
        most = min(LARGE << (folder // (512 * LARGE)).bit_length(), LARGEST)
        count = -(-ends[-1] // min(SMALLEST << (folder // SMALLEST).bit_length() // 2, most))
        if run[0].source.format == "document":
            count = max(count, len(run) // MOST_DOCUMENT_FILES)
        numbers = (ends - 1) * count // ends[-1]
        bounds = [0, *(np.flatnonzero(np.diff(numbers)) + 1), len(run)]
        parts += [Part(tuple(run[start:stop])) for start, stop in itertools.pairwise(bounds)]
    return parts


def sampling_ranks(pieces: list[Piece], seed: int) -> Array:
    """A number in [0, 1) for each piece. Those below any bound are a fair sample, spread evenly over the files."""
    prints = {source: source.fingerprint() for source in {piece.source for piece in pieces}}
    order = sorted(range(len(pieces)), key=lambda index: prints[pieces[index].source])
    return (fraction(draw(np.zeros(1), seed, "sample")) + np.argsort(order) * GOLDEN_RATIO) % 1
