"""Time whole commands, from process start to exit, beside the library loop and datatrove on the same cores.

    python benchmarks/build.py CORPUS_FOLDER WORK_FOLDER

The corpus is a folder of Parquet files. The work folder needs twice the corpus's text in free space.
"""

import argparse
import multiprocessing
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from timing import CURRICULUM, Run, run, text_megabytes

DATATROVE = ["datatrove==0.10.1", "tokenizers<1", "fasttext-community", "textstat", "lexicalrichness"]
DATATROVE += ["zstandard", "pyarrow", "orjson", "regex", "matplotlib"]


def rivals(files: list[Path], work: Path, cores: int, megabytes: float) -> tuple[float, float, float]:
    """The MB/s of the loop and of datatrove with a process on each core, and the megabytes of text in the corpus."""
    import library_loop
    import pyarrow.parquet as pq

    from curriculum_pipeline.classifier.model import BUNDLED, Classifier

    folder, own = work / "loop", [files[core % len(files)] for core in range(cores)]
    library_loop.prepare(files[0], Classifier.load(BUNDLED).tokenizer.definition, folder)
    with spawned(cores) as pool:
        loop = sum(each.result() for each in [pool.submit(library_loop.run, file, folder, megabytes) for file in own])
    (folder / "slices").mkdir()
    for core, file in enumerate(own):
        table = pq.read_table(file)
        rows = int(len(table) * megabytes / text_megabytes([file]))
        pq.write_table(table.slice(0, rows), folder / "slices" / f"{core}.parquet", row_group_size=1000)
    isolated = ["uv", "run", "--quiet", "--isolated", "--no-project", *(f"--with={name}" for name in DATATROVE)]
    run(work, *isolated, "python", Path(__file__).resolve().with_name("datatrove_job.py"), folder, cores)
    return loop, float((work / "log").read_text().split()[-1]), text_megabytes(files)


def spawned(count: int) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(count, multiprocessing.get_context("spawn"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    parser.add_argument("--loop-megabytes", type=float, default=50, help="The slice that each core's loop reads.")
    parser.add_argument(
        "--score-only", nargs="+", metavar="MODEL", help="Time only `score`, with these models, by full path."
    )
    parser.add_argument("--headline", action="store_true", help="Stop after the first build of the whole corpus.")
    options = parser.parse_args()
    corpus, cores = options.corpus.resolve(), options.workers
    files = sorted(corpus.glob("*.parquet"))
    with tempfile.TemporaryDirectory(dir=options.work.resolve()) as folder:
        work = Path(folder)

        def build(source: object, *flags: object, workers: int = cores, fresh: bool = True) -> Run:
            return run(work, CURRICULUM, "build", source, "--out", "out", "--workers", workers, *flags, fresh=fresh)

        def report(name: str, result: Run, ratio: str = "") -> None:
            print(f"| {name} | {result.seconds:.1f} | {result.peak_megabytes:.0f} | {ratio} |", flush=True)

        # In a process of its own, because a child's peak memory starts from its parent's.
        with spawned(1) as pool:
            loop, datatrove, size = pool.submit(rivals, files, work, cores, options.loop_megabytes).result()
        print(f"{size:,.0f} MB of text, {cores} cores. MB/s: the loop {loop:.2f}, datatrove {datatrove:.2f}.\n")
        print("| run | seconds | largest process, MB | ratio |\n|---|---|---|---|")

        def speed(result: Run) -> str:
            rate = size / result.seconds
            return f"{rate:.0f} MB/s, {rate / loop:.1f} times the loop, {rate / datatrove:.0f} times datatrove"

        for model in options.score_only or ():
            flags = ("--out", "scores.jsonl", "--workers", cores, "--model", model)
            run(work, CURRICULUM, "score", "sample:", *flags)
            scored = run(work, CURRICULUM, "score", corpus, *flags)
            report(f"`score --model {Path(model).name}`", scored, speed(scored))
        if options.score_only:
            return
        build("sample:")  # These two compile the kernels.
        run(work, CURRICULUM, "score", "out/curr_train_000000.bin", "--out", "scores.jsonl")
        report("`build sample:`", build("sample:"))
        (work / "tenth").mkdir()
        for file in files[: max(1, round(len(files) / 10))]:
            (work / "tenth" / file.name).symlink_to(file)
        report(f"`build`, {len(list((work / 'tenth').iterdir()))} of {len(files)} files", build("tenth"))
        first = build(corpus)
        report("`build`", first, speed(first))
        if options.headline:
            return
        report("the same again", build(corpus, fresh=False))
        again = build(corpus, "--alpha", 2, "--overwrite", fresh=False)
        report("a new `--alpha`", again, f"{again.seconds / first.seconds:.2f} of the first build")
        report("`plan --schedule stages`", run(work, CURRICULUM, "plan", corpus, "--schedule", "stages"))
        report("`verify`", run(work, CURRICULUM, "verify", "out"))
        alone = build(corpus, workers=1)
        report("`build --workers 1`", alone, f"{cores} workers are {alone.seconds / first.seconds:.2f} times as fast")
        (work / "out").rename(work / "tokens")
        tokens = build("tokens/curr_train_*.bin")  # All but the hold-out, which the ratio allows for.
        ratio = 0.995 * first.seconds / tokens.seconds
        report("`build` from `.bin`", tokens, f"{ratio:.2f} times Parquet's speed per token")
        (work / "val").mkdir()
        for shard in sorted((work / "tokens").glob("curr_train_*.bin"))[-6:]:
            shard.rename(work / "val" / shard.name)
        guarded = build(corpus, "--val", "val")
        report("`build --val` with the last six shards", guarded, speed(guarded))
        report("`build --tokens 50M`", build(corpus, "--tokens", "50M"))
        scored = run(work, CURRICULUM, "score", corpus, "--out", "scores.jsonl", "--workers", cores, fresh=True)
        report("`score`", scored, speed(scored))
        call = f"import curriculum_pipeline as c; c.build({str(corpus)!r}, 'out', workers={cores})"
        python = run(work, sys.executable, "-c", call, fresh=True)
        report("`build` from Python", python, speed(python))


if __name__ == "__main__":
    main()
