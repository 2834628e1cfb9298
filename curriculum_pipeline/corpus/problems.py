"""Damaged records: where each is, and whether the work goes on without them."""

from collections.abc import Iterator
from typing import NamedTuple

from curriculum_pipeline.corpus import lines
from curriculum_pipeline.corpus.files import Source
from curriculum_pipeline.errors import UserError


class Skipped(NamedTuple):
    source: Source
    place: str  # Such as `line 7`. It is empty if the file is one document.
    cause: str

    def __str__(self) -> str:
        return f"{self.source.path}{', ' * bool(self.place)}{self.place}: {self.cause}"

    def refusal(self) -> UserError:
        return UserError(f"{self} To go on without such records, add --skip-bad-records.")


class Problem(NamedTuple):
    entry: str  # From `Batch.problems`.
    row: int
    byte_offset: int | None


def located(source: Source, problems: list[Problem]) -> Iterator[Skipped]:
    """The problems must be in the file's order."""
    numbers = lines.numbers_at(source.path, (problem.byte_offset or 0 for problem in problems))
    for entry, row, offset in problems:
        place, _, cause = entry.partition(": ")
        if not place and source.format != "document":
            place = f"row {row}" if offset is None else f"line {next(numbers)}"
        yield Skipped(source, place, cause)
