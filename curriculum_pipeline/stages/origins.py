"""Where each document came from, and the table of signals that users see."""

import itertools
import os
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from curriculum_pipeline.classifier.rubric import Rubric
from curriculum_pipeline.corpus.files import dump_of
from curriculum_pipeline.corpus.parts import Part
from curriculum_pipeline.ragged import Array, offsets_of
from curriculum_pipeline.shards.tables import score_column
from curriculum_pipeline.signals import MEASURES
from curriculum_pipeline.storage import Place


def shown(path: Place | str) -> str:
    return os.fsencode(str(path)).decode(errors="replace")


@dataclass(frozen=True)
class Origins:
    """For each piece of a part."""

    paths: list[str]
    names: list[str]
    first_rows: Array  # -1 where a sample skipped the pieces that would tell.
    are_documents: Array  # Whether the whole file is one.

    def rows(self, pieces: Array) -> Array:
        """Each document's row in its file, or -1."""
        within = np.arange(len(pieces)) - offsets_of(np.bincount(pieces))[pieces]
        return np.where(self.first_rows[pieces] < 0, -1, self.first_rows[pieces] + within)

    def ids(self, table: pa.Table) -> pa.ChunkedArray:
        """A document with no id of its own is named `file:row`, or `file@byte` if its row is unknown, or `file`."""
        pieces, ids = table["piece"].to_numpy(), table["doc_id"]
        if ids.null_count:
            names, rows = pa.array(self.names).take(pieces), self._known_rows(pieces)
            by_row = pc.binary_join_element_wise(names, rows.cast(pa.string()), ":")
            by_byte = pc.binary_join_element_wise(names, table["byte_offset"].cast(pa.string()), "@")
            ids = pc.coalesce(ids, pc.if_else(self.are_documents[pieces], names, by_row), by_byte)
        return ids

    def describe(self, table: pa.Table, rubric: Rubric) -> dict[str, pa.Array]:
        pieces = table["piece"].to_numpy()
        sources = pa.array(self.paths).dictionary_encode().take(pieces)
        signals = {score_column(rubric): "score", "junk": "junk"} | {name: name for name in MEASURES}
        return {
            "doc_id": self.ids(table),
            "source": sources,
            "row": self._known_rows(pieces),
            "byte_offset": table["byte_offset"],
            "tokens": table["tokens"],
        } | {name: pa.array(table[column].to_numpy(), from_pandas=True) for name, column in signals.items()}

    def on_the_web(self, table: pa.Table) -> dict[str, pa.Array]:
        """A document that names no dump has the one that its file's path names."""
        of_files = pa.array(map(dump_of, self.paths), pa.string()).take(table["piece"])
        return {"url": table["url"], "dump": pc.coalesce(table["dump"].cast(pa.string()), of_files)}

    def _known_rows(self, pieces: Array) -> pa.Array:
        rows = self.rows(pieces)
        return pa.array(rows, mask=rows < 0)


class RowCounter:
    """Only Parquet states its rows. For other formats, this counts them as the parts go by."""

    def __init__(self, paths: Iterable[Place]) -> None:
        levels = zip(*{path.parts[:-1] for path in paths}, strict=False)
        self._depth = len(list(itertools.takewhile(lambda names: len(set(names)) == 1, levels)))
        self._rows: dict[tuple[Place, int], int] = {}

    def origins(self, part: Part, pieces: Array) -> Origins:
        first_rows = []
        for piece, count in zip(part.pieces, np.bincount(pieces, minlength=len(part.pieces)), strict=True):
            row = piece.first_row
            if row is None:
                row = self._rows.pop((piece.source.path, piece.start), -1 if piece.start else 0)
            if row >= 0:
                self._rows[piece.source.path, piece.stop] = row + count
            first_rows.append(row)
        paths = [piece.source.path for piece in part.pieces]
        names = [shown("/".join(path.parts[self._depth :])) for path in paths]
        are_documents = np.array([piece.source.format == "document" for piece in part.pieces])
        return Origins([shown(path) for path in paths], names, np.array(first_rows, np.int64), are_documents)
