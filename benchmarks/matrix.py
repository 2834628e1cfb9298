"""Seconds for every command, interface, format and schedule, on inputs of every size and shape.

    python benchmarks/matrix.py CORPUS_FOLDER WORK_FOLDER [--only NAME ...]

The inputs are cut from the corpus, a folder of Parquet files, and the last is the corpus itself. Formats and schedules
start from stored scores. `train` and `distill` read labels, not a corpus, and have benchmarks of their own.
"""

import argparse
import json
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

import shapes
from build import spawned
from timing import CURRICULUM, run

from curriculum_pipeline.config import BuildSettings

WHOLE = "whole corpus"
SIZES = ("1 MB", "100 MB", WHOLE)


def timings(work: Path, corpus: Path, every_order: bool) -> Iterator[tuple[str, float]]:
    def cli(*arguments: object, fresh: bool = False) -> float:
        return run(work, CURRICULUM, *arguments, fresh=fresh).seconds

    call = f"import curriculum_pipeline as c; c.build({str(corpus)!r}, 'out')"
    yield "`build` from Python", run(work, sys.executable, "-c", call, fresh=True).seconds
    config = {"resources": {"build": {"config": {"inputs": [str(corpus)], "out": "out"}}}}
    (work / "run.json").write_text(json.dumps(config))
    dagster = ["env", f"DAGSTER_HOME={work}/dagster", Path(CURRICULUM).with_name("dagster"), "job", "execute"]
    shutil.rmtree(work / "dagster", ignore_errors=True)
    (work / "dagster").mkdir()
    shutil.copy(work / "home/dagster/dagster.yaml", work / "dagster")
    job = ["-m", "curriculum_pipeline.defs.definitions", "-j", "build", "-c", "run.json"]
    yield "`build` as a Dagster job", run(work, *dagster, *job, fresh=True).seconds
    yield "`build`", cli("build", corpus, "--out", "out", fresh=True)
    yield "the same again", cli("build", corpus, "--out", "out")
    yield "`plan`", cli("plan", corpus)
    yield "`verify`", cli("verify", "out")
    yield "`explain --batch`", cli("explain", "out", "--batch", 1)
    yield "`export-scores`", cli("export-scores", "out", "--out", "scores.parquet", "--overwrite")
    yield "`gc`", cli("gc")
    yield "`score`", cli("score", corpus, "--out", "scores.jsonl")
    kept = f"kept{next(corpus.iterdir()).suffix}"
    yield "`filter --top 50%`", cli("filter", corpus, "--scores", "scores.jsonl", "--top", "50%", "--out", kept)
    (work / kept).unlink()
    for setting in ("format", "schedule") * every_order:
        for value in get_args(BuildSettings.model_fields[setting].annotation)[setting == "schedule" :]:
            shutil.rmtree(work / "out")
            yield f"`--{setting} {value}`", cli("build", corpus, "--out", "out", f"--{setting}", value)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--only", nargs="+", choices=[*shapes.SHAPES, WHOLE], default=[*shapes.SHAPES, WHOLE])
    options = parser.parse_args()
    files, columns = sorted(options.corpus.resolve().glob("*.parquet")), {}
    with tempfile.TemporaryDirectory(dir=options.work.resolve()) as folder:
        work = Path(folder)
        run(work, CURRICULUM, "build", "sample:", "--out", "out")  # Compiles the kernels.
        print(f"`--help`: {min(run(work, CURRICULUM, '--help').seconds for _ in range(5)):.2f} s")
        for name in options.only:
            corpus = files[0].parent if name == WHOLE else work / "input"
            if name != WHOLE:
                with spawned(1) as pool:
                    pool.submit(shapes.make, name, files, corpus).result()
            columns[name] = dict(timings(work, corpus, name in SIZES))
            print(name, {row: round(seconds, 1) for row, seconds in columns[name].items()}, file=sys.stderr)
            shutil.rmtree(work / "input", ignore_errors=True)
    print(f"| seconds | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for row in dict.fromkeys(row for column in columns.values() for row in column):
        print(f"| {row} | {' | '.join(f'{column[row]:.1f}' if row in column else '' for column in columns.values())} |")


if __name__ == "__main__":
    main()
