"""What the schedule stage leaves for the shards: the outline, and each part's documents in each slot."""

from dataclasses import dataclass
from functools import reduce
from operator import add
from pathlib import Path
from typing import Self

import numpy as np

from curriculum_pipeline.corpus import llmc
from curriculum_pipeline.corpus.holdout import Side
from curriculum_pipeline.errors import UserError
from curriculum_pipeline.ragged import Array, offsets_of
from curriculum_pipeline.schedule.delivery import Delivery
from curriculum_pipeline.schedule.layout import Layout
from curriculum_pipeline.schedule.placement import Schedule
from curriculum_pipeline.shards.manifest import VALIDATION_NAME, Count, Outline, Stage, Step, shard_name
from curriculum_pipeline.shards.writer import Cut
from curriculum_pipeline.storage import atomic

NAME = "plan.npz"


def outline_of(schedule: Schedule, signal: str, share: float, parts: list[tuple[Delivery, Array]]) -> Outline:
    """`parts` has each part's delivery, and its documents and tokens by side."""
    delivery, sides = (reduce(add, column) for column in zip(*parts, strict=True))
    layout, starts = schedule.layout, offsets_of(delivery.tokens)

    def span(first: int, stop: int) -> Stage:
        return Stage(
            curriculum_stage=schedule.stages[first],
            first_step=first,
            last_step=stop - 1,
            start=starts[first],
            tokens=starts[stop] - starts[first],
            documents=delivery.documents[first:stop].sum(),
            mean_signals=delivery.means(slice(first, stop)),
        )

    def count(pair: Array) -> Count:
        return Count(documents=pair[0], tokens=pair[1])

    firsts = sorted(map(schedule.stages.index, set(schedule.stages)))
    return Outline(
        settings=schedule.settings,
        signal=signal,
        batch_tokens=layout.batch_tokens,
        batches=layout.batches,
        tokens=layout.tokens,
        shards_per_step=layout.shards_per_step,
        sampled_share=share,
        corpus={side.name: count(sides[:, side]) for side in Side},
        repeats=count(delivery.repeats),
        misses=count(delivery.misses),
        corpus_means=delivery.means(slice(-1, None)),
        run_means=delivery.means(slice(-1)),
        null_shares={name: 1 - sums[1, -1] / sides[1, Side.train] for name, sums in delivery.signals.items()},
        stages=[span(first, stop) for first, stop in zip(firsts, [*firsts[1:], layout.steps], strict=True)],
        steps=[Step(step=step, **span(step, step + 1).model_dump()) for step in range(layout.steps)],
    )


@dataclass(frozen=True)
class Plan:
    outline: Outline
    documents: Array  # By part and slot. The last slot is validation.
    tokens: Array  # By slot.

    def save(self, folder: Path) -> None:
        with atomic(folder / NAME) as draft, draft.open("wb") as file:
            np.savez(file, self.outline.model_dump_json(), self.documents, self.tokens)

    @classmethod
    def load(cls, folder: Path) -> Self:
        if not (folder / NAME).exists():
            raise UserError("These settings have no schedule yet. Materialize `schedule` first.")
        with np.load(folder / NAME) as stored:
            outline, *counts = stored.values()
            return cls(Outline.model_validate_json(str(outline)), *counts)

    @property
    def layout(self) -> Layout:
        return self.outline.layout

    def cuts(self) -> list[Cut]:
        """The training shards, then any validation file."""
        bounds, layout = offsets_of(self.tokens[:-1]), self.layout
        records = np.pad(self.documents.cumsum(axis=1), ((0, 0), (1, 0)))
        edges, cuts = layout.cuts(bounds).tolist(), []
        for number in range(layout.shards):
            start, stop, step = edges[number], edges[number + 1], self.outline.steps[number // layout.shards_per_step]
            first, last = np.searchsorted(bounds, start, "right") - 1, np.searchsorted(bounds, stop)
            ranges = records[:, [first, last]]
            cuts.append(Cut(shard_name(number), step.step, step.curriculum_stage, start, stop, bounds[first], ranges))
        if self.tokens[-1] > llmc.MOST_TOKENS:
            raise UserError(f"The validation set's {self.tokens[-1]:,} tokens do not fit one file. Use a smaller one.")
        if self.tokens[-1]:
            cuts.append(Cut(VALIDATION_NAME, None, None, 0, int(self.tokens[-1]), 0, records[:, -2:]))
        return cuts
