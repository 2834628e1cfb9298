"""What the user asked to leave out of training. The validation set is left alone, so that builds stay comparable."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from curriculum_pipeline.classifier.rubric import JUNK_THRESHOLD
from curriculum_pipeline.config import OrderSettings
from curriculum_pipeline.corpus.holdout import Columns, Side
from curriculum_pipeline.draws import TOP, crossing, draw
from curriculum_pipeline.ragged import Array


class Removal:
    """In turn: copies, junk, low scores, and then all but the best share of what is left."""

    def __init__(self, parts: Callable[[], Iterable[tuple[Columns, Array]]], settings: OrderSettings) -> None:
        """`parts` gives each part's columns, with `identity`, and its documents' sides so far."""
        self._settings, self._worst_key = settings, TOP
        self._repeated = self._keepers = np.zeros(0, np.uint64)
        if settings.dedupe:
            hashes = np.sort(np.concatenate([part["text_hash"][sides == Side.train] for part, sides in parts()]))
            self._repeated = np.unique(hashes[1:][hashes[1:] == hashes[:-1]])
            self._keepers = np.full(len(self._repeated), TOP, np.uint64)
            for part, sides in parts():
                rows, groups = self._copies(part, sides)
                np.minimum.at(self._keepers, groups, part["identity"][rows])
        if settings.top:

            def weighted() -> Iterator[tuple[Array, Array]]:
                for part, sides in parts():
                    yield self._keys(part), (part["tokens"] + 1) * (self.apply(part, sides) == Side.train)

            if total := sum(int(weights.sum()) for _, weights in weighted()):
                self._worst_key, _ = crossing(weighted, max(1, round(settings.top * total)))

    def apply(self, part: Columns, sides: Array) -> Array:
        sides, settings = sides.copy(), self._settings

        def remove(where: Array, side: Side) -> None:
            sides[where & (sides == Side.train)] = side

        rows, groups = self._copies(part, sides)
        sides[rows[part["identity"][rows] != self._keepers[groups]]] = Side.duplicate
        if settings.drop_junk:
            remove(part["junk"] >= JUNK_THRESHOLD, Side.junk)
        if settings.min_score is not None:
            remove(part["score"] < settings.min_score, Side.below_min_score)
        if self._worst_key < TOP:
            remove(self._keys(part) > self._worst_key, Side.below_top)
        return sides

    def _copies(self, part: Columns, sides: Array) -> tuple[Array, Array]:
        """The rows whose text is repeated, and which of the repeated texts each has."""
        if not len(self._repeated):
            return np.zeros(0, np.int64), np.zeros(0, np.int64)
        groups = np.searchsorted(self._repeated[:-1], part["text_hash"])
        rows = np.flatnonzero((self._repeated[groups] == part["text_hash"]) & (sides == Side.train))
        return rows, groups[rows]

    def _keys(self, part: Columns) -> Array:
        """The highest score first, with ties in random order. A float that is not negative sorts as its bits do."""
        bits = np.abs(np.nan_to_num(part["score"])).astype(np.float32).view(np.uint32).astype(np.uint64)
        return ~(bits << np.uint64(32) | draw(part["identity"], self._settings.seed, "top") >> np.uint64(32))
