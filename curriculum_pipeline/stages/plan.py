"""What the schedule stage leaves for the shards: how many documents and tokens each part has in each slot."""

from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Self

import numpy as np

from curriculum_pipeline.corpus import llmc
from curriculum_pipeline.corpus.holdout import Side
from curriculum_pipeline.errors import UserError
from curriculum_pipeline.ragged import Array, offsets_of
from curriculum_pipeline.schedule import anneal
from curriculum_pipeline.schedule.layout import Layout
from curriculum_pipeline.shards.manifest import VALIDATION_NAME, Count, Step, shard_name
from curriculum_pipeline.shards.writer import Cut
from curriculum_pipeline.storage import atomic

NAME = "plan.npz"


@dataclass(frozen=True)
class Plan:
    layout: Layout
    fade: float
    documents: Array  # By part and slot. The last slot is validation.
    tokens: Array  # By slot.
    sides: Array  # Documents and tokens by `Side`.

    def save(self, folder: Path) -> None:
        with atomic(folder / NAME) as draft, draft.open("wb") as file:
            np.savez(file, astuple(self.layout), self.fade, self.documents, self.tokens, self.sides)

    @classmethod
    def load(cls, folder: Path) -> Self:
        if not (folder / NAME).exists():
            raise UserError("These settings have no schedule yet. Materialize `schedule` first.")
        with np.load(folder / NAME) as stored:
            layout, fade, *counts = stored.values()
            return cls(Layout(*layout.tolist()), float(fade), *counts)

    @property
    def corpus(self) -> dict[str, Count]:
        counts = {side.name: Count(documents=self.sides[0, side], tokens=self.sides[1, side]) for side in Side}
        counts[Side.empty.name].tokens = 0
        return counts

    def steps(self) -> list[Step]:
        shape = (self.layout.steps, self.layout.shards_per_step)
        documents, tokens = (
            by_slot[:-1].reshape(shape).sum(axis=1) for by_slot in (self.documents.sum(0), self.tokens)
        )
        starts = offsets_of(tokens)
        return [
            Step(step=step, curriculum_stage=stage, start=starts[step], tokens=tokens[step], documents=documents[step])
            for step, stage in enumerate(anneal.stages(self.layout.steps, self.fade))
        ]

    def cuts(self) -> list[Cut]:
        """The training shards, then any validation file."""
        bounds, stages = offsets_of(self.tokens[:-1]), anneal.stages(self.layout.steps, self.fade)
        records = np.pad(self.documents.cumsum(axis=1), ((0, 0), (1, 0)))
        edges, cuts = self.layout.cuts(bounds).tolist(), []
        for number in range(self.layout.shards):
            start, stop, step = edges[number], edges[number + 1], number // self.layout.shards_per_step
            first, last = np.searchsorted(bounds, start, "right") - 1, np.searchsorted(bounds, stop)
            cuts.append(
                Cut(shard_name(number), step, stages[step], start, stop, bounds[first], records[:, [first, last]])
            )
        if self.tokens[-1] > llmc.MOST_TOKENS:
            raise UserError(f"The validation set's {self.tokens[-1]:,} tokens do not fit one file. Use a smaller one.")
        if self.tokens[-1]:
            cuts.append(Cut(VALIDATION_NAME, None, None, 0, int(self.tokens[-1]), 0, records[:, -2:]))
        return cuts
