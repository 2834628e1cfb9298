"""Which files a build reads, and in which parts."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from curriculum_pipeline.config import BuildSettings
from curriculum_pipeline.corpus import formats, llmc
from curriculum_pipeline.corpus.files import Source, discover
from curriculum_pipeline.corpus.holdout import Side, Split
from curriculum_pipeline.corpus.parts import Part, pack, sampling_ranks
from curriculum_pipeline.errors import UserError
from curriculum_pipeline.ragged import Array
from curriculum_pipeline.shards.output import STAGING, Output
from curriculum_pipeline.shards.tables import numbers
from curriculum_pipeline.stages import documents
from curriculum_pipeline.stages.tables import read_table
from curriculum_pipeline.stages.tools import Tools
from curriculum_pipeline.workers import Workers

# A sample aims this far above the budget, has at least so many pieces, and is not worth it past this share.
MARGIN, FEWEST_PIECES, LARGEST_SHARE = 1.15, 64, 0.6


@dataclass(frozen=True)
class Selection:
    training: list[Part]
    validation: list[Part]
    share: float  # Of the training pieces.

    @property
    def parts(self) -> list[Part]:
        return self.training + self.validation


class Corpus:
    def __init__(self, settings: BuildSettings, tools: Tools, workers: Workers) -> None:
        self.settings, self.tools = settings, tools
        out = settings.out.resolve()
        written = {out / name for name in Output(out).owned()}

        def ignore(path: Path) -> bool:
            return path in written or path.is_relative_to(out / STAGING) or path.is_relative_to(tools.home)

        found, self.passed_over = discover(settings.inputs, ignore)
        given, _ = discover(settings.val, ignore)
        for source in found + given:
            if source.path.resolve() in written:
                raise UserError(f"{source.path}: is part of the build that --out would replace. Choose another --out.")
        real = {source.path.resolve() for source in given}
        found = sorted((source for source in found if source.path.resolve() not in real), key=lambda item: item.path)
        self.named_validation = [source for source in found if source.is_validation]
        self.validation, left_out = llmc.join(given + self.named_validation, tools.reading.tokenizer)
        self.training, self.left_out = llmc.join(
            [source for source in found if not source.is_validation], tools.reading.tokenizer
        )
        self.left_out |= left_out
        if not self.training:
            raise UserError(f"{self.validation[0].path}: is validation data, and there is no other input to train on.")
        if self.validation and settings.holdout:
            raise UserError(f"{self.validation[0].path}: is the validation set, so leave --holdout out.")
        self._pieces = formats.cut(self.training, tools.reading, workers)
        self._validation_parts = pack(formats.cut(self.validation, tools.reading, workers))

    @property
    def sources(self) -> list[Source]:
        return self.training + self.validation

    def select(self) -> Selection:
        """The parts to read, as far as is known.

        A sample's tokens are first estimated from its bytes. If, once read, it falls short of the budget, it grows.
        So call this again after reading the parts, until it names no new ones.
        """
        budget, pieces = self.settings.tokens, self._pieces
        estimate = sum(piece.size for piece in pieces) / llmc.BYTES_PER_TOKEN * (1 - (self.settings.holdout or 0))
        share = max(MARGIN * budget / estimate, FEWEST_PIECES / len(pieces)) if budget and estimate else 1
        if share > LARGEST_SHARE or not budget:
            return Selection(pack(pieces), self._validation_parts, 1)
        ranks = sampling_ranks(pieces, self.settings.seed)
        parts: list[Part] = []
        taken = 0.0
        while True:
            parts += pack([pieces[index] for index in np.flatnonzero((ranks >= taken) & (ranks < share))])
            selection, taken = Selection(parts, self._validation_parts, float(np.mean(ranks < share))), share
            if share >= 1 or not all(documents.stored(self.tools, part) for part in selection.parts):
                return selection
            split = self.split(selection)
            held = sum((part["tokens"] + 1)[split.sides(part) == Side.train].sum() for part in self._columns(parts))
            if held >= 1.01 * budget:
                return selection
            share *= MARGIN * budget / max(held, budget / 10)

    def split(self, selection: Selection) -> Split:
        if self.validation:
            return Split.excluding(self._columns(selection.validation))
        return Split.holding_out(self.settings.holdout, self.settings.seed, lambda: self._columns(selection.training))

    def _columns(self, parts: list[Part]) -> Iterator[dict[str, Array]]:
        return (numbers(read_table(documents.make(self.tools, part))) for part in parts)
