"""What every format's reader takes and gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pyarrow as pa

from curriculum_pipeline.corpus.files import Source
from curriculum_pipeline.ragged import Array, Ragged
from curriculum_pipeline.tokenizer import Tokenizer

PIECE_BYTES = 2_000_000
# What names a document, and the fields that may hold each, best first. A dot goes into a nested record.
NAMES = {"doc_id": ("id", "doc_id"), "url": ("url", "metadata.url"), "dump": ("dump", "metadata.dump")}


@dataclass(frozen=True)
class Reading:
    text_field: str
    tokenizer: Tokenizer  # Of .bin files.
    columns: tuple[str, ...] = ()  # Of numbers, to read beside the text.
    skip_bad_records: bool = False


@dataclass(frozen=True)
class Piece:
    """The least of a file that can be read by itself. It owns the documents that start in it."""

    source: Source
    start: int  # In the format's own unit: row groups, bytes or tokens.
    stop: int
    size: int  # About how many bytes of text.
    first_row: int | None = None  # Unless only reading the pieces before it can tell.
    span: tuple[int, int] | None = None  # The bytes that reading it is likely to touch.


@dataclass(frozen=True)
class Batch:
    """A few megabytes of documents. A null text is an empty one."""

    texts: Ragged
    names: dict[str, pa.Array] = field(default_factory=dict)  # Those of `NAMES` that the file has.
    byte_offsets: Array | None = None
    tokens: Ragged | None = None
    numbers: dict[str, Array] = field(default_factory=dict)  # A null is NaN.
    # If any record is damaged: `place: cause` for each that is, and its text is empty. The place may be left blank.
    problems: pa.Array | None = None

    @property
    def problem_column(self) -> pa.Array:
        return pa.nulls(len(self.texts), pa.string()) if self.problems is None else self.problems

    @property
    def kind(self) -> tuple[bool, ...]:
        return self.byte_offsets is None, self.tokens is None

    def named(self, name: str) -> pa.Array:
        return self.names[name] if name in self.names else pa.nulls(len(self.texts), pa.string())

    @classmethod
    def join(cls, batches: Sequence[Self]) -> Self:
        """Of one kind, and without their numbers."""

        def joined(name: str, join: Callable[[list[Any]], Any]) -> Any:
            values = [getattr(batch, name) for batch in batches]
            return values[0] if values[0] is None or len(values) == 1 else join(values)

        joins: dict[str, Any] = {"texts": Ragged.join, "byte_offsets": np.concatenate, "tokens": Ragged.join}

        def strings(columns: list[pa.Array | None]) -> pa.Array:
            if all(column is None for column in columns):
                return pa.nulls(sum(len(batch.texts) for batch in batches), pa.string())
            pairs = zip(columns, batches, strict=True)
            return pa.concat_arrays([column or pa.nulls(len(batch.texts), pa.string()) for column, batch in pairs])

        names = {name: strings([batch.names.get(name) for batch in batches]) for name in NAMES}
        problems = strings([batch.problems for batch in batches])
        return cls(names=names, problems=problems, **{name: joined(name, join) for name, join in joins.items()})


def even_ranges(length: int, most: int) -> list[tuple[int, int]]:
    count = -(-length // most)
    return [(length * index // count, length * (index + 1) // count) for index in range(count)]
