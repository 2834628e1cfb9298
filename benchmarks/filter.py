"""Time `curriculum filter` beside `cp`, in each format, from process start to exit with a warm page cache.

    python benchmarks/filter.py WORK_FOLDER PARQUET_FILE...

The files are joined into one input of each format. The work folder needs three times their text in free space.
"""

import argparse
import tempfile
from pathlib import Path

import orjson
import pyarrow.parquet as pq
from build import CURRICULUM, run

from curriculum_pipeline.classifier import pretrained
from curriculum_pipeline.corpus import llmc
from curriculum_pipeline.ragged import Ragged

FORMATS = ["parquet", "jsonl", "txt", "bin"]


def convert(files: list[Path], target: Path) -> None:
    batches = (batch for file in files for batch in pq.ParquetFile(file).iter_batches(1000))
    if target.suffix == ".parquet":
        with pq.ParquetWriter(target, pq.read_schema(files[0])) as writer:
            for batch in batches:
                writer.write_batch(batch)
        return
    tokenizer = pretrained.tokenizer()
    with target.open("wb") as out:
        out.seek(llmc.HEADER_BYTES * (target.suffix == ".bin"))
        for batch in batches:
            if target.suffix == ".jsonl":
                out.writelines(orjson.dumps(row) + b"\n" for row in batch.to_pylist())
            elif target.suffix == ".txt":
                out.writelines(text.replace("\n", " ").encode() + b"\n" for text in batch["text"].to_pylist())
            else:
                documents = tokenizer.encode(Ragged.from_texts(batch["text"].to_pylist()))
                out.writelines(tokenizer.end_of_text.to_bytes(2, "little") + each.tobytes() for each in documents)
        if target.suffix == ".bin":
            count = (out.tell() - llmc.HEADER_BYTES) // 2
            out.seek(0)
            out.write(llmc.header(tokenizer.dtype, count))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=FORMATS)
    options = parser.parse_args()
    print("| format | MB | `cp`, s | `--top 10%`, s | times `cp` | `--top 90%`, s | times `cp` |\n" + "|---" * 7 + "|")
    for format in options.formats:
        with tempfile.TemporaryDirectory(dir=options.work.resolve()) as folder:
            work, source, out = Path(folder), f"in.{format}", f"out.{format}"
            convert(options.files, work / source)
            run(work, CURRICULUM, "score", source, "--out", "scores.jsonl")
            filtering = [CURRICULUM, "filter", source, "--scores", "scores.jsonl", "--out", out, "--top"]
            seconds = []
            for command in (["cp", source, out], [*filtering, "10%"], [*filtering, "90%"]):
                seconds.append(run(work, *command).seconds)
                (work / out).unlink()
            cells = " | ".join(f"{taken:.2f} | {taken / seconds[0]:.1f}" for taken in seconds[1:])
            print(
                f"| {format} | {(work / source).stat().st_size / 1e6:,.0f} | {seconds[0]:.2f} | {cells} |", flush=True
            )


if __name__ == "__main__":
    main()
