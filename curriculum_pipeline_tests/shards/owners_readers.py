"""Reads a folder that has one output in each format with `datasets`, datatrove and megatron-core, into `read.json`.

It runs in an environment of its own, which holds those libraries and not this package.
"""

import json
import sys
from pathlib import Path

import numpy as np
from datasets import load_dataset
from datatrove.pipeline.readers import JsonlReader
from datatrove.pipeline.tokens.merger import load_doc_ends
from datatrove.utils.dataset import DatatroveFolderDataset
from megatron.core.datasets.indexed_dataset import IndexedDataset

root, found = Path(sys.argv[1]), {}
for builder, glob in (("parquet", "parquet/curr_train_*.parquet"), ("json", "jsonl/curr_train_*.jsonl.zst")):
    for name, streaming in (("datasets", False), ("streamed", True)):
        rows = load_dataset(builder, data_files=str(root / glob), split="train", streaming=streaming)
        found[f"{name} {builder}"] = [row["text"] for row in rows]
found["datatrove jsonl"] = [
    document.text for document in JsonlReader(str(root / "jsonl"), glob_pattern="curr_train_*")()
]

datasets = [IndexedDataset(str(path.with_suffix(""))) for path in sorted(root.glob("megatron/curr_train_*.bin"))]
found["megatron"] = [dataset[row].tolist() for dataset in datasets for row in range(len(dataset))]

width = int((root / "nanotron/curr_train_000000.ds.metadata").read_text().splitlines()[0].split("|")[1])
samples = DatatroveFolderDataset(str(root / "nanotron"), 64, "*.ds", False, width, return_positions=True)
found["datatrove samples"] = [token for row in range(len(samples)) for token in samples[row]["input_ids"].tolist()]
found["datatrove index"] = [
    piece.tolist()
    for path in sorted(root.glob("nanotron/*.ds"))
    for piece in np.split(np.fromfile(path, f"<u{width}"), load_doc_ends(Path(f"{path}.index").open("rb")))[:-1]  # noqa: SIM115
]
(root / "read.json").write_text(json.dumps(found))
