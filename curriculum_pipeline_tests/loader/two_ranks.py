"""A trainer for torchrun. Each rank saves the batches that it got, and the noise scale that it measured."""

import sys
from pathlib import Path

import torch
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader

from curriculum_pipeline.loader.dataset import CurriculumDataset
from curriculum_pipeline.probe.noise import NoiseScale

if __name__ == "__main__":
    folder, out = map(Path, sys.argv[1:])
    early = CurriculumDataset(folder, 64)
    torch.distributed.init_process_group("gloo")
    rank = torch.distributed.get_rank()
    resumed = DataLoader(CurriculumDataset(folder, 64, start=5), batch_size=None, num_workers=rank + 1)
    seen = {name: list(map(tuple, batches)) for name, batches in (("early", early), ("resumed", resumed))}

    # An example's gradient is the example: a mean of squared norm 1, and unit variance in 16 dimensions.
    torch.manual_seed(rank)
    model = DistributedDataParallel(torch.nn.Linear(16, 1, bias=False))
    noise = NoiseScale(model.parameters(), 32, ranks=2, memory=1)
    for _ in range(500):
        model(torch.randn(16, 16) + 0.25).mean().backward()
        noise.step()
        model.zero_grad()
    torch.save(seen | {"noise": noise.value}, out / f"{rank}.pt")
    torch.distributed.destroy_process_group()
