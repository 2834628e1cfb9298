"""The sample's file: Parquet, with a row for each document."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel

from curriculum_pipeline.errors import UserError, blame
from curriculum_pipeline.labeling.prompts import Document
from curriculum_pipeline.storage import atomic, key_of

FORMAT = b"curriculum-pipeline/sample"
SPLITS = ("train", "validation", "test")
# The labeler's documents are in at most so many parts, each a split of its own.
PARTS = tuple(f"labeler-{number:02d}" for number in range(16))
SCHEMA = pa.schema({"id": pa.string(), "split": pa.string(), "source": pa.string(), "text": pa.large_string()})


class Row(NamedTuple):
    id: str
    split: str
    source: str
    text: str


class About(BaseModel):
    version: Literal[1] = 1
    settings: str  # The key of all that it was drawn with, but for the training files.
    files: list[str]  # A key for each of those.
    share_read: float = 0


class Sample:
    def __init__(self, path: Path) -> None:
        self.path = path
        with self._readable():
            self.about = About.model_validate_json((pq.read_schema(path).metadata or {})[FORMAT])

    @staticmethod
    def write(path: Path, about: About, groups: Iterable[Sequence[Row]]) -> None:
        schema = SCHEMA.with_metadata({FORMAT: about.model_dump_json()})
        options = {"compression": "zstd", "write_statistics": ["split"], "use_dictionary": ["split", "source"]}
        with atomic(path) as draft, pq.ParquetWriter(draft, schema, **options) as writer:
            for rows in filter(None, groups):
                writer.write_table(pa.table(list(zip(*rows, strict=True)), schema=schema))

    def documents(self, *splits: str) -> list[Document]:
        return list(zip(*self._columns(["id", "text"], splits), strict=True))

    def key(self, *splits: str) -> str:
        """An id is the hash of its text, so this names the splits' content."""
        return key_of(self._columns(["id", "split"], splits))

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(*self._columns(["split"], SPLITS + PARTS))

    @property
    def parts(self) -> list[str]:
        return [part for part in PARTS if self.counts[part]]

    def size(self, *splits: str) -> int:
        return sum(self.counts[split] for split in splits)

    def __str__(self) -> str:
        taught = ", ".join(f"{self.counts[split]:,} {split}" for split in SPLITS)
        return f"{self.size(*SPLITS):,} documents for the teacher ({taught}) and {self.size(*PARTS):,} for the labeler"

    def _columns(self, names: list[str], splits: Sequence[str]) -> list[list[str]]:
        with self._readable():
            table = pq.read_table(self.path, columns=names, filters=[("split", "in", splits)], use_threads=False)
        return [column.to_pylist() for column in table.columns]

    @contextmanager
    def _readable(self) -> Iterator[None]:
        if not self.path.is_file():
            raise UserError(f"{self.path}: no such sample.")
        problem = "damaged, or not a sample of format 1. `curriculum distill` draws one"
        with blame(self.path, problem, OSError, KeyError, ValueError, pa.ArrowException):
            yield
