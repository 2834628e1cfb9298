"""A corpus of billions of tokens, from Parquet and then from fifty llm.c files: time by stage, memory and disk.

    python benchmarks/full_size.py CORPUS_FOLDER WORK_FOLDER

The work folder needs 1.2 times the corpus's text in free space.
"""

import argparse
import shutil
import tempfile
from collections import Counter
from pathlib import Path

from timing import CURRICULUM, Run, megabytes_in, run, text_megabytes

from curriculum_pipeline.shards.manifest import Manifest


def stages(work: Path, total: float) -> str:
    import dagster as dg

    seconds: Counter[str] = Counter()
    with dg.DagsterInstance.from_config(str(work / "home" / "dagster")) as instance:
        for record in instance.get_run_records(ascending=True):
            seconds[record.dagster_run.job_name] += record.end_time - record.start_time
    seconds["start and exit"] = total - seconds.total()
    return ", ".join(f"{name} {value:.1f}" for name, value in seconds.items())


def describe(name: str, work: Path, built: Run) -> Manifest:
    manifest, output = Manifest.load(work / "out"), megabytes_in(work / "out")
    tokenized = sum(path.stat().st_size for path in work.glob("home/documents/*.tokens")) / 1e6
    documents = sum(count.documents for count in manifest.corpus.values())
    print(f"\n{name}: {documents:,} documents read, {manifest.tokens:,} tokens written, in {built.seconds:.1f} s")
    print(f"  seconds by job: {stages(work, built.seconds)}")
    print(f"  memory: {built.total_megabytes:,.0f} MB in all, {built.peak_megabytes:,.0f} MB in the largest process")
    print(
        f"  peak disk: {built.disk_megabytes:,.0f} MB, which is the output's {output:,.0f} MB and "
        f"{(built.disk_megabytes - output) / tokenized:.2f} times the {tokenized:,.0f} MB of stored tokens"
    )
    last = manifest.shards[-1]
    print(f"  verify: {run(work, CURRICULUM, 'verify', 'out').seconds:.1f} s")
    import pyarrow.parquet as pq

    doc_id = pq.read_table(work / "out" / manifest.scores[-1].file, columns=["doc_id"])["doc_id"][-1].as_py()
    for flags in [("--batch", manifest.batches // 2), ("--shard", last.step, "--token", 1000), ("--doc", doc_id)]:
        print(f"  explain {flags[0]}: {run(work, CURRICULUM, 'explain', 'out', *flags).seconds:.2f} s", flush=True)
    return manifest


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--tokens", default="2.5B", help="The budget of the second build.")
    options = parser.parse_args()
    corpus = options.corpus.resolve()
    with tempfile.TemporaryDirectory(dir=options.work.resolve()) as folder:
        work = Path(folder)
        run(work, CURRICULUM, "build", "sample:", "--out", "out")  # Compiles the kernels.
        built = run(work, CURRICULUM, "build", corpus, "--out", "out", fresh=True, watch=True)
        manifest = describe("From Parquet", work, built)
        size = text_megabytes(sorted(corpus.glob("*.parquet")))
        print(f"  {size:,.0f} MB of text at {size / built.seconds:.1f} MB/s")

        # The shards, renamed as the FineWeb files are: the first is the validation set.
        (work / "bins").mkdir()
        for number, shard in enumerate(manifest.shards):
            name = f"fineweb_{'train' if number else 'val'}_{number:06d}.bin"
            (work / "out" / shard.file).rename(work / "bins" / name)
        shutil.rmtree(work / "home")
        flags = ("--val", "bins/fineweb_val_000000.bin", "--tokens", options.tokens, "--out", "out")
        built = run(work, CURRICULUM, "build", "bins/*train*", *flags, fresh=True, watch=True)
        half = describe("From llm.c files", work, built)
        read = sum(count.tokens for count in half.corpus.values()) + half.validation.tokens
        print(f"  {read:,} tokens read, as text {size * read / manifest.tokens / built.seconds:.1f} MB/s")


if __name__ == "__main__":
    main()
