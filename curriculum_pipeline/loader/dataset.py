"""The loader as a PyTorch dataset."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import distributed
from torch.utils.data import IterableDataset, get_worker_info

from curriculum_pipeline.loader.batches import Loader


class TensorBatch(NamedTuple):
    inputs: torch.Tensor
    targets: torch.Tensor
    number: int
    curriculum_stage: str
    weight: float


class CurriculumDataset(IterableDataset[TensorBatch]):
    """Whole batches from `start` on, for `DataLoader(dataset, batch_size=None)`. Other keywords are the `Loader`'s.

    It is iterable and not indexed because a `DataLoader` then refuses to shuffle it, and frameworks add no sampler.
    """

    def __init__(self, folder: str | Path, sequence_length: int, *, start: int = 0, **options: Any) -> None:
        if "rank" not in options and "world_size" not in options:
            options["rank"], options["world_size"] = _place()
        self.loader = Loader(folder, sequence_length, **options)
        self.numbers = self.loader.numbers(start)

    def __len__(self) -> int:
        return len(self.numbers)

    def __iter__(self) -> Iterator[TensorBatch]:
        # A DataLoader asks its workers in turn, which restores the order.
        worker = get_worker_info()
        for number in self.numbers[worker.id :: worker.num_workers] if worker else self.numbers:
            inputs, targets, *rest = self.loader[number]
            yield TensorBatch._make([torch.from_numpy(inputs), torch.from_numpy(targets), *rest])


def _place() -> tuple[int, int]:
    """The rank and the world size. `torchrun` sets the variables before there is a process group."""
    if distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
