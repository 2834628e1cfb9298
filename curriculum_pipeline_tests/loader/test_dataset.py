import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from curriculum_pipeline.loader import Loader
from curriculum_pipeline_tests.extras import require_torch

torch = require_torch()

from torch.utils.data import DataLoader  # noqa: E402

from curriculum_pipeline.loader.dataset import CurriculumDataset  # noqa: E402


@pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:This process .* is multi-threaded")
@pytest.mark.parametrize("workers", [0, 3])
def test_any_number_of_workers_keeps_the_order(built, workers):
    batches = DataLoader(CurriculumDataset(built, 8, start=4), batch_size=None, num_workers=workers)
    for got, wanted in zip(batches, Loader(built, 8).batches(4), strict=True):
        assert got.inputs.dtype == torch.long and got[2:] == wanted[2:]
        assert np.array_equal(got.inputs, wanted.inputs) and np.array_equal(got.targets, wanted.targets)
    assert len(batches) == got.number + 1 - 4


def test_it_cannot_be_shuffled(built):
    with pytest.raises(ValueError, match="shuffle"):
        DataLoader(CurriculumDataset(built, 8), shuffle=True)


def test_two_processes_under_torchrun(built, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    command = [*torchrun, f"--master-port={port}", Path(__file__).with_name("two_ranks.py"), built, tmp_path]
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    subprocess.run(command, check=True, timeout=240, env=os.environ | loopback)

    ranks = [torch.load(tmp_path / f"{rank}.pt") for rank in range(2)]
    for name, start in (("early", 0), ("resumed", 5)):
        for first, second, whole in zip(ranks[0][name], ranks[1][name], Loader(built, 64).batches(start), strict=True):
            assert (len(first[0]), len(second[0])) == (7, 8) and first[2:4] == second[2:4] == whole[2:4]
            assert all(np.array_equal(torch.cat([first[at], second[at]]), whole[at]) for at in (0, 1))
    assert [rank["noise"] for rank in ranks] == pytest.approx([16, 16], rel=0.2)
