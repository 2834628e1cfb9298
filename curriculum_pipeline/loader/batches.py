"""Batches by number. A batch's tokens follow from its number alone, so there is no state to save or to share."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from curriculum_pipeline.errors import UserError
from curriculum_pipeline.loader.files import ShardFiles, read_manifest


class Batch(NamedTuple):
    """One rank's rows of a global batch. `inputs` and `targets` are views of one array, a token apart."""

    inputs: NDArray[np.int64]
    targets: NDArray[np.int64]
    number: int
    curriculum_stage: str
    weight: float  # For the rank's mean loss. It is 1 unless the ranks get unequal numbers of rows.


class Loader:
    """A build's global batches, each cut into rows of `sequence_length`, of which this rank gets its share.

    `batch_tokens` is the build's by default, and may be any divisor of it. `checksums` has each file's SHA-256 checked
    before its first batch. `key` is a checkpoint's copy of `Loader.key`; a build with other tokens is then refused.
    """

    def __init__(
        self,
        folder: str | Path,
        sequence_length: int,
        *,
        rank: int = 0,
        world_size: int = 1,
        batch_tokens: int | None = None,
        split: Literal["train", "validation"] = "train",
        checksums: bool = False,
        key: str | None = None,
    ) -> None:
        self.manifest = manifest = read_manifest(folder)
        self.sequence_length, self.split = sequence_length, split
        self.batch_tokens = size = manifest.batch_tokens if batch_tokens is None else batch_tokens
        if split not in ("train", "validation"):
            raise UserError(f"`split` is `train` or `validation`, not {split!r}.")
        if size < 1 or (split == "train" and manifest.batch_tokens % size):
            raise UserError(
                f"{folder}: was cut for batches of {manifest.batch_tokens:,} tokens, so batches of {size:,} would "
                "skip tokens in every shard. Choose a divisor, or build it with that --batch-tokens."
            )
        if sequence_length < 1 or size % sequence_length:
            raise UserError(
                f"{folder}: a batch of {size:,} tokens is not a whole number of sequences of {sequence_length:,}. "
                "Choose a divisor, or build it with another --batch-tokens."
            )
        rows = size // sequence_length
        if not 0 <= rank < world_size:
            raise UserError(f"`rank` must be from 0 to `world_size` - 1, and they are {rank} and {world_size}.")
        if world_size > rows:
            raise UserError(f"{folder}: a batch has {rows:,} sequences, too few for {world_size:,} ranks.")
        self.key = f"{manifest.stream_key}-{split}-{size}"
        if key not in (None, self.key):
            raise UserError(f"{folder}: the checkpoint was made with another build, split or batch size.")

        shards = manifest.shards if split == "train" else manifest.every_shard[len(manifest.shards) :]
        if not shards:
            raise UserError(f"{folder}: has no validation set. Build it with --holdout or --val.")
        # The last shard's remainder is left out whatever the divisor, so that the run's tokens do not depend on it.
        usable = [shard.batches * manifest.batch_tokens if split == "train" else shard.tokens - 1 for shard in shards]
        self._firsts = [0, *accumulate(tokens // size for tokens in usable)]
        if not len(self):
            raise UserError(f"{folder}: its {split} set has {shards[0].tokens:,} tokens. Give a lower `batch_tokens`.")
        self._files = ShardFiles(Path(folder), shards, manifest.tokenizer.dtype, checksums)
        self._rows = range(rows * rank // world_size, rows * (rank + 1) // world_size)
        self._weight = len(self._rows) * world_size / rows
        self._stage_starts = [stage.start for stage in manifest.stages]

    def __len__(self) -> int:
        return self._firsts[-1]

    def __getitem__(self, number: int) -> Batch:
        if not 0 <= number < len(self):
            raise IndexError(f"There is no batch {number:,}: they run from 0 to {len(self) - 1:,}.")
        shard = bisect_right(self._firsts, number) - 1
        offset, length = (number - self._firsts[shard]) * self.batch_tokens, self.sequence_length
        start, stop = offset + self._rows.start * length, offset + self._rows.stop * length
        tokens = self._files[shard][start : stop + 1].astype(np.int64)
        stage = self._stage(self._files.shards[shard].start + offset + self.batch_tokens // 2)
        return Batch(tokens[:-1].reshape(-1, length), tokens[1:].reshape(-1, length), number, stage, self._weight)

    def __iter__(self) -> Iterator[Batch]:
        return self.batches()

    def batches(self, start: int = 0) -> Iterator[Batch]:
        """From batch `start` to the end. To resume, give the number of batches that were trained on."""
        return map(self.__getitem__, self.numbers(start))

    def numbers(self, start: int) -> range:
        if not 0 <= start <= len(self):
            raise UserError(f"{self._files.folder}: has {len(self):,} batches, so a run cannot start at {start:,}.")
        return range(start, len(self))

    def _stage(self, position: int) -> str:
        """Shards only approximate steps, so this goes by the place in the stream."""
        if self.split == "validation":
            return self.split
        return self.manifest.stages[bisect_right(self._stage_starts, position) - 1].curriculum_stage
