"""Which files a build reads, and in which parts."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from curriculum_pipeline.config import BuildSettings
from curriculum_pipeline.corpus import formats, llmc
from curriculum_pipeline.corpus.files import Source, discover, discover_whole
from curriculum_pipeline.corpus.holdout import Side, Split
from curriculum_pipeline.corpus.listing import real_paths
from curriculum_pipeline.corpus.parts import Part, pack, sampling_ranks
from curriculum_pipeline.errors import UserError
from curriculum_pipeline.ragged import Array
from curriculum_pipeline.schedule.strategies import STRATEGIES
from curriculum_pipeline.shards.output import STAGING, Output
from curriculum_pipeline.shards.tables import numbers
from curriculum_pipeline.stages import documents
from curriculum_pipeline.stages.leaks import Leaks, Search
from curriculum_pipeline.stages.tables import read_table
from curriculum_pipeline.stages.tools import Tools
from curriculum_pipeline.storage.places import Place, inside
from curriculum_pipeline.workers import Workers

# A sample aims this far above the budget, has at least so many pieces, and is not worth it past this share.
MARGIN, FEWEST_PIECES, LARGEST_SHARE = 1.15, 64, 0.6
Arrivals = Sequence[Sequence[Source]]


@dataclass(frozen=True)
class Selection:
    training: list[Part]
    validation: list[Part]
    benchmarks: list[Part]
    share: float  # Of the text, going by the pieces' sizes.

    @property
    def parts(self) -> list[Part]:
        return self.training + self.validation + self.benchmarks


class Corpus:
    def __init__(self, settings: BuildSettings, tools: Tools, workers: Workers, arrivals: Arrivals = ()) -> None:
        """With `arrivals`, those are the files to train on. Each arrival is cut into parts by itself."""
        self.settings, self.tools, self._workers = settings, tools, workers
        self.validation_tools = tools.for_text_in(None)
        self.benchmark_tools = tools.for_text_in(settings.decontaminate_field)
        out = settings.out.resolve()
        staging = out / STAGING
        written = {out / name for name in Output(out).owned()}

        def ignore(path: Place) -> bool:
            return path in written or bool(inside(path, staging)) or tools.store.is_working_state(path)

        self.passed_over: list[Place] = []
        found = [source for arrival in arrivals for source in arrival]
        if not arrivals:
            found, self.passed_over = discover(settings.inputs, ignore)
            found.sort(key=lambda source: source.path.parts)
        given = discover_whole(settings.val, ignore, "--val")
        self.benchmarks = discover_whole(settings.decontaminate, ignore, "--decontaminate")
        paths = [source.path for source in found + given + self.benchmarks]
        real = dict(zip(paths, real_paths(paths), strict=True))
        for source in found + given:
            if real[source.path] in written:
                raise UserError(f"{source.path}: is part of the build that --out would replace. Choose another --out.")
        kept_out = {real[source.path] for source in given + self.benchmarks}
        found = [source for source in found if real[source.path] not in kept_out]
        named_validation = [source for source in found if source.is_validation]
        self.validation, left_out = llmc.join(given + named_validation, tools.reading.tokenizer)
        self.training, self.left_out = llmc.join(
            [source for source in found if not source.is_validation], tools.reading.tokenizer
        )
        self.left_out |= left_out
        if not self.training:
            raise UserError(f"{settings.inputs[0]}: is kept out of training, and there is no other input to train on.")
        if self.validation and settings.holdout:
            raise UserError(f"{self.validation[0].path}: is the validation set, so leave --holdout out.")
        arrival_of = {source.path: number for number, arrival in enumerate(arrivals) for source in arrival}
        groups = itertools.groupby(self.training, lambda source: arrival_of.get(source.path))
        self._arrivals = [formats.cut(list(group), tools.reading, workers, tools.store) for _, group in groups]
        self._validation_parts = pack(formats.cut(self.validation, self.validation_tools.reading, workers, tools.store))
        self._benchmark_parts = pack(formats.cut(self.benchmarks, self.benchmark_tools.reading, workers, tools.store))
        self._grows = bool(arrivals)
        self._selection: Selection | None = None
        self._search: tuple[Selection, Search] | None = None

    @property
    def sources(self) -> list[Source]:
        return self.training + self.validation + self.benchmarks

    def tools_for(self, part: Part) -> Tools:
        if part in self._benchmark_parts:
            return self.benchmark_tools
        return self.validation_tools if part in self._validation_parts else self.tools

    def select(self) -> Selection:
        """The parts to read, as far as is known.

        A sample's tokens are first estimated from its bytes. If, once read, it falls short of the budget, it grows.
        So call this again after reading the parts, until it names no new ones.
        """
        if self._selection:
            return self._selection
        settings, others = self.settings, (self._validation_parts, self._benchmark_parts)
        pieces = [piece for arrival in self._arrivals for piece in arrival]
        wanted = (settings.tokens or np.inf) * STRATEGIES[settings.schedule].spare
        sizes = np.array([piece.size for piece in pieces], np.float64)
        estimate = sizes.sum() / llmc.BYTES_PER_TOKEN * (1 - (settings.holdout or 0))
        # Where a few pieces hold most of the text, it counts as few pieces: a sample could miss them all.
        share = max(MARGIN * wanted / estimate, FEWEST_PIECES * (sizes**2).sum() / sizes.sum() ** 2) if estimate else 1
        # Another arrival would change the whole sample, so nothing that was read could be used again.
        if share > LARGEST_SHARE or settings.removes or self._grows:
            self._selection = Selection([part for arrival in self._arrivals for part in pack(arrival)], *others, 1)
            return self._selection
        ranks = sampling_ranks(pieces, settings.seed)
        parts: list[Part] = []
        taken = 0.0
        while True:
            parts += pack([pieces[index] for index in np.flatnonzero((ranks >= taken) & (ranks < share))])
            selection, taken = Selection(parts, *others, float(np.average(ranks < share, weights=sizes))), share
            if not all(documents.stored(self.tools_for(part), part) for part in selection.parts):
                return selection
            if share >= 1 or (held := self._training_tokens(selection)) >= 1.01 * wanted:
                self._selection = selection
                return selection
            share *= MARGIN * wanted / max(held, wanted / 10)

    def screen(self, selection: Selection) -> tuple[Split, Leaks]:
        """The validation set, and the training documents that would leak it or a benchmark."""
        search = self.search(selection)
        return search.split, search.leaks(not self.settings.keep_near_copies)

    def search(self, selection: Selection) -> Search:
        """Remembered, since finding the hold-out's bound takes several passes over every part's table."""
        if not self._search or self._search[0] is not selection:
            self._search = selection, self._new_search(selection)
        return self._search[1]

    def _new_search(self, selection: Selection) -> Search:
        training, validation, benchmarks = (
            [documents.make(self.tools_for(part), part) for part in parts]
            for parts in (selection.training, selection.validation, selection.benchmarks)
        )
        if self.validation:
            split = Split.excluding(_columns(validation))
        else:
            split = Split.holding_out(self.settings.holdout, self.settings.seed, lambda: _columns(training))
        return Search(self.tools, split, training, validation, benchmarks, self._workers)

    def _training_tokens(self, selection: Selection) -> int:
        split, leaks = self.screen(selection)
        parts = enumerate(_columns([documents.make(self.tools, part) for part in selection.training]))
        return sum(
            (part["tokens"] + 1)[leaks.mark(number, split.sides(part)) == Side.train].sum() for number, part in parts
        )


def _columns(tables: list[Place]) -> Iterator[dict[str, Array]]:
    return (numbers(read_table(table)) for table in tables)
