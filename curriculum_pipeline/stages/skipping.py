"""The damaged records of the parts that were read, whether just now or by an earlier build."""

import itertools
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from curriculum_pipeline.corpus.files import Source
from curriculum_pipeline.corpus.parts import Part
from curriculum_pipeline.corpus.problems import Problem, Skipped, located
from curriculum_pipeline.errors import UserError
from curriculum_pipeline.stages.origins import Origins

MOST_LISTED = 10_000


@dataclass
class Skipping:
    allowed: bool
    count: int = 0
    _records: int = 0
    _found: list[tuple[Source, Problem]] = field(default_factory=list)

    def add(self, part: Part, table: pa.Table, origins: Origins) -> None:
        self._records += len(table)
        if "problem" not in table.column_names or table["problem"].null_count == len(table):
            return
        pieces, damaged = table["piece"].to_numpy(), np.flatnonzero(table["problem"].is_valid())
        rows = origins.rows(pieces)
        self.count += len(damaged)
        for at in damaged[: MOST_LISTED - len(self._found)]:
            problem = Problem(table["problem"][at].as_py(), int(rows[at]), table["byte_offset"][at].as_py())
            self._found.append((part.pieces[pieces[at]].source, problem))
        if not self.allowed:
            raise self._first().refusal()

    def listed(self) -> list[Skipped]:
        """The first `MOST_LISTED`, once every part has been added."""
        if 0 < self.count == self._records:
            raise UserError(f"{self._first()} No record is sound, so there is nothing to go on with.")
        # A sample that grew comes back to its files, and lines are counted only forwards.
        ordered = sorted(self._found, key=lambda item: (item[0].path.parts, item[1].byte_offset or 0, item[1].row))
        groups = itertools.groupby(ordered, lambda item: item[0])
        return [skipped for source, group in groups for skipped in located(source, [problem for _, problem in group])]

    def _first(self) -> Skipped:
        source, problem = self._found[0]
        return next(located(source, [problem]))
