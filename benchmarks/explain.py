"""Time `curriculum explain`, from process start to exit, on an output of 5B tokens.

python benchmarks/explain.py WORK_FOLDER        # makes up such an output, with sparse shards: 1.3 GB of disk
python benchmarks/explain.py BUILD_FOLDER       # or takes a real one
"""

import json
import os
import resource
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from curriculum_pipeline import build
from curriculum_pipeline.corpus import llmc
from curriculum_pipeline.shards.manifest import MANIFEST, Manifest, order_name, scores_name
from curriculum_pipeline.shards.rows import write_scores

PARTS, ROWS, SHARDS, BATCH, BATCHES = 170, 41_200, 50, 524_288, 191
RANDOM = np.random.default_rng(0)


def letters(count: int, length: int) -> pa.Array:
    content = np.frombuffer(b"0123456789abcdef", np.uint8)[RANDOM.integers(0, 16, count * length, np.uint8)]
    return pa.FixedSizeBinaryArray.from_buffers(pa.binary(length), count, [None, pa.py_buffer(content)]).cast("string")


def make_up(work: Path) -> Path:
    """A real small build, with its tables blown up to the size and the entropy of FineWeb's."""
    os.environ["CURRICULUM_HOME"] = str(work / "home")
    small, folder = build("sample:", work / "small", steps=SHARDS, schedule="random", workers=1), work / "large"
    manifest, size, count = small.manifest, BATCH * BATCHES + 1, PARTS * ROWS // SHARDS
    places, scores = RANDOM.permutation(PARTS * ROWS).astype(np.int32), []
    steps = (places.argsort() // count).astype(np.int32).reshape(PARTS, ROWS)
    model = pq.read_table(small.folder / scores_name(0))
    model = model.take(RANDOM.choice(np.flatnonzero(model["copies"]), ROWS))
    for part in range(PARTS):
        columns = dict(zip(model.column_names, model.columns, strict=True))
        columns |= {
            name: RANDOM.random(ROWS, np.float32) for name in manifest.shards[0].mean_signals if name != "tokens"
        }
        columns |= {
            "doc_id": pc.binary_join_element_wise("<urn:uuid:", letters(ROWS, 36), ">", ""),
            "url": pc.binary_join_element_wise("https://www.", letters(ROWS, 12), ".com/", letters(ROWS, 50), ""),
            "row": np.arange(ROWS),
            "step": steps[part],
            "difficulty": RANDOM.random(ROWS),
        }
        scores.append(write_scores(folder, part, pa.table(columns)))
    order = pq.read_table(small.folder / manifest.shards[0].order.file)
    (folder / "order").mkdir(exist_ok=True)
    for number, (shard, step) in enumerate(zip(manifest.shards, manifest.steps, strict=True)):
        offsets = np.append(0, np.sort(RANDOM.choice(size // 2 - 1, count - 1, replace=False) + 1) * 2)
        parts, indices = np.divmod(places[number * count : (number + 1) * count], ROWS)
        columns = {name: RANDOM.random(count).astype(order[name].type.to_pandas_dtype()) for name in order.column_names}
        columns |= {"offset": offsets, "tokens": np.diff(offsets, append=size) - 1, "step": np.full(count, number)}
        pq.write_table(pa.table(columns | {"part": parts, "index": indices}), folder / order_name(shard.file))
        with (folder / shard.file).open("wb") as file:
            file.write(llmc.header(np.dtype("<u2"), size) + RANDOM.integers(0, 50_000, 2 * BATCH, np.uint16).tobytes())
            file.truncate(llmc.HEADER_BYTES + 2 * size)
        shard.start = step.start = number * size
        shard.tokens, shard.documents, shard.batches = size, count, BATCHES
    sizes = {"tokens": SHARDS * size, "batches": SHARDS * BATCHES, "batch_tokens": BATCH}
    manifest.model_copy(update=sizes | {"scores": scores, "validation": None}).save(folder)
    return folder


def timed(folder: Path, *arguments: object) -> str:
    command = [Path(sys.executable).with_name("curriculum"), "explain", folder, *arguments]
    runs = []
    for _ in range(3):
        started, before = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        printed = subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True).stdout
        runs.append((time.perf_counter() - started, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before))
    seconds, cpu = np.median(runs, axis=0)
    print(f"{seconds:5.2f} s, {cpu:5.2f} CPU s  {' '.join(map(str, arguments))}")
    return printed


def main() -> None:
    folder = Path(sys.argv[1])
    manifest = Manifest.load(folder := folder if (folder / MANIFEST).exists() else make_up(folder))
    documents, last = sum(shard.documents for shard in manifest.shards), manifest.shards[-1]
    print(f"{manifest.tokens:,} tokens, {documents:,} documents, {len(manifest.scores)} parts")
    timed(folder, "--shard", len(manifest.shards) - 1)
    timed(folder, "--shard", len(manifest.shards) - 1, "--token", last.tokens // 2)
    timed(folder, "--batch", batch := manifest.batches - last.batches + 1)
    found = json.loads(timed(folder, "--batch", batch, "--json"))["documents"]
    print(f"That batch has {len(found):,} documents.")
    timed(folder, "--doc", found[-1]["doc_id"])


if __name__ == "__main__":
    main()
