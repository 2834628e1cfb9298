"""What the schedule stage leaves for the shards: the outline, and the tokens in each slot."""

from functools import reduce
from operator import add
from typing import Self

import numpy as np
from pydantic import BaseModel

from curriculum_pipeline.config import ShardFormat
from curriculum_pipeline.corpus import llmc
from curriculum_pipeline.corpus.holdout import Side
from curriculum_pipeline.errors import UserError
from curriculum_pipeline.ragged import Array, offsets_of
from curriculum_pipeline.schedule.delivery import Delivery
from curriculum_pipeline.schedule.layout import Layout
from curriculum_pipeline.schedule.placement import Schedule
from curriculum_pipeline.shards.formats import FORMATS
from curriculum_pipeline.shards.manifest import Count, Outline, Scores, Stage, Step
from curriculum_pipeline.shards.writer import Cut
from curriculum_pipeline.storage import Place
from curriculum_pipeline.storage.sealed import seal, unsealed

NAME = "plan"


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


class Plan(BaseModel):
    outline: Outline
    parts: int  # With those of the user's validation set.
    tokens: list[int]  # By slot. The last is validation.
    scores: list[Scores]
    shard_format: ShardFormat = "llmc"

    def save(self, folder: Place) -> None:
        seal(folder / NAME, self.model_dump_json().encode())

    @classmethod
    def is_in(cls, folder: Place) -> bool:
        return (folder / NAME).is_file()

    @classmethod
    def load(cls, folder: Place) -> Self:
        if not cls.is_in(folder):
            raise UserError("These settings have no schedule yet. Materialize `schedule` first.")
        return cls.model_validate_json(bytes(unsealed(folder / NAME)))

    @property
    def layout(self) -> Layout:
        return self.outline.layout

    def cuts(self) -> list[Cut]:
        """The training shards, then any validation file."""
        bounds, layout, kind = offsets_of(self.tokens[:-1]), self.layout, FORMATS[self.shard_format]
        edges, cuts = (layout.cuts(bounds) if kind.cut_at_batches else bounds).tolist(), []
        for number in range(layout.shards):
            start, stop, step = edges[number], edges[number + 1], self.outline.steps[number // layout.shards_per_step]
            first, last = np.searchsorted(bounds, start, "right") - 1, np.searchsorted(bounds, stop)
            slots = range(first, last) if kind.cut_at_batches else range(number, number + 1)
            name, origin = kind.shard_name(number), bounds[slots.start]
            cuts.append(Cut(name, step.step, step.curriculum_stage, start, stop, slots, origin))
        if kind.cut_at_batches and self.tokens[-1] > llmc.MOST_TOKENS:
            raise UserError(f"The validation set's {self.tokens[-1]:,} tokens do not fit one file. Use a smaller one.")
        if self.tokens[-1]:
            cuts.append(
                Cut(kind.validation_name, None, None, 0, self.tokens[-1], range(layout.shards, layout.shards + 1), 0)
            )
        return cuts
