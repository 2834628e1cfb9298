"""How many steps and batches a run has, and where its stream is cut into shards."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from curriculum_pipeline.config import OrderSettings
from curriculum_pipeline.errors import UserError
from curriculum_pipeline.ragged import Array

STEPS, BATCH_TOKENS, SHARD_TOKENS = 50, 524_288, 200_000_000
MOST_PASSES = 100
# Defaults shrink through these floors in turn. Batches of 16,384 still suit the usual GPT-2 trainers.
FLOORS = ((STEPS, 16_384), (10, 16_384), (10, 256), (3, 256), (3, 1), (1, 1))


@dataclass(frozen=True)
class Layout:
    steps: int
    batch_tokens: int
    shards_per_step: int
    tokens: int

    @classmethod
    def fit(cls, available: int, settings: OrderSettings) -> Self:
        """`available` is the tokens in one pass over the training documents."""
        tokens = settings.tokens or available
        if tokens > MOST_PASSES * available:
            raise UserError(
                f"--tokens {tokens:,} is more than {MOST_PASSES} passes over the {available:,} training tokens. "
                "Give more input or a smaller budget."
            )
        steps, batch = _shrink(tokens, settings)
        if batch > SHARD_TOKENS:
            raise UserError(f"--batch-tokens {batch:,} is more than a shard's {SHARD_TOKENS:,} tokens.")
        per_step = max(1, min(-(-tokens // (steps * SHARD_TOKENS)), tokens // (steps * (batch + 1))))
        shards = steps * per_step
        # So that the trainer reads the whole budget, each shard's extra token comes on top, short of starting a pass.
        tokens = min(max(tokens, tokens // batch * batch + shards), -(-tokens // available) * available)
        if tokens < shards * (batch + 1):
            raise UserError(
                f"{tokens:,} tokens cannot fill {steps:,} steps with a batch of {batch:,} tokens each. "
                "Lower --steps or --batch-tokens, or leave them out."
            )
        return cls(steps, batch, per_step, tokens)

    @property
    def shards(self) -> int:
        return self.steps * self.shards_per_step

    @property
    def batches(self) -> int:
        return (self.tokens - self.shards) // self.batch_tokens

    def cuts(self, wanted: Array) -> Array:
        """Shard boundaries near the wanted ones, such that each shard is a batch or more, plus one token."""
        number = np.arange(self.shards + 1)
        spare = np.rint((wanted - number) / self.batch_tokens).astype(np.int64) - number
        batches = np.maximum.accumulate(spare).clip(0, self.batches - self.shards) + number
        return np.append((batches * self.batch_tokens + number)[:-1], self.tokens)


def _shrink(tokens: int, settings: OrderSettings) -> tuple[int, int]:
    """Shrink what the user left open, until a step has two batches: with fewer, shards stray far from steps."""
    steps, batch = settings.steps or STEPS, settings.batch_tokens or BATCH_TOKENS
    for fewest_steps, smallest_batch in FLOORS:
        while not settings.batch_tokens and batch > smallest_batch and tokens < 2 * steps * (batch + 1):
            batch //= 2
        if not settings.steps:
            floor = min(steps, fewest_steps)
            steps = max(floor, min(steps, tokens // ((1 if settings.batch_tokens else 2) * (batch + 1))))
    return steps, batch
