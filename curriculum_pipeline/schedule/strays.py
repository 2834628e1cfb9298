"""Whether one shard strays from its plan by more than chance.

A shard only approximates a step. So each document is held to the plan of the step in whose stretch of the stream it
starts, whatever step it claims. The limit allows for every shard of the build being tested.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from curriculum_pipeline.config import OrderSettings
from curriculum_pipeline.ragged import Array, offsets_of
from curriculum_pipeline.schedule.buckets import histogram
from curriculum_pipeline.schedule.layout import Layout
from curriculum_pipeline.schedule.promises import allowed_errors, deviation, finding, traits_of
from curriculum_pipeline.schedule.strategies import table_for

BANDS = ("ease 8 to 10", "ease 6 to 8", "ease 4 to 6", "ease 2 to 4", "ease 0 to 2")


@dataclass(frozen=True)
class ShardVerdict:
    file: str
    passed: bool
    detail: str
    errors: float  # How many standard errors it is from its plan. Under `sorted`, nothing is left to chance: 0 or inf.
    limit: float


class Judged(NamedTuple):
    verdict: ShardVerdict
    tokens: Array  # By bucket: those planned, and those seen.


def supply_of(buckets: Array, lengths: Array) -> Array:
    """The tokens and the squared lengths in each bucket."""
    return np.stack([histogram(buckets, lengths), histogram(buckets, lengths.astype(float) ** 2)])


class PlannedMix:
    def __init__(self, supply: Array, step_tokens: list[int], layout: Layout, settings: OrderSettings) -> None:
        """`supply` is that of the training documents."""
        self.supply = supply[0]  # Tokens by bucket.
        self._supply, self._layout, self._strict = supply, layout, settings.strict
        self._starts, self._traits = offsets_of(step_tokens), traits_of(settings)
        self.ease = self._traits["ease"]  # By bucket.
        self._rates = table_for(supply[0], layout.steps, layout.tokens, settings).rates
        self._limit = allowed_errors(len(self._traits) * layout.shards)
        self._bands = ((10 - self.ease - 1e-9) // 2).clip(0, len(BANDS) - 1).astype(int)

    def of_step(self, step: int) -> Array:
        """Tokens by bucket."""
        return self.supply * self._rates[:, step]

    def shares(self, tokens: Array) -> dict[str, float]:
        """Of tokens by bucket: each band of ease, easiest first, and junk if the schedule weighs it."""
        tokens = tokens / (tokens.sum() or 1)
        shares = dict(zip(BANDS, np.bincount(self._bands, tokens).tolist(), strict=True))
        junk = self._traits.get("junk")
        return shares | (
            {"junk, rounded to 5%": float(tokens @ junk)} if junk is not None and self.supply @ junk else {}
        )

    def judge(self, file: str, starts: Array, buckets: Array, lengths: Array) -> Judged:
        """Of the documents that start in a shard, in order. `starts` are in the joined stream."""
        # The last document of the stream may be there by rule, cut to fit the budget.
        edges = np.searchsorted(starts, self._starts).clip(max=np.searchsorted(starts + lengths, self._layout.tokens))
        steps = np.flatnonzero(np.diff(edges))
        sums = np.zeros((4, self._supply.shape[1], len(steps)))
        for column, step in enumerate(steps):
            rows = slice(edges[step], edges[step + 1])
            sums[2:, :, column] = supply_of(buckets[rows], lengths[rows])
            share = lengths[rows].sum() / max(self.of_step(int(step)).sum(), 1e-300)
            sums[:2, :, column] = self._supply * self._rates[:, step] * share
        errors, detail = self._strict_test(sums) if self._strict else self._chance_test(sums)
        return Judged(ShardVerdict(file, errors <= self._limit, detail, errors, self._limit), sums[::2].sum(axis=2))

    def _chance_test(self, sums: Array) -> tuple[float, str]:
        if not (tokens := sums[2].sum(axis=0)).any():
            return 0.0, "no document to test starts in it"
        findings = []
        for name, by_bucket in self._traits.items():
            means, excess, variance = deviation(sums, by_bucket)
            errors, planned = float(abs(excess.sum()) / np.sqrt(variance.sum())), np.average(means, weights=tokens)
            findings.append(
                (errors, finding(name, planned + excess.sum() / tokens.sum(), planned, errors, self._limit))
            )
        return max(findings)

    def _strict_test(self, sums: Array) -> tuple[float, str]:
        """A piece of a sorted step is no random sample of it."""
        if foreign := int(sums[2][sums[0] == 0].sum()):
            return np.inf, f"{foreign:,} of its tokens are easier or harder than its place in the order allows"
        return 0.0, "every document is as hard as its place in the order asks"
