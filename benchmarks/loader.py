"""Time the loader beside NoCap's, from opening to the last batch, on one thread with a warm page cache.

    python benchmarks/loader.py BUILD_FOLDER NOCAP_CHECKOUT

NOCAP_CHECKOUT is your own clone of BottleCapAI/NoCap-Test. Its loader's definitions are run from there, with the copy
to the GPU left out. Both loaders give int64 tensors, which are first checked to be the same. "Memory" is the least
that any loader could do: widen as many tokens, a batch at a time, from arrays that are already in memory.
"""

import argparse
import ast
import glob
import time
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import torch

from curriculum_pipeline.loader import Loader
from curriculum_pipeline.loader.dataset import CurriculumDataset

LENGTH, REPEATS = 1024, 3
NAMES = ("_peek_data_shard", "_load_data_shard", "DistributedDataLoader")


def nocap_loader(checkout: Path) -> Any:
    script = ast.parse((checkout / "train_gpt2.py").read_text())
    script.body = [node for node in script.body if getattr(node, "name", "") in NAMES]
    scope = {"np": np, "torch": torch, "glob": glob, "print0": lambda *_: None}
    exec(compile(script, "train_gpt2.py", "exec"), scope)
    torch.Tensor.cuda = lambda tensor: tensor
    return scope[NAMES[-1]]


def seconds(batches: Callable[[], Iterator[Any]]) -> float:
    started = time.process_time()
    deque(batches(), maxlen=1)
    return time.process_time() - started


def compare(folder: Path, theirs: Any, size: int) -> str:
    from curriculum_pipeline.corpus.llmc import open_tokens  # Late, so that the first opening pays for its imports.

    loader = Loader(folder, LENGTH, batch_tokens=size)
    shards = [(open_tokens(folder / shard.file).copy(), shard.batches) for shard in loader.manifest.shards]

    def ours() -> Iterator[Any]:
        return iter(CurriculumDataset(folder, LENGTH, batch_tokens=size))

    def nocap() -> Iterator[Any]:
        opened = theirs(str(folder / "curr_train_*.bin"), size // LENGTH, LENGTH, 0, 1)
        return (opened.next_batch() for _ in range(len(loader)))

    def memory() -> Iterator[Any]:
        for tokens, batches in shards:
            for start in range(0, batches * loader.manifest.batch_tokens, size):
                yield tokens[start : start + size + 1].astype(np.int64)

    for batch, (inputs, targets) in zip(ours(), nocap(), strict=True):
        if not (torch.equal(batch.inputs, inputs) and torch.equal(batch.targets, targets)):
            raise SystemExit(f"Batch {batch.number} differs from NoCap's.")
    rounds = [[seconds(batches) for batches in (ours, nocap, memory)] for _ in range(REPEATS)]
    own, other, floor = (len(loader) * size / 1e6 / median(column) for column in zip(*rounds, strict=True))
    return f"| {size:,} | {own:,.0f} | {other:,.0f} | {floor:,.0f} | {own / other:.1f} | {own / floor:.0%} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("checkout", type=Path)
    options = parser.parse_args()
    torch.set_num_threads(1)
    theirs, started = nocap_loader(options.checkout), time.process_time()
    loader = Loader(options.folder, LENGTH)
    print(f"{loader.manifest.tokens:,} tokens. First opening, with imports: {time.process_time() - started:.3f} s.")
    for start in (0, len(loader) - 1):
        taken = median(seconds(lambda: iter([Loader(options.folder, LENGTH)[start]])) for _ in range(REPEATS))  # noqa: B023
        print(f"Opening and reading batch {start:,}: {taken * 1000:.1f} ms.")
    print("| tokens a batch | this, M tokens/s | NoCap | memory | times NoCap | of memory |\n" + "|---" * 6 + "|")
    for size in dict.fromkeys([loader.batch_tokens, 65_536, 16_384]):
        if loader.batch_tokens % size == 0:
            print(compare(options.folder, theirs, size), flush=True)


if __name__ == "__main__":
    main()
