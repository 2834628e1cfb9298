"""Which documents are trained on. It goes by content, so copies of a document fall on one side."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np

from curriculum_pipeline.draws import TOP, crossing, draw
from curriculum_pipeline.ragged import Array

DEFAULT_SHARE, DEFAULT_MOST_TOKENS = 0.005, 10_000_000
Columns = Mapping[str, Array]


class Side(IntEnum):
    train = 0
    held_out = 1
    contaminated = 2
    empty = 3
    duplicate = 4
    junk = 5
    below_min_score = 6
    below_top = 7


@dataclass(frozen=True)
class Split:
    seed: int
    bound: int  # Documents whose key is below it are held out.
    validation: Array  # Sorted hashes of the texts and of the tokens of the user's own set.

    @classmethod
    def holding_out(cls, share: float | None, seed: int, parts: Callable[[], Iterable[Columns]]) -> Self:
        bound = int(TOP * (DEFAULT_SHARE if share is None else share))

        def weighted() -> Iterator[tuple[Array, Array]]:
            for part in parts():
                keys, tokens = draw(part["text_hash"], seed, "holdout"), part["tokens"]
                yield keys, np.where((keys < bound) & (tokens > 0), tokens + 1, 0)

        if share is None and sum(weights.sum() for _, weights in weighted()) > DEFAULT_MOST_TOKENS:
            bound, _ = crossing(weighted, DEFAULT_MOST_TOKENS + 1)
        return cls(seed, bound, np.zeros(0, np.uint64))

    @classmethod
    def excluding(cls, validation: Iterable[Columns]) -> Self:
        hashes = [part[name] for part in validation for name in ("text_hash", "checksum")]
        return cls(0, 0, np.sort(np.concatenate([np.zeros(0, np.uint64), *hashes])))

    def sides(self, part: Columns) -> Array:
        sides = np.where(draw(part["text_hash"], self.seed, "holdout") < self.bound, Side.held_out, Side.train)
        if len(known := self.validation):
            for hashes in (part["text_hash"], part["checksum"]):
                sides[known[np.searchsorted(known[:-1], hashes)] == hashes] = Side.contaminated
        sides[part["tokens"] == 0] = Side.empty
        return sides
