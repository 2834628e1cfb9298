"""From scored parts to a schedule: which documents are trained on, how hard each is, and the plan that they follow."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from curriculum_pipeline.config import OrderSettings
from curriculum_pipeline.corpus.holdout import Side, Split
from curriculum_pipeline.corpus.removal import Removal
from curriculum_pipeline.errors import UserError
from curriculum_pipeline.ragged import Array
from curriculum_pipeline.schedule.delivery import Delivery, tally
from curriculum_pipeline.schedule.placement import Appearances, Documents, Schedule
from curriculum_pipeline.schedule.rating import Rater
from curriculum_pipeline.shards.tables import numbers, shown_signals
from curriculum_pipeline.stages.inventory import ScoredPart
from curriculum_pipeline.stages.leaks import Leaks
from curriculum_pipeline.stages.tables import read_table, write_table
from curriculum_pipeline.stages.tools import Tools
from curriculum_pipeline.storage import Place


@dataclass(frozen=True)
class Placed:
    """A part's documents, with their `side`, `bucket` and `difficulty`, and where they go."""

    columns: dict[str, Array]
    appearances: Appearances
    delivery: Delivery
    sides: Array  # Documents and tokens by `Side`.


@dataclass(frozen=True)
class Ordering:
    tools: Tools
    folder: Place  # Holds a small table for each part, so that no pass has to judge its documents again.
    schedule: Schedule

    def place(self, part: ScoredPart) -> Placed:
        columns = part.columns() | numbers(read_table(rated_path(self.folder, part)))
        training = np.flatnonzero(columns["side"] == Side.train)
        documents = _documents(columns)
        placed = self.schedule.place(documents)
        names = shown_signals(self.tools.classifier.rubric, self.tools.terms)
        signals = {name: columns[column][training] for name, column in names.items()}
        delivery = Delivery.of(documents.lengths, signals, placed, self.schedule.layout)
        sides = tally(columns["side"], (columns["tokens"] + 1) * (columns["tokens"] > 0), len(Side))
        return Placed(columns, placed._replace(documents=training[placed.documents]), delivery, sides)


def make_ordering(
    tools: Tools, parts: list[ScoredPart], split: Split, leaks: Leaks, settings: OrderSettings, folder: Place
) -> Ordering:
    def before_removal() -> Iterator[tuple[dict[str, Array], Array]]:
        for part in parts:
            columns = part.columns()
            yield columns | {"identity": part.identities(columns)}, leaks.mark(part.number, split.sides(columns))

    if settings.drop_junk and not tools.classifier.rubric.junk:
        raise UserError(f"--drop-junk: {tools.choice} does not judge junk. Use --min-score or --top.")
    removal = Removal(before_removal, settings)

    def training() -> Iterator[dict[str, Array]]:
        for columns, sides in before_removal():
            kept = removal.apply(columns, sides) == Side.train
            yield {name: values[kept] for name, values in columns.items()}

    if not any(len(columns["tokens"]) for columns in training()):
        left_out = {Side(side).name for part in before_removal() for side in np.unique(removal.apply(*part))}
        reasons = ", ".join(sorted(left_out - {Side.empty.name})).replace("_", " ")
        raise UserError(f"No document is left to train on: all are {reasons}. Check the settings that leave them out.")
    rater = Rater(training(), tools.terms, settings, tools.classifier.rubric)
    for part, (columns, sides) in zip(parts, before_removal(), strict=True):
        sides = removal.apply(columns, sides)
        difficulty, buckets = rater.rate(columns)
        rated = {"side": sides.astype(np.int8), "bucket": buckets, "difficulty": difficulty}
        write_table(
            rated_path(folder, part), pa.table(rated | {name: columns[name] for name in ("identity", "tokens")})
        )
    schedule = Schedule.make(lambda: (_documents(numbers(read_table(rated_path(folder, p)))) for p in parts), settings)
    return Ordering(tools, folder, schedule)


def rated_path(folder: Place, part: ScoredPart) -> Place:
    return folder / "rated" / f"{part.number}.arrow"


def _documents(columns: Mapping[str, Array]) -> Documents:
    training = columns["side"] == Side.train
    return Documents(columns["identity"][training], columns["bucket"][training], columns["tokens"][training] + 1)
